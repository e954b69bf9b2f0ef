"""Writes that a crash or a power cut leaves whole or absent."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO, TextIO

from toolwear_ml.collect.records import Cut


@contextmanager
def replacing(path: Path) -> Iterator[TextIO]:
    """Yield a hidden file that takes the place of `path` once it is written."""
    draft = path.with_name(f".{path.name}.writing")
    try:
        with draft.open("w", encoding="utf-8", newline="") as file:
            yield file
            sync(file)
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def sync(file: BinaryIO | TextIO) -> None:
    file.flush()
    os.fsync(file.fileno())


class Drafts:
    """The rows of one machine's cuts, which wait in `folder` until their cut is over."""

    def __init__(self, folder: Path, header: str) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        self._folder, self._header = folder, header
        self._open: tuple[str, BinaryIO] | None = None

    def path(self, cut: Cut) -> Path:
        return self._folder / f"{cut.draft}.rows"

    def write(self, cut: Cut, line: str) -> None:
        if self._open is None or self._open[0] != cut.draft:
            self.close()
            self._open = cut.draft, self.path(cut).open("ab")
            # Rows that were written after the last checkpoint are made again.
            self._open[1].truncate(cut.size)
        cut.size += self._open[1].write((line if cut.size else self._header + line).encode())

    def close(self) -> None:
        """Put what is written on the disk."""
        if self._open:
            (_, file), self._open = self._open, None
            with file:
                sync(file)

    def holds(self, cut: Cut) -> bool:
        return not cut.size or (self.path(cut).is_file() and self.path(cut).stat().st_size >= cut.size)

    def keep_only(self, cut: Cut | None) -> None:
        for path in self._folder.glob("*.rows"):
            if cut is None or path != self.path(cut):
                path.unlink()
