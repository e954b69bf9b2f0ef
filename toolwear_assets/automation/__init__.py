"""Finding what is stale, and having it run."""
