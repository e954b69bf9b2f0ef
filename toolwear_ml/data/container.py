"""Paths of cuts that share one file, which have the form FILE/CUTTER/CUT, or FILE/SPAN/CUT in a long recording."""

import os
import re
from pathlib import Path
from typing import NamedTuple

_SPAN = re.compile(r"(\d+)-(\d+)-(\d+)-([0-9a-f]{32})")


class Span(NamedTuple):
    """Where a cut lies in a long recording, and a digest of it. So its path is all that a reader needs.

    `start` and `stop` count bytes in plain text, and rows in any other format. `line` is that of its first row.
    """

    start: int
    stop: int
    line: int
    digest: str

    def path_in(self, file: Path, cut: int) -> Path:
        return file / "-".join(map(str, self)) / str(cut)


def span_of(path: Path) -> Span | None:
    """Return the span that a path names, if it is that of a cut in a long recording."""
    found = _SPAN.fullmatch(path.parent.name) if path.name.isdecimal() else None
    return Span(int(found[1]), int(found[2]), int(found[3]), found[4]) if found else None


def file_behind(path: Path) -> Path:
    """Return the file on disk that holds the cut. A cut with a suffix is its own file, and costs no system call."""
    inside = path.name.isdecimal() and (span_of(path) or os.path.isfile(path.parent.parent))  # noqa: PTH113 (Path.is_file can raise)
    return path.parent.parent if inside else path
