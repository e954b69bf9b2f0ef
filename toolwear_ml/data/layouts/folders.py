"""Finds the cutters' folders in a data folder, also where they are nested as machines and their pockets."""

import os
import re
from pathlib import Path

from toolwear_ml.data.file_names import holds_cuts
from toolwear_ml.data.listing import SETTINGS_FILE
from toolwear_ml.errors import InputError
from toolwear_ml.records import Fault

DEEPEST = 3
_CLUTTER = re.compile(r"[.~].*|.*\.tdms_index|__macosx|__pycache__|thumbs\.db|desktop\.ini|.*~", re.IGNORECASE)
_DATED = re.compile(r"(19|20)\d\d([-_.]?(0[1-9]|1[0-2]))([-_.]?[0-3]\d)?")


def entries(folder: Path) -> tuple[list[Path], list[Path]]:
    """Return a folder's files and its folders, sorted, without hidden files and other clutter."""
    try:
        with os.scandir(folder) as scan:
            found = sorted((entry.name, entry.is_dir()) for entry in scan if not _CLUTTER.fullmatch(entry.name))
    except OSError as error:
        raise InputError(f"{folder} cannot be listed: {error.strerror}. Check its permissions.") from error
    files = [folder / name for name, is_folder in found if not is_folder]
    return files, [folder / name for name, is_folder in found if is_folder]


def require_folder(folder: Path, wanted: str) -> None:
    """Refuse a path that is no folder, saying what is `wanted` instead."""
    if not os.path.isdir(folder):  # noqa: PTH112 (Path.is_dir raises where permission is lacking)
        cause = "is a file" if os.path.lexists(folder) else "does not exist"
        raise InputError(f"{folder} {cause}. Give the path of {wanted}.")


def has_settings(files: list[Path]) -> bool:
    return any(file.name.lower() == SETTINGS_FILE for file in files)


def is_dated(folder_name: str) -> bool:
    """Return whether a folder is named as a month or a day is."""
    return _DATED.fullmatch(folder_name) is not None


def cutter_folders(folder: Path, strays: list[Path], depth: int = 1) -> list[Path]:
    """Return the folder if it is a cutter's, or else its pockets. The files beside those are added to `strays`."""
    try:
        with os.scandir(folder) as scan:
            if depth == DEEPEST or any(holds_cuts(Path(each.name)) and each.is_file() for each in _shown(scan)):
                return [folder]
        files, folders = entries(folder)
    except (InputError, OSError):
        return [folder]
    # A folder with settings of its own is another rig's, and one with a day's folders a cutter's.
    if not folders or has_settings(files) or any(_is_part_of(inner, folder) for inner in folders):
        return [folder]
    strays += files
    return [pocket for inner in folders for pocket in cutter_folders(inner, strays, depth + 1)]


def cutter_files(folder: Path, name: str, faults: list[Fault]) -> list[Path]:
    """Return the files in a cutter's folder, and in folders inside it that have its name or a date's."""
    files, folders = entries(folder)
    for inner in folders:
        if _is_part_of(inner, folder) and not inner.is_symlink():
            files += cutter_files(inner, name, faults)
        elif inner.name == folder.name:
            files += entries(inner)[0]
        else:
            message = f"{inner} is not read: a cutter's files lie in its own folder, or in a folder for each day."
            faults.append(Fault("ignored_files", message, name))
    return files


def data_folder_above(cutter: Path) -> Path:
    """Return the nearest folder above a cutter's that has settings, or else its parent."""
    above = cutter.parents[:DEEPEST]
    return next((folder for folder in above if os.path.isfile(folder / SETTINGS_FILE)), cutter.parent)  # noqa: PTH113


def _shown(scan: "os._ScandirIterator[str]") -> "filter[os.DirEntry[str]]":
    return filter(lambda entry: not _CLUTTER.fullmatch(entry.name), scan)


def _is_part_of(inner: Path, folder: Path) -> bool:
    return inner.name == folder.name or is_dated(inner.name)
