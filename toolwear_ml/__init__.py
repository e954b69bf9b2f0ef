"""Tool-wear science as a plain library: no Dagster and no MLflow."""
