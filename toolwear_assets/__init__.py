"""The Dagster asset graph and the `toolwear` command."""

import os
import warnings

os.environ.setdefault("MLFLOW_DISABLE_TELEMETRY", "true")
os.environ.setdefault("MLFLOW_ENABLE_ARTIFACTS_PROGRESS_BAR", "false")
# Both are about choices made in this package, which its users can do nothing about.
warnings.filterwarnings("ignore", "Parameter `backfill_policy`")
warnings.filterwarnings("ignore", ".*Any type hint is inferred as AnyType")
