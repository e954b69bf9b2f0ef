"""The generic layout: a folder for each cutter, with a file for each cut and its tables."""

import filecmp
import os
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path

from toolwear_ml.data.formats.delimited import read_table
from toolwear_ml.data.formats.isolated import CUT_FORMATS, LABVIEW, WORKBOOK
from toolwear_ml.data.formats.signal_file import SignalFile, read_signal_file
from toolwear_ml.data.formats.text import unsupported_format
from toolwear_ml.data.layouts.interface import Layout, Ready
from toolwear_ml.data.listing import SETTINGS_FILE, Cutter, Listing, setting_aside
from toolwear_ml.data.spelling import CUT_KEYS, listed
from toolwear_ml.errors import InputError
from toolwear_ml.records import Fault

_TEXT_SUFFIXES = frozenset({".csv", ".tsv", ".txt", ".dat", ".asc", ".tab", ""})
_TABLE_SUFFIXES = _TEXT_SUFFIXES | {WORKBOOK}
_CUT_SUFFIXES = _TEXT_SUFFIXES.union(CUT_FORMATS, [LABVIEW])
_CLUTTER = re.compile(r"[.~].*|.*\.tdms_index|__macosx|__pycache__|thumbs\.db|desktop\.ini|.*~", re.IGNORECASE)
_NOTES = re.compile(r"(?<![a-z])(notes?|readme|licen[cs]e)(?![a-z])")
_PROSE_SUFFIXES = frozenset({".txt", "", ".md", ".pdf", ".doc", ".docx", ".rtf", ".jpg", ".jpeg", ".png"})
_CUT_NUMBER = re.compile(r"(?<!\d)(\d{1,18})\s*$")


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
    for folder in folders:
        if only in (None, folder.name):
            with setting_aside(folder.name, faults, lenient):
                owned[folder.name] = cutter_files(folder, faults)
    settings, conditions, changes, loose = [], [], [], []
    for path in files:
        stem, suffix = split_name(path.name)
        if path.name.lower() == SETTINGS_FILE:
            settings.append(path)
        elif stem == "conditions" and suffix in _TABLE_SUFFIXES:
            conditions.append(path)
        elif (
            stem == "changes" and suffix in _TABLE_SUFFIXES and (suffix not in _PROSE_SUFFIXES or _has_cut_column(path))
        ):
            changes.append(path)
        elif owner := _cutter_named_in(stem, owned) or cutter_of(path):
            owned[owner].append(path)
        elif not _is_prose(stem, suffix) and (only is None or stem in ("conditions", "changes")):
            loose.append(path)
    faults += _unread(loose, None, "Cuts and wear go in a folder for each cutter.")
    found = []
    for name in sorted(owned if only is None else owned.keys() & {only}):
        with setting_aside(name, faults, lenient):
            found.append(_sort_files(name, owned[name], faults))
    return Listing(
        cutters={cutter.name: cutter for cutter in found if cutter},
        settings_file=_the_one(settings, "the settings"),
        conditions_file=_the_one(conditions, "the conditions"),
        loose_files=loose,
        faults=faults,
        unlisted={*owned, *(folder.name for folder in folders)} - {only} if only else set(),
        changes_file=_the_one(changes, "the tool changes"),
    )


def require_folder(folder: Path, wanted: str) -> None:
    """Refuse a path that is no folder, saying what is `wanted` instead."""
    if not os.path.isdir(folder):  # noqa: PTH112 (Path.is_dir raises where permission is lacking)
        cause = "is a file" if os.path.lexists(folder) else "does not exist"
        raise InputError(f"{folder} {cause}. Give the path of {wanted}.")


def holds_cuts(path: Path) -> bool:
    """Return whether the file is named as a cut or a summary is."""
    stem, suffix = split_name(path.name)
    return suffix in _CUT_SUFFIXES and (_is_summary(stem) or _CUT_NUMBER.search(stem) is not None)


def entries(folder: Path) -> tuple[list[Path], list[Path]]:
    """Return a folder's files and its folders, sorted, without hidden files and other clutter."""
    try:
        with os.scandir(folder) as scan:
            found = sorted((entry.name, entry.is_dir()) for entry in scan if not _CLUTTER.fullmatch(entry.name))
    except OSError as error:
        raise InputError(f"{folder} cannot be listed: {error.strerror}. Check its permissions.") from error
    files = [folder / name for name, is_folder in found if not is_folder]
    return files, [folder / name for name, is_folder in found if is_folder]


def cutter_files(folder: Path, faults: list[Fault]) -> list[Path]:
    """Return the files in a cutter's folder, and in a folder of the same name inside it."""
    files, folders = entries(folder)
    for inner in folders:
        if inner.name == folder.name:
            files += entries(inner)[0]
        else:
            message = f"{inner} is not read: a cutter's files lie directly in its own folder."
            faults.append(Fault("ignored_files", message, folder.name))
    return files


def _sort_files(name: str, files: list[Path], faults: list[Fault]) -> Cutter | None:
    numbered: dict[int, list[Path]] = defaultdict(list)
    wear, summaries, others = [], [], []
    parts = [(path, *split_name(path.name)) for path in files]
    suffixes = Counter(suffix for _, _, suffix in parts)
    many_named_wear = sum("wear" in stem for _, stem, _ in parts) > 3
    for path, stem, suffix in parts:
        number = _CUT_NUMBER.search(stem)
        if suffix in _PROSE_SUFFIXES and _NOTES.search(stem):
            continue
        is_table = suffix in _TABLE_SUFFIXES
        if unsupported_format(path):
            others.append(path)
        elif is_table and "wear" in stem and (not number or (not many_named_wear and _has_cut_column(path))):
            wear.append(path)
        elif is_table and _is_summary(stem):
            summaries.append(path)
        elif suffix not in _CUT_SUFFIXES:
            others += [] if _is_prose(stem, suffix) else [path]
        elif number and (suffix not in _PROSE_SUFFIXES or 2 * suffixes[suffix] > len(files) or _is_table(path)):
            numbered[int(number[1])].append(path)
        elif number or not _is_prose(stem, suffix):
            others.append(path)
    advice = "A cut is a file in a format that is read, whose name ends in its number, like cut_7.csv."
    faults += _unread(others, name, advice)
    if numbered and summaries:
        faults.append(Fault("ignored_files", f"{summaries[0]} is not read: the cutter has waveforms.", name))
    if not numbered and not summaries:
        faults.append(Fault("no_cuts", f"{name} is left out: it has no cut files and no summary.csv.", name))
        return None
    cuts = {cut: _the_one(numbered[cut], f"cut {cut}") for cut in sorted(numbered)}
    return Cutter(
        name=name,
        cuts={cut: path for cut, path in cuts.items() if path},
        summary_file=None if numbered else _the_one(summaries, "the summary"),
        wear_file=_the_one(wear, "the wear table"),
    )


def _cutter_named_in(stem: str, cutters: Iterable[str]) -> str | None:
    return next((name for name in cutters if stem in (f"{name}_wear".lower(), f"wear_{name}".lower())), None)


def _the_one(paths: list[Path], role: str) -> Path | None:
    for other in paths[1:]:
        if not (other.is_file() and paths[0].is_file() and filecmp.cmp(paths[0], other, shallow=False)):
            raise InputError(f"{paths[0]} and {other} are both named as {role}. Remove or rename one of them.")
    return paths[0] if paths else None


def _unread(paths: list[Path], cutter: str | None, advice: str) -> list[Fault]:
    by_format: dict[str | None, list[Path]] = defaultdict(list)
    for path in paths:
        by_format[unsupported_format(path) and split_name(path.name)[1]].append(path)
    faults = []
    for kind, (first, *rest) in by_format.items():
        likewise = f" Likewise {listed((path.name for path in rest), 5)}." if rest else ""
        message = unsupported_format(first) or f"{first} is not read. {advice}"
        faults.append(Fault("unsupported_format" if kind else "ignored_files", message + likewise, cutter))
    return faults


def split_name(name: str) -> tuple[str, str]:
    """Return a file name's stem and suffix in lower case, without any .gz."""
    stem, dot, suffix = name.lower().removesuffix(".gz").rpartition(".")
    return (stem.strip(), dot + suffix) if dot else (suffix, "")


def _is_summary(stem: str) -> bool:
    return stem.endswith("summary")


def _is_prose(stem: str, suffix: str) -> bool:
    return suffix in _PROSE_SUFFIXES and not stem.startswith("toolwear.")


def _is_table(path: Path) -> bool:
    try:
        return len(read_table(path, head_only=True).lines) > 2
    except InputError:
        return False


def _has_cut_column(path: Path) -> bool:
    try:
        return read_table(path, CUT_KEYS, head_only=True).column_named(CUT_KEYS) is not None
    except InputError:
        return False
