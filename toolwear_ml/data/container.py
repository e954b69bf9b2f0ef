"""Paths of cuts that share one file, such as mill.mat/case01/7."""

from pathlib import Path


def file_behind(path: Path) -> Path:
    """The file on disk. Told from the path alone, with no system call."""
    inside = path.name.isdecimal() and path.parent.parent.suffix.lower() == ".mat"
    return path.parent.parent if inside else path
