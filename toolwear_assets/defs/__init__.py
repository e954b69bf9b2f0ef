"""The results as Dagster assets, with their checks and metadata."""
