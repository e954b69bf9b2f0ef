"""What the commands that use a home's Dagster instance do first."""

import logging
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from toolwear_assets.home import Home
from toolwear_assets.progress import logger
from toolwear_ml.errors import InputError

_DEMO = {"cutters": 3, "cuts": 40, "samples": 12_000}


def show_progress() -> None:
    logger().addHandler(logging.StreamHandler(sys.stderr))


def simulated_data(home: Home) -> Path:
    if not home.simulated.exists():
        from toolwear_ml.simulation import simulate

        home.root.mkdir(parents=True, exist_ok=True)
        with home.lock("simulated"), TemporaryDirectory(dir=home.root, prefix=".writing-") as scratch:
            if not home.simulated.exists():
                simulate(Path(scratch) / "cutters", **_DEMO)  # type: ignore[arg-type]
                (Path(scratch) / "cutters").rename(home.simulated)
    print(f"No data folder was given: these are SIMULATED cutters, in {home.simulated}.", file=sys.stderr)
    return home.simulated


def refuse_home_among_cutters(home: Home, data: Path) -> None:
    """A hidden folder is passed over when cutters are listed; any other would be taken for one."""
    if home.root.is_relative_to(data.resolve()):
        inside = home.root.relative_to(data.resolve()).parts
        if not inside or not inside[0].startswith("."):
            raise InputError(
                f"The home {home.root} lies in the data folder, which is only ever read. Give another --home."
            )
