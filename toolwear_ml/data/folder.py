"""Opens a data folder: which cutters and cuts it has, and the rig that they were recorded on."""

import os
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Self

from toolwear_ml.data.container import file_behind
from toolwear_ml.data.folder_rig import folder_rig
from toolwear_ml.data.layouts import LAYOUTS, is_packed_cutter, list_cutters
from toolwear_ml.data.layouts.generic import Generic, holds_cuts, require_folder
from toolwear_ml.data.layouts.interface import Layout, Ready
from toolwear_ml.data.listing import SETTINGS_FILE, Cutter, Listing, setting_aside
from toolwear_ml.data.plant import rig_folders
from toolwear_ml.data.settings_file import FolderSettings, read_settings
from toolwear_ml.data.spelling import listed
from toolwear_ml.data.survey import require_agreement, survey
from toolwear_ml.data.tables.changes import read_changes
from toolwear_ml.errors import InputError
from toolwear_ml.records import Fault
from toolwear_ml.rig import Rig
from toolwear_ml.tools import Tools


class CutterGivenAsData(InputError):
    """The folder is one cutter's, where the folder above it was wanted."""


@dataclass(frozen=True)
class DataFolder:
    """The cutters and tables of one rig.

    `root` opens the same data again, and is a file where one file holds a whole data set.
    `arriving` names the cuts whose files are still being written, which `cutters` leaves out.
    """

    root: Path
    rig: Rig
    cutters: dict[str, Cutter]
    faults: tuple[Fault, ...] = ()
    wear_unit: str | None = None
    conditions_file: Path | None = None
    arriving: tuple[tuple[str, int], ...] = ()
    changes_file: Path | None = None
    tools: Tools = field(default_factory=Tools)
    layout: Layout = field(default_factory=Generic)

    def __repr__(self) -> str:
        return f"<DataFolder {self.root}: cutters {listed(list(self.cutters))}; {self.rig.brief}>"

    def only(self, names: Iterable[str]) -> Self:
        """Return the folder with those cutters alone."""
        return replace(self, cutters={name: self.cutters[name] for name in sorted(set(names))})

    def without_wear(self, names: Iterable[str] | None = None) -> Self:
        """Return the folder as if those cutters, or all, had no wear table."""
        unmeasured = self.cutters if names is None else names
        return replace(
            self,
            cutters=self.cutters | {name: replace(self.cutters[name], wear_file=None) for name in unmeasured},
        )


def open_folder(path: str | Path, ready: Ready | None = None) -> DataFolder:
    """Return the data folder at `path`.

    `ready` is for a folder that machines are writing to: a cut is not looked into before it says so,
    and a faulty cutter is set aside rather than refused.
    """
    root = _absolute(path)
    if rigs := rigs_in(root):
        raise InputError(
            f"{root} is a plant folder, with the rigs {listed(rigs)}. "
            f"Give one rig's folder, such as {next(iter(rigs.values()))}."
        )
    listing = list_cutters(root, ready=ready)
    loose_cuts = not listing.cutters and any(map(holds_cuts, listing.loose_files))
    if loose_cuts or (list(listing.cutters) == [root.name] and not listing.settings_file):
        raise CutterGivenAsData(
            f"{root} holds one cutter's cuts, but a data folder has a folder for each cutter. "
            f"Give the folder above it, {root.parent}, or move the cuts into a folder of their own."
        )
    if not listing.cutters:
        raise _no_cuts(root, listing, "Give each cutter a folder in it with a file for each cut, like T1/cut_1.csv.")
    if not ready:
        return _open(root, listing, None)
    arriving = [
        (name, cut)
        for name, cutter in listing.cutters.items()
        for cut, file in cutter.cuts.items()
        if not ready(file_behind(file))
    ]
    for name, cut in arriving:
        del listing.cutters[name].cuts[cut]
    cutters = {name: cutter for name, cutter in listing.cutters.items() if cutter.cuts or cutter.summary_file}
    if not cutters:
        raise InputError(f"The first cuts in {root} are still being written.")
    return replace(_open(root, replace(listing, cutters=cutters), None, lenient=True), arriving=tuple(arriving))


def open_cutter(path: str | Path, fallback: Rig | None = None) -> DataFolder:
    """Return one cutter, with the settings and conditions of the folder above it.

    `fallback` stands in when there is no toolwear.toml and no published layout. It says nothing of the unit
    of a wear table, which must then state its own.
    """
    folder = _absolute(path)
    if not is_packed_cutter(folder):
        require_folder(folder, ", or ".join(filter(None, (layout.cutter_path for layout in reversed(LAYOUTS)))))
    if folder.name == folder.parent.name and not (folder.parent / SETTINGS_FILE).exists():
        folder = folder.parent
    listing = list_cutters(folder.parent, only=folder.name)
    if not listing.cutters:
        raise _no_cuts(folder, listing, "Give one cutter's folder, with a file for each cut, like cut_1.csv.")
    return _open(folder.parent, listing, None if listing.settings_file else fallback)


def rigs_in(path: str | Path) -> dict[str, Path]:
    """Return each rig's data folder by name, sorted, or nothing if the path is not a plant folder.

    A plant folder has no toolwear.toml. A rig's folder has one, or is a published layout. No file is opened.
    """
    try:
        return {folder.name: folder for folder in rig_folders(_absolute(path))}
    except (InputError, OSError, RuntimeError, ValueError):  # It cannot be listed, or is no path at all.
        return {}


def _absolute(path: str | Path) -> Path:
    # Not resolved: a cutter that is a link still takes its settings from the folder that holds the link.
    return Path(os.path.normpath(Path(path).expanduser().absolute()))


def _no_cuts(folder: Path, listing: Listing, remedy: str) -> InputError:
    unread = sorted(listing.faults, key=lambda fault: fault.kind != "unsupported_format")[:5]
    return InputError("\n".join([f"{folder} holds no cuts. {remedy}", *(fault.message for fault in unread)]))


def _open(root: Path, listing: Listing, fallback: Rig | None, lenient: bool = False) -> DataFolder:
    written = read_settings(listing.settings_file) if listing.settings_file else FolderSettings()
    seen = survey(listing.cutters.values())
    heads = [head for own in seen.heads.values() for head in own]
    layout = next(layout for layout in LAYOUTS if layout.fits(listing, heads))
    unit = written.wear_unit or layout.wear_unit
    rig = folder_rig(root, listing, written, seen, layout.rig or fallback, unit)
    agreeing, faults = {}, list(listing.faults)
    for name, cutter in listing.cutters.items():
        with setting_aside(name, faults, lenient):
            require_agreement(cutter, seen, rig)
            agreeing[name] = cutter
    changes = listing.changes_file
    tools, found = read_changes(changes, listing.cutters, listing.unlisted) if changes else (Tools(), [])
    return DataFolder(root, rig, agreeing, (*faults, *found), unit, listing.conditions_file, (), changes, tools, layout)
