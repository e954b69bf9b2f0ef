"""Sorts the files of a data folder into cutters, cuts and tables, by their names."""

import filecmp
import os
import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from toolwear_ml.data.delimited import read_table
from toolwear_ml.data.formats.isolated import CUT_FORMATS, WORKBOOK
from toolwear_ml.data.mill import MILL_FILE, read_cases
from toolwear_ml.data.spelling import CUT_KEYS, listed
from toolwear_ml.data.table_text import unsupported_format
from toolwear_ml.errors import InputError
from toolwear_ml.records import Fault

SET_ASIDE = "cutter_set_aside"
PHM_CUT = re.compile(r"c_(\d+)_\d{3,}\.csv(\.gz)?", re.IGNORECASE)
_TEXT_SUFFIXES = frozenset({".csv", ".tsv", ".txt", ".dat", ".asc", ".tab", ""})
_TABLE_SUFFIXES = _TEXT_SUFFIXES | {WORKBOOK}
_CUT_SUFFIXES = _TEXT_SUFFIXES.union(CUT_FORMATS)
_CLUTTER = re.compile(r"[.~].*|.*\.tdms_index|__macosx|__pycache__|thumbs\.db|desktop\.ini|.*~", re.IGNORECASE)
_NOTES = re.compile(r"(?<![a-z])(notes?|readme|licen[cs]e)(?![a-z])")
_PROSE_SUFFIXES = frozenset({".txt", "", ".md", ".pdf", ".doc", ".docx", ".rtf", ".jpg", ".jpeg", ".png"})
_CUT_NUMBER = re.compile(r"(?<!\d)(\d{1,18})\s*$")


@dataclass(frozen=True)
class Cutter:
    """One tool's files. `cuts` is sorted by number, and empty when the cutter has only a summary."""

    name: str
    cuts: dict[int, Path]
    summary_file: Path | None = None
    wear_file: Path | None = None

    def __repr__(self) -> str:
        cuts = self.summary_file.name if self.summary_file else f"{len(self.cuts)} cuts"
        return f"<Cutter {self.name}: {cuts}, {self.wear_file.name if self.wear_file else 'no wear table'}>"


@dataclass(frozen=True)
class Listing:
    cutters: dict[str, Cutter]
    settings_file: Path | None
    conditions_file: Path | None
    loose_files: list[Path]
    faults: list[Fault]
    changes_file: Path | None = None


@contextmanager
def setting_aside(cutter: str, faults: list[Fault], lenient: bool) -> Iterator[None]:
    """When `lenient`, what is wrong with one cutter becomes a fault and does not stop the others."""
    try:
        yield
    except InputError as error:
        if not lenient:
            raise
        faults.append(set_aside(cutter, error))


def set_aside(cutter: str, error: InputError) -> Fault:
    return Fault(SET_ASIDE, f"{cutter} is set aside. {error}", cutter)


def list_folder(root: Path, only: str | None = None, lenient: bool = False) -> Listing:
    """With `only`, other cutters' files are not looked at."""
    files, folders = _entries(root)
    faults: list[Fault] = []
    owned: dict[str, list[Path]] = defaultdict(list)
    for folder in folders:
        if only in (None, folder.name):
            with setting_aside(folder.name, faults, lenient):
                owned[folder.name] = _cutter_files(folder, faults)
    settings, conditions, changes, loose = [], [], [], []
    for path in files:
        stem, suffix = _split(path.name)
        if path.name.lower() == "toolwear.toml":
            settings.append(path)
        elif stem == "conditions" and suffix in _TABLE_SUFFIXES:
            conditions.append(path)
        elif (
            stem == "changes" and suffix in _TABLE_SUFFIXES and (suffix not in _PROSE_SUFFIXES or _has_cut_column(path))
        ):
            changes.append(path)
        elif phm := PHM_CUT.fullmatch(path.name):
            owned[f"c{int(phm[1])}"].append(path)
        elif owner := next((n for n in owned if stem in (f"{n}_wear".lower(), f"wear_{n}".lower())), None):
            owned[owner].append(path)
        elif re.fullmatch(r"c\d+_wear", stem):
            owned[stem.removesuffix("_wear")].append(path)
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
        changes_file=_the_one(changes, "the tool changes"),
    )


def mill_in(folder: Path) -> Path | None:
    """The published file, if it lies in the folder."""
    return folder / MILL_FILE if os.path.isfile(folder / MILL_FILE) else None  # noqa: PTH113 (Path.is_file can raise)


def list_mill(file: Path, only: str | None = None) -> Listing:
    """Cases are cutters and runs are cuts. Wear and conditions come from the same file."""
    if not (cases := read_cases(file)):
        raise InputError(
            f"{file} is not laid out as NASA's {MILL_FILE} is. Give that file as downloaded, "
            "or a data folder with a folder of cuts for each cutter."
        )
    if only and only not in cases:
        raise InputError(f"{file} has no {only}. Name one of its cases: {listed(cases, 16)}.")
    cutters = {
        case: Cutter(case, {cut: file / case / str(cut) for cut in cases[case]}, wear_file=file)
        for case in ([only] if only else cases)
    }
    settings = file.with_name("toolwear.toml")
    return Listing(cutters, settings if settings.exists() else None, file, [], [])


def rig_folders(root: Path) -> list[Path]:
    """Return the data folders in a folder that is none itself."""
    files, folders = _entries(root)
    if _has_settings(files) or _is_published(root):
        return []
    return list(filter(_is_rig, folders))


def _is_rig(folder: Path) -> bool:
    try:
        files, folders = _entries(folder)
        is_cutter = not folders and any(map(holds_cuts, files))
        return (_has_settings(files) and not is_cutter) or _is_published(folder)
    except InputError:
        return False


def _has_settings(files: list[Path]) -> bool:
    return any(file.name.lower() == "toolwear.toml" for file in files)


def _is_published(folder: Path) -> bool:
    files, folders = _entries(folder)
    flat = {found[1] for file in files if (found := PHM_CUT.fullmatch(file.name))}
    cutters = [each for each in folders if re.fullmatch(r"c\d+", each.name) and each.name != folder.name]
    nested = (file for each in cutters for file in _cutter_files(each, []))
    return bool(mill_in(folder)) or len(flat) > 1 or any(PHM_CUT.fullmatch(file.name) for file in nested)


def holds_cuts(path: Path) -> bool:
    stem, suffix = _split(path.name)
    return suffix in _CUT_SUFFIXES and (_is_summary(stem) or _CUT_NUMBER.search(stem) is not None)


def _entries(folder: Path) -> tuple[list[Path], list[Path]]:
    try:
        with os.scandir(folder) as scan:
            entries = sorted((entry.name, entry.is_dir()) for entry in scan if not _CLUTTER.fullmatch(entry.name))
    except OSError as error:
        raise InputError(f"{folder} cannot be listed: {error.strerror}. Check its permissions.") from error
    files = [folder / name for name, is_folder in entries if not is_folder]
    return files, [folder / name for name, is_folder in entries if is_folder]


def _cutter_files(folder: Path, faults: list[Fault]) -> list[Path]:
    files, folders = _entries(folder)
    for inner in folders:
        if inner.name == folder.name:
            files += _entries(inner)[0]
        else:
            message = f"{inner} is not read: a cutter's files lie directly in its own folder."
            faults.append(Fault("ignored_files", message, folder.name))
    return files


def _sort_files(name: str, files: list[Path], faults: list[Fault]) -> Cutter | None:
    numbered: dict[int, list[Path]] = defaultdict(list)
    wear, summaries, others = [], [], []
    parts = [(path, *_split(path.name)) for path in files]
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
    advice = "A cut is a text, Parquet, TDMS, MATLAB or HDF5 file whose name ends in its number, like cut_7.csv."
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


def _the_one(paths: list[Path], role: str) -> Path | None:
    for other in paths[1:]:
        if not (other.is_file() and paths[0].is_file() and filecmp.cmp(paths[0], other, shallow=False)):
            raise InputError(f"{paths[0]} and {other} are both named as {role}. Remove or rename one of them.")
    return paths[0] if paths else None


def _unread(paths: list[Path], cutter: str | None, advice: str) -> list[Fault]:
    by_format: dict[str | None, list[Path]] = defaultdict(list)
    for path in paths:
        by_format[unsupported_format(path) and _split(path.name)[1]].append(path)
    faults = []
    for kind, (first, *rest) in by_format.items():
        likewise = f" Likewise {listed((path.name for path in rest), 5)}." if rest else ""
        message = unsupported_format(first) or f"{first} is not read. {advice}"
        faults.append(Fault("unsupported_format" if kind else "ignored_files", message + likewise, cutter))
    return faults


def _split(name: str) -> tuple[str, str]:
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
