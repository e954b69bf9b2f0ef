"""What each asset stores and how it is computed, apart from Dagster. Nothing is computed twice."""
