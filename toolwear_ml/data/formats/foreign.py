"""Formats that are known by their suffix or their first lines, and that are no table of samples."""

import re
from pathlib import Path

from toolwear_ml.errors import InputError

LABVIEW_MARK = "LabVIEW Measurement"

_EXPORT = "Export or unpack it to CSV."
_SHDR = "MTConnect SHDR", "`toolwear collect` turns a machine's feed into cuts."
_UFF = "Universal File Format (UFF)", "Export the channels as CSV, a column each."
_BY_SUFFIX = {
    ".xls": ("Excel 97", _EXPORT),
    ".ods": ("OpenDocument", _EXPORT),
    ".dwd": ("binary DynoWare", _EXPORT),
    ".zip": ("ZIP", _EXPORT),
    ".shdr": _SHDR,
    **dict.fromkeys((".uff", ".unv"), _UFF),
    **dict.fromkeys((".dxd", ".dxz", ".d7d"), ("binary Dewesoft", _EXPORT)),
}
_BY_START = {
    re.compile(r"\s*-1 *\n *\d{1,4}(b .*| *)\n(?! *-?\d+ *\n)"): _UFF,
    re.compile(r"\s*<[?!a-zA-Z][^\n>]*[>\n]\s*<"): ("XML and HTML", _EXPORT),
    re.compile(r'\s*(\{\s*"|\[\s*[\[{]|\[\s*-?[\d.]+\s*,)'): ("JSON", _EXPORT),
    re.compile(LABVIEW_MARK): ("LabVIEW measurement", "They are read only as one cut each."),
}
_SHDR_LINE = re.compile(r"(\d{4}-\d\d-\d\dT[^|]*)?\|[^\W\d]")
_SHDR_PAIRS = re.compile(r"[^|]*(\|[^\W\d][^|]*\|[^|]*)+\|*")


def refusal_by_suffix(path: Path, suffix: str) -> str | None:
    """Return the message for a file with the suffix of a format that is not read."""
    return _message(path, *_BY_SUFFIX[suffix]) if suffix in _BY_SUFFIX else None


def refuse_by_content(path: Path, lines: list[str]) -> None:
    """Refuse text whose first lines are those of a format that is not read."""
    start = "".join(lines[:9])
    for pattern, known in _BY_START.items():
        if pattern.match(start):
            raise InputError(_message(path, *known))
    log = [line.strip() for line in lines if line.strip() and not line.startswith("*")]
    if log and _SHDR_LINE.match(log[0]) and 4 * sum(bool(_SHDR_PAIRS.fullmatch(line)) for line in log) > len(log):
        raise InputError(_message(path, *_SHDR))


def _message(path: Path, kind: str, remedy: str) -> str:
    return f"{path}: {kind} files are not supported. {remedy}"
