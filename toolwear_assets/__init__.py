"""The Dagster asset graph and the `toolwear` command."""
