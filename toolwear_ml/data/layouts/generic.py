"""The generic layout: a folder for each cutter, with a file for each cut and its tables."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from pathlib import Path

from toolwear_ml.data.file_names import (
    CUT_SUFFIXES,
    PROSE_SUFFIXES,
    TABLE_SUFFIXES,
    is_cut_name,
    is_note,
    is_prose,
    is_summary,
    split_name,
    the_one,
)
from toolwear_ml.data.formats.delimited import read_table
from toolwear_ml.data.formats.signal_file import SignalFile, read_signal_file
from toolwear_ml.data.formats.text import unsupported_format
from toolwear_ml.data.layouts.cut_names import ordered_cuts
from toolwear_ml.data.layouts.folders import cutter_files, cutter_folders, entries, require_folder
from toolwear_ml.data.layouts.interface import Layout, Ready
from toolwear_ml.data.listing import GAPS_FILE, SETTINGS_FILE, Cutter, Listing, setting_aside
from toolwear_ml.data.settings_file import read_settings
from toolwear_ml.data.spelling import CUT_KEYS, is_flute_name, listed
from toolwear_ml.data.tables.keys import cutter_column
from toolwear_ml.data.tables.summaries import counted_times
from toolwear_ml.data.tables.timeline import ROW_KEYS, has_row_key
from toolwear_ml.errors import InputError
from toolwear_ml.records import Fault

_OF_THE_COLLECTOR = ("collect.toml", GAPS_FILE)


class Generic(Layout):
    """Any data folder that no published layout claims. Its rig comes from toolwear.toml and its files' headers."""

    cutter_path = "one cutter's folder of cuts"

    def list_cutters(self, root: Path, only: str | None, ready: Ready | None) -> Listing:
        require_folder(root, "a data folder, with a folder of cuts for each cutter")
        return list_folder(root, only, bool(ready))

    def fits(self, listing: Listing, heads: Sequence[SignalFile]) -> bool:
        return True

    def read_signals(self, path: Path, head_only: bool) -> SignalFile:
        return read_signal_file(path, head_only=head_only)


def list_folder(
    root: Path, only: str | None, lenient: bool, cutter_of: Callable[[Path], str | None] = lambda _: None
) -> Listing:
    """Sort a folder's files by their names. `cutter_of` places those that lie outside the cutters' folders."""
    files, folders = entries(root)
    faults: list[Fault] = []
    owned: dict[str, list[Path]] = defaultdict(list)
    strays: list[Path] = []
    named = {each.relative_to(root).as_posix(): each for top in folders for each in cutter_folders(top, strays)}
    for name, folder in named.items():
        if only in (None, name):
            with setting_aside(name, faults, lenient):
                owned[name] = cutter_files(folder, name, faults)
    settings, conditions, changes, sheets, loose = [], [], [], [], []
    for path in files:
        stem, suffix = split_name(path.name)
        is_table = suffix in TABLE_SUFFIXES
        if path.name.lower() == SETTINGS_FILE:
            settings.append(path)
        elif path.name in _OF_THE_COLLECTOR:
            continue
        elif stem == "conditions" and is_table:
            conditions.append(path)
        elif stem == "changes" and is_table and (suffix not in PROSE_SUFFIXES or _has_row_key(path)):
            changes.append(path)
        elif owner := _cutter_named_in(stem, owned) or cutter_of(path):
            owned[owner].append(path)
        elif stem == "wear" and is_table and _may_name_cutters(path):
            sheets.append(path)
        elif not is_prose(stem, suffix) and (only is None or stem in ("conditions", "changes") or "wear" in stem):
            loose.append(path)
    advice = "Cuts go in a folder for each cutter. Wear goes there too, or here in wear.csv with a `cutter` column."
    faults += _unread(loose, None, advice)
    strays = [
        path
        for path in strays
        if not is_prose(*split_name(path.name)) and (not only or path.parent in (root / only).parents)
    ]
    faults += _unread(
        strays, None, "Cuts go in a pocket's folder, and tables for several pockets beside toolwear.toml."
    )
    found, sheet = [], the_one(sheets, "the wear table for all cutters")
    for name in sorted(owned if only is None else owned.keys() & {only}):
        with setting_aside(name, faults, lenient):
            found.append(_sort_files(name, owned[name], faults, settings))
    return Listing(
        cutters={cutter.name: replace(cutter, wear_sheet=sheet) for cutter in found if cutter},
        settings_file=the_one(settings, "the settings"),
        conditions_file=the_one(conditions, "the conditions"),
        loose_files=loose,
        faults=faults,
        unlisted={*owned, *named} - {cutter.name for cutter in found if cutter},
        changes_file=the_one(changes, "the tool changes"),
        gaps_file=root / GAPS_FILE if root / GAPS_FILE in files else None,
    )


def _sort_files(name: str, files: list[Path], faults: list[Fault], settings: list[Path]) -> Cutter | None:
    cuts, wear, summaries, others = [], [], [], []
    parts = [(path, *split_name(path.name)) for path in files]
    suffixes = Counter(suffix for _, _, suffix in parts)
    many_named_wear = sum("wear" in stem for _, stem, _ in parts) > 3
    for path, stem, suffix in parts:
        if is_note(stem, suffix):
            continue
        is_cut, is_table = is_cut_name(stem), suffix in TABLE_SUFFIXES
        if unsupported_format(path):
            others.append(path)
        elif is_table and "wear" in stem and (not is_cut or (not many_named_wear and _is_wear_table(path))):
            wear.append(path)
        elif is_table and is_summary(stem):
            summaries.append(path)
        elif suffix not in CUT_SUFFIXES:
            others += [] if is_prose(stem, suffix) else [path]
        elif is_cut and (suffix not in PROSE_SUFFIXES or 2 * suffixes[suffix] > len(files) or _is_table(path)):
            cuts.append(path)
        elif is_cut or not is_prose(stem, suffix) or (suffix == ".txt" and _splits(settings) and _is_table(path)):
            others.append(path)
    if not cuts and not summaries and len(lone := list(filter(_may_be_signals, others))) == 1 and _splits(settings):
        cuts, others = lone, [path for path in others if path not in lone]
    advice = "A cut is a file of signals whose name ends in its number or has its time, like cut_7.csv."
    advice += "" if cuts else " For one long recording, set split_cuts = true in toolwear.toml."
    faults += _unread(others, name, advice)
    if cuts and summaries:
        faults.append(Fault("ignored_files", f"{summaries[0]} is not read: the cutter has waveforms.", name))
    if not cuts and not summaries:
        faults.append(Fault("no_cuts", f"{name} is left out: it has no cut files and no summary.csv.", name))
        return None
    cutter = replace(ordered_cuts(name, cuts), wear_file=the_one(wear, "the wear table"))
    if cuts or not (summary := the_one(summaries, "the summary")):
        return cutter
    times = counted_times(summary)
    return replace(cutter, summary_file=summary, times=times, counted=bool(times))


def _cutter_named_in(stem: str, cutters: Iterable[str]) -> str | None:
    return next((name for name in cutters if stem in (f"{name}_wear".lower(), f"wear_{name}".lower())), None)


def _unread(paths: list[Path], cutter: str | None, advice: str) -> list[Fault]:
    by_format: dict[str | None, list[Path]] = defaultdict(list)
    for path in paths:
        by_format[unsupported_format(path) and split_name(path.name)[1]].append(path)
    faults = []
    for kind, (first, *rest) in by_format.items():
        likewise = f" Likewise {listed((path.name for path in rest), 5)}." if rest else ""
        message = unsupported_format(first) or _why_no_cut(first) or f"{first} is not read. {advice}"
        faults.append(Fault("unsupported_format" if kind else "ignored_files", message + likewise, cutter))
    return faults


def _why_no_cut(path: Path) -> str | None:
    """Return what the reader says against a file that is named as a cut is."""
    try:
        if is_cut_name(split_name(path.name)[0]):
            read_table(path, head_only=True)
    except InputError as error:
        return str(error)
    return None


def _may_be_signals(path: Path) -> bool:
    return split_name(path.name)[1] in CUT_SUFFIXES and not unsupported_format(path)


def _splits(settings: list[Path]) -> bool:
    """A cutter's only long recording needs no number or time in its name."""
    return any(read_settings(path).split_cuts for path in settings)


def _is_table(path: Path) -> bool:
    try:
        return len(read_table(path, head_only=True).lines) > 2
    except InputError:
        return False


def _has_row_key(path: Path) -> bool:
    try:
        return has_row_key(read_table(path, ROW_KEYS, head_only=True))
    except InputError:
        return False


def _is_wear_table(path: Path) -> bool:
    try:
        table = read_table(path, ROW_KEYS, head_only=True)
        return table.column_named(CUT_KEYS) is not None or any(map(is_flute_name, table.layout.names or ()))
    except InputError:
        return False


def _may_name_cutters(path: Path) -> bool:
    """A table that cannot be read must not be passed over, since it may hold a measurement past the limit."""
    try:
        return cutter_column(read_table(path, ROW_KEYS, head_only=True)) is not None
    except InputError:
        return split_name(path.name)[1] not in PROSE_SUFFIXES
