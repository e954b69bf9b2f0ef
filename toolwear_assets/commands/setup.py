"""What the commands that use a home's Dagster instance do first."""

import logging
import sys
from pathlib import Path

from toolwear_assets.cluster.services import Services
from toolwear_assets.files import draft_in
from toolwear_assets.home import Home
from toolwear_assets.progress import logger
from toolwear_ml.errors import InputError


class _Terminal(logging.Handler):
    """The message alone: tracebacks stay in Dagster's log."""

    def emit(self, record: logging.LogRecord) -> None:
        print(record.getMessage(), file=sys.stderr)


_TERMINAL = _Terminal()


def show_progress() -> None:
    logger().addHandler(_TERMINAL)


def simulated_data(home: Home) -> Path:
    if Services.from_environment():
        raise InputError("A cluster needs a data folder that all its machines see. `toolwear simulate DIR` makes one.")
    with home.lock("simulated"):
        if not home.simulated.exists():
            from toolwear_ml.simulation import simulate

            with draft_in(home.root) as draft:
                simulate(draft, cutters=3, cuts=40, samples=12_000)
                draft.rename(home.simulated)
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
