"""The Dagster asset graph and the `toolwear` command.

Its public names are imported when they are first used, so that the command starts quickly.
"""

import os
import warnings
from importlib import import_module
from typing import TYPE_CHECKING

os.environ.setdefault("MLFLOW_DISABLE_TELEMETRY", "true")
os.environ.setdefault("MLFLOW_ENABLE_ARTIFACTS_PROGRESS_BAR", "false")
warnings.filterwarnings("ignore", "Parameter `backfill_policy` .* is currently in beta")
# dagster-celery defines its one task anew for every step.
warnings.filterwarnings("ignore", "Task name 'execute_plan' is already registered")

if TYPE_CHECKING:
    from toolwear_assets.rig import ToolwearRig as ToolwearRig
    from toolwear_assets.rig import build_definitions as build_definitions
else:
    __all__ = ["ToolwearRig", "build_definitions"]

    def __getattr__(name: str) -> object:
        if name not in __all__:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(import_module(f"{__name__}.rig"), name)
