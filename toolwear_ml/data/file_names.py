"""What a file's name says that it is."""

import filecmp
import re
from pathlib import Path

from toolwear_ml.data.formats.isolated import CUT_FORMATS, LABVIEW, WORKBOOK
from toolwear_ml.data.times import find_time
from toolwear_ml.errors import InputError

_TEXT_SUFFIXES = frozenset({".csv", ".tsv", ".txt", ".dat", ".asc", ".tab", ""})
TABLE_SUFFIXES = _TEXT_SUFFIXES | {WORKBOOK}
CUT_SUFFIXES = _TEXT_SUFFIXES.union(CUT_FORMATS, [LABVIEW])
PROSE_SUFFIXES = frozenset({".txt", "", ".md", ".pdf", ".doc", ".docx", ".rtf", ".jpg", ".jpeg", ".png"})
CUT_NUMBER = re.compile(r"(?<!\d)(\d{1,18})\s*$")
_NOTES = re.compile(r"(?<![a-z])(notes?|readme|licen[cs]e)(?![a-z])")


def split_name(name: str) -> tuple[str, str]:
    """Return a file name's stem and suffix in lower case, without any .gz."""
    stem, dot, suffix = name.lower().removesuffix(".gz").rpartition(".")
    return (stem.strip(), dot + suffix) if dot else (suffix, "")


def holds_cuts(path: Path) -> bool:
    """Return whether the file is named as a cut or a summary is."""
    stem, suffix = split_name(path.name)
    return suffix in CUT_SUFFIXES and (is_summary(stem) or is_cut_name(stem))


def is_cut_name(stem: str) -> bool:
    return bool(CUT_NUMBER.search(stem) or find_time(stem))


def is_summary(stem: str) -> bool:
    return stem.endswith("summary")


def is_note(stem: str, suffix: str) -> bool:
    return suffix in PROSE_SUFFIXES and _NOTES.search(stem) is not None


def is_prose(stem: str, suffix: str) -> bool:
    return suffix in PROSE_SUFFIXES and not stem.startswith("toolwear.")


def the_one(paths: list[Path], role: str) -> Path | None:
    """Return the file that has a role. Copies of it do no harm, but another file is refused."""
    for other in paths[1:]:
        if not (other.is_file() and paths[0].is_file() and filecmp.cmp(paths[0], other, shallow=False)):
            raise InputError(f"{paths[0]} and {other} are both named as {role}. Remove or rename one of them.")
    return paths[0] if paths else None
