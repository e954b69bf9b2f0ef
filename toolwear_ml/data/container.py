"""Paths of cuts that share one file, which have the form FILE/CUTTER/CUT."""

import os
from pathlib import Path


def file_behind(path: Path) -> Path:
    """Return the file on disk that holds the cut. A cut with a suffix is its own file, and costs no system call."""
    inside = path.name.isdecimal() and os.path.isfile(path.parent.parent)  # noqa: PTH113 (Path.is_file can raise)
    return path.parent.parent if inside else path
