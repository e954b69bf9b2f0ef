"""What the rest of the library may ask of a layout."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import ClassVar

import pandas as pd

from toolwear_ml.data.formats.signal_file import SignalFile
from toolwear_ml.data.listing import Listing
from toolwear_ml.data.tables.conditions import read_conditions
from toolwear_ml.data.tables.timeline import Timelines
from toolwear_ml.data.tables.wear import Measured
from toolwear_ml.data.tables.wear_sheets import read_wear
from toolwear_ml.records import Fault
from toolwear_ml.rig import Rig

Ready = Callable[[Path], bool]


@dataclass(frozen=True)
class Layout(ABC):
    """One way of arranging cutters, cuts and tables in files. A layout overrides only what is particular to it.

    `rig` and `wear_unit` stand in for toolwear.toml. `cutter_path` tells a user how to name one cutter.
    """

    rig: ClassVar[Rig | None] = None
    wear_unit: ClassVar[str | None] = None
    cutter_path: ClassVar[str | None] = None

    @abstractmethod
    def list_cutters(self, root: Path, only: str | None, ready: Ready | None) -> Listing | None:
        """Return the files of all cutters or of `only` one, or None to leave `root` to the next layout."""

    @abstractmethod
    def fits(self, listing: Listing, heads: Sequence[SignalFile]) -> bool:
        """Return whether the listed data is of this layout, given the first rows of a few cuts."""

    def is_download(self, path: Path) -> bool:
        """Return whether the path is the data set as published. A folder is told by its file names alone."""
        return False

    def packs_cutter(self, path: Path) -> bool:
        """Return whether the path names a cutter that has no folder, being part of a larger file."""
        return False

    def cutter_of(self, file: Path) -> str | None:
        """Return the cutter that a file belongs to by its name, wherever it lies."""
        return None

    def read_signals(self, path: Path, head_only: bool) -> SignalFile | None:
        """Return a cut's signals, or None to leave it to the next layout."""
        return None

    def read_wear(self, file: Path, cutter: str, unit: str | None, limit_um: float, timelines: Timelines) -> Measured:
        """Return a cutter's wear in µm by cut, and the faults in its table."""
        return read_wear(file, unit, limit_um, cutter, timelines)

    def read_conditions(
        self, file: Path, cuts: pd.MultiIndex, timelines: Timelines
    ) -> tuple[pd.DataFrame, list[Fault]]:
        """Return a row of cutting conditions for each of `cuts`, and the faults in their table."""
        return read_conditions(file, cuts, timelines)
