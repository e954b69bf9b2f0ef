"""The files that a layout finds in a data folder, by cutter."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path

from toolwear_ml.errors import InputError
from toolwear_ml.records import Fault

SET_ASIDE = "cutter_set_aside"
SETTINGS_FILE, GAPS_FILE = "toolwear.toml", "gaps.csv"


@dataclass(frozen=True)
class Cutter:
    """One folder's files. `cuts` is in the order in which they were made, and empty when there is only a summary.

    `times` is when each cut began, where that is known. `counted`: the numbers are ours, and not in the files' names.
    `sequence` has all the numbers ever given, in the order of the cuts, where a late file has made that another.
    `wear_sheet` is the data folder's wear table for all cutters.
    A cut in a long recording is known by its entry in `names`, and `faults` were found in taking those apart.
    """

    name: str
    cuts: dict[int, Path]
    summary_file: Path | None = None
    wear_file: Path | None = None
    wear_sheet: Path | None = None
    times: dict[int, datetime] = field(default_factory=dict)
    counted: bool = False
    sequence: tuple[int, ...] = ()
    names: dict[int, str] = field(default_factory=dict)
    faults: tuple[Fault, ...] = ()

    @property
    def is_measured(self) -> bool:
        """Whether it has a wear table, which may be without a row for it."""
        return bool(self.wear_file or self.wear_sheet)

    def came_late(self, cut: int) -> bool:
        """Return whether a cut was numbered after one that was made later."""
        return cut in self.sequence and cut > min(self.sequence[self.sequence.index(cut) :])

    def __repr__(self) -> str:
        cuts = self.summary_file.name if self.summary_file else f"{len(self.cuts)} cuts"
        return f"<Cutter {self.name}: {cuts}, {self.wear_file.name if self.wear_file else 'no wear table'}>"


@dataclass(frozen=True)
class Listing:
    """A data folder's cutters and shared files.

    `loose_files` belong to no cutter and are not read. `unlisted` names the folders that gave no cutter here.
    """

    cutters: dict[str, Cutter]
    settings_file: Path | None
    conditions_file: Path | None
    changes_file: Path | None = None
    gaps_file: Path | None = None
    loose_files: list[Path] = field(default_factory=list)
    faults: list[Fault] = field(default_factory=list)
    unlisted: set[str] = field(default_factory=set)


@contextmanager
def setting_aside(cutter: str, faults: list[Fault], lenient: bool) -> Iterator[None]:
    """When `lenient`, turn what is wrong with one cutter into a fault, so that the others go on."""
    try:
        yield
    except InputError as error:
        if not lenient:
            raise
        faults.append(set_aside(cutter, error))


def set_aside(cutter: str, error: InputError) -> Fault:
    """Return the fault that says why a cutter is left out."""
    return Fault(SET_ASIDE, f"{cutter} is set aside. {error}", cutter)
