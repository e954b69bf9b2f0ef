"""Long recordings, which `split_cuts` takes apart: reading them piece by piece, and finding their cuts."""
