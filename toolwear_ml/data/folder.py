"""Opens a data folder: which cutters and cuts it has, and the rig that they were recorded on."""

import os
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, field, replace
from datetime import datetime
from pathlib import Path
from typing import Self

from toolwear_ml.data.container import file_behind, span_of
from toolwear_ml.data.file_names import holds_cuts
from toolwear_ml.data.folder_rig import folder_rig
from toolwear_ml.data.formats.delimited import read_table
from toolwear_ml.data.layouts import LAYOUTS, is_packed_cutter, list_cutters
from toolwear_ml.data.layouts.folders import data_folder_above, require_folder
from toolwear_ml.data.layouts.generic import Generic
from toolwear_ml.data.layouts.interface import Layout, Ready
from toolwear_ml.data.listing import SETTINGS_FILE, Cutter, Listing, setting_aside
from toolwear_ml.data.numbering import Numbering, renumbered
from toolwear_ml.data.plant import rig_folders
from toolwear_ml.data.recordings.cutters import split_listing
from toolwear_ml.data.recordings.memory import Notes, Scanner
from toolwear_ml.data.settings_file import FolderSettings, read_settings
from toolwear_ml.data.spelling import listed
from toolwear_ml.data.survey import require_agreement, survey
from toolwear_ml.data.tables.changes import read_changes
from toolwear_ml.data.tables.gaps import read_gaps
from toolwear_ml.data.tables.keys import CUTTER_KEYS, cutters_of_rows
from toolwear_ml.data.tables.timeline import Timelines
from toolwear_ml.data.times import DAY
from toolwear_ml.errors import InputError
from toolwear_ml.records import UNREAD_RECORDING, Fault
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
    timelines: Timelines = field(default_factory=Timelines)
    nominal_life: int | dict[str, int] | None = None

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
            cutters=self.cutters
            | {name: replace(self.cutters[name], wear_file=None, wear_sheet=None) for name in unmeasured},
        )


def open_folder(
    path: str | Path, ready: Ready | None = None, numbering: Numbering | None = None, notes: Notes | None = None
) -> DataFolder:
    """Return the data folder at `path`.

    `ready` is for a folder that machines are writing to: a cut is not looked into before it says so,
    and a faulty cutter is set aside rather than refused. `numbering` remembers the numbers of counted cuts,
    and `notes` where the cuts of long recordings lie.
    """
    root = absolute(path)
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
    has_files, listing = bool(listing.cutters), _split(listing, ready, notes)
    if has_files and not listing.cutters:
        raise _no_cuts(root, listing, "A cut in a long recording counts once it has ended.")
    if not listing.cutters:
        raise _no_cuts(root, listing, "Give each cutter a folder in it with a file for each cut, like T1/cut_1.csv.")
    listing = _numbered(root, listing, numbering, ready)
    if not ready:
        return _open(root, listing, None)
    arriving = [
        (name, cut)
        for name, cutter in listing.cutters.items()
        for cut, file in cutter.cuts.items()
        if not _has_arrived(file, ready)
    ]
    for name, cut in arriving:
        del listing.cutters[name].cuts[cut]
    cutters = {name: cutter for name, cutter in listing.cutters.items() if cutter.cuts or cutter.summary_file}
    if not cutters:
        raise InputError(f"The first cuts in {root} are still being written.")
    listing = replace(listing, cutters=cutters, unlisted=listing.unlisted | listing.cutters.keys() - cutters.keys())
    return replace(_open(root, listing, None, lenient=True), arriving=tuple(arriving))


def open_cutter(
    path: str | Path, fallback: Rig | None = None, numbering: Numbering | None = None, notes: Notes | None = None
) -> DataFolder:
    """Return one cutter, with the settings and tables of the data folder above it.

    `fallback` stands in when there is no toolwear.toml and no published layout. It says nothing of the unit
    of a wear table, which must then state its own.
    """
    folder = absolute(path)
    if found := open_recordings(folder, numbering, notes):
        if len(tools := list(found.cutters)) > 1:
            raise InputError(f"{folder} has the tools {listed(tools)}. Give one, such as {found.root / tools[0]}.")
        return found
    if not is_packed_cutter(folder):
        require_folder(folder, ", or ".join(filter(None, (layout.cutter_path for layout in reversed(LAYOUTS)))))
    if folder.name == folder.parent.name and not (folder.parent / SETTINGS_FILE).exists():
        folder = folder.parent
    # Settings further up may be those of a data folder that this one is no pocket of.
    for root in dict.fromkeys((data_folder_above(folder), folder.parent)):
        if (listing := list_cutters(root, only=folder.relative_to(root).as_posix())).cutters:
            return _open(root, _numbered(root, listing, numbering), None if listing.settings_file else fallback)
    if pockets := sorted(name for name in listing.unlisted if name.startswith(f"{folder.name}/")):
        raise InputError(f"{folder} holds the pockets {listed(pockets)}. Give one, such as {root / pockets[0]}.")
    raise _no_cuts(folder, listing, "Give one cutter's folder, with a file for each cut, like cut_1.csv.")


def open_recordings(path: Path, numbering: Numbering | None = None, notes: Notes | None = None) -> DataFolder | None:
    """Return the cutters of a folder of long recordings, given it, one of its files, or FOLDER/TOOL. Else None."""
    folder = path if os.path.isdir(path) else path.parent  # noqa: PTH112 (Path.is_dir can raise)
    root = data_folder_above(folder)
    if not os.path.isfile(root / SETTINGS_FILE) or not read_settings(root / SETTINGS_FILE).split_cuts:  # noqa: PTH113
        return None
    whole = list_cutters(root, only=folder.relative_to(root).as_posix())
    if not whole.cutters:
        return None
    if not (listing := _split(whole, None, notes)).cutters:
        raise _no_cuts(folder, listing, "A cut in a long recording counts once it has ended.")
    if listing.cutters.keys() != whole.cutters.keys():
        listing = replace(listing, unlisted=listing.unlisted | _other_tools(root, listing, notes))
    if not os.path.lexists(path):
        if (name := path.relative_to(root).as_posix()) not in listing.cutters:
            raise InputError(f"{path} does not exist. The recordings in {folder} are of {listed(listing.cutters)}.")
        others = listing.cutters.keys() - {name}
        faults = [fault for fault in listing.faults if fault.cutter not in others]
        cutters = {name: listing.cutters[name]}
        listing = replace(listing, cutters=cutters, faults=faults, unlisted=listing.unlisted | others)
    return _open(root, _numbered(root, listing, numbering), None)


def rigs_in(path: str | Path) -> dict[str, Path]:
    """Return each rig's data folder by name, sorted, or nothing if the path is not a plant folder.

    A plant folder has no toolwear.toml. A rig's folder has one, or is a published layout. No file is opened.
    """
    try:
        return {folder.name: folder for folder in rig_folders(absolute(path))}
    except (InputError, OSError, RuntimeError, ValueError):  # It cannot be listed, or is no path at all.
        return {}


def absolute(path: str | Path) -> Path:
    """Return the path unresolved, so that a cutter that is a link has the settings of the folder that holds it."""
    return Path(os.path.normpath(Path(path).expanduser().absolute()))


def _no_cuts(folder: Path, listing: Listing, remedy: str) -> InputError:
    unread = sorted(listing.faults, key=lambda fault: fault.kind not in ("unsupported_format", UNREAD_RECORDING))[:5]
    return InputError("\n".join([f"{folder} holds no cuts. {remedy}", *(fault.message for fault in unread)]))


def _split(listing: Listing, ready: Ready | None, notes: Notes | None) -> Listing:
    """Return the listing with its long recordings taken apart, if its settings ask for that."""
    if not listing.settings_file or not (written := read_settings(listing.settings_file)).split_cuts:
        return listing
    return split_listing(listing, Scanner(written.sample_rate_hz, written.spindle_rpm, ready, notes))


def _other_tools(root: Path, listing: Listing, notes: Notes | None) -> set[str]:
    """Return the tools of other machines that the shared tables name.

    Their recordings are searched only where a row names a tool without its machine, since it may be theirs too.
    """
    known, named = [*listing.cutters, *listing.unlisted], set[str]()
    supposed = [f"{machine}/{name.rpartition('/')[2]}" for machine in listing.unlisted for name in listing.cutters]
    sheets = {cutter.wear_sheet for cutter in listing.cutters.values()}
    for path in filter(None, (listing.changes_file, listing.conditions_file, *sheets)):
        with suppress(InputError):
            table = read_table(path, CUTTER_KEYS)
            alone, among_them = (cutters_of_rows(table, each) or [] for each in (known, known + supposed))
            if any(name in listing.cutters and name != other for name, other in zip(alone, among_them, strict=True)):
                return _split(list_cutters(root), None, notes).cutters.keys() - listing.cutters.keys()
            named |= {name for name in alone if name.rpartition("/")[0] in listing.unlisted}
    return named


def _has_arrived(cut: Path, ready: Ready) -> bool:
    """A cut that was found in a long recording is whole, however that goes on growing."""
    return bool(span_of(cut)) or ready(file_behind(cut))


def _numbered(root: Path, listing: Listing, numbering: Numbering | None, ready: Ready | None = None) -> Listing:
    def numbered(cutter: Cutter) -> Cutter:
        if numbering is None or not cutter.counted:
            return cutter
        # Old cuts are copied in any order, so they get no numbers until the last of them is there.
        timed = ((path, cutter.times[cut]) for cut, path in cutter.cuts.items() if cutter.times)
        old = (path for path, time in timed if datetime.now(time.tzinfo) - time > DAY)
        return renumbered(
            cutter, numbering(root, cutter, lambda: not ready or all(_has_arrived(path, ready) for path in old))
        )

    return replace(listing, cutters={name: numbered(cutter) for name, cutter in listing.cutters.items()})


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
    timelines = Timelines(listing.cutters, frozenset(listing.unlisted), listing.conditions_file, written.time_zone)
    changes, found = read_changes(listing.changes_file, timelines) if listing.changes_file else ((), [])
    found += read_gaps(listing.gaps_file, agreeing.values(), changes) if listing.gaps_file else []
    found += [fault for cutter in agreeing.values() for fault in cutter.faults]
    sequences = tuple((name, cutter.sequence) for name, cutter in agreeing.items() if cutter.sequence)
    return DataFolder(
        root,
        rig,
        agreeing,
        (*faults, *found),
        unit,
        listing.conditions_file,
        changes_file=listing.changes_file,
        tools=Tools(changes, sequences),
        layout=layout,
        timelines=timelines,
        nominal_life=written.nominal_life,
    )
