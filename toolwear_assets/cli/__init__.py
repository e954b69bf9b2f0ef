"""The `toolwear` command, and how it ends on bad input."""

import atexit
import gc
import os
import sqlite3
import sys

from toolwear_assets.cli.commands import app
from toolwear_ml.errors import InputError

__all__ = ["app", "main"]


def main() -> None:
    # The libraries' imports make a million lasting objects, which the collector would walk again and again.
    gc.set_threshold(50_000)
    atexit.register(gc.freeze)
    os.environ.setdefault("MLFLOW_LOGGING_LEVEL", "WARNING")
    try:
        app()
    except Exception as error:
        if (explanation := _explained(error)) is None:
            raise
        print(f"error: {explanation}", file=sys.stderr)
        sys.exit(2)


def _explained(error: BaseException | None) -> str | None:
    """Return the reason for bad input, or trouble with the disk, however deeply Dagster or MLflow has wrapped it."""
    seen = []
    while error is not None and error not in seen:
        if isinstance(error, InputError):
            return str(error)
        if isinstance(error, OSError | sqlite3.DatabaseError):
            return f"{error}. Nothing half-written was kept: check the disk and the home, then run it again."
        seen.append(error)
        error = error.__cause__ or error.__context__
    return None
