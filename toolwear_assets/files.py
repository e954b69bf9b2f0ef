"""Files and folders that appear whole or not at all, and small texts kept under a name."""

import shutil
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

DRAFT = ".writing-"


def read_bytes(file: str) -> bytes:
    """Return a small file's content, in a third of the time that a `Path` takes."""
    with open(file, "rb", buffering=0) as stream:  # noqa: PTH123
        return stream.read()


def write_atomically(file: Path, text: str) -> None:
    file.parent.mkdir(parents=True, exist_ok=True)
    draft = file.with_name(DRAFT + uuid.uuid4().hex)
    try:
        draft.write_text(text, encoding="utf-8")
        draft.replace(file)
    finally:
        draft.unlink(missing_ok=True)


@contextmanager
def draft_in(folder: Path) -> Iterator[Path]:
    """An empty folder to fill and rename. It is removed if it is left where it is."""
    draft = folder / (DRAFT + uuid.uuid4().hex)
    draft.mkdir(parents=True)
    try:
        yield draft
    finally:
        shutil.rmtree(draft, ignore_errors=True)


class KeyValueStore(Protocol):
    def read(self, name: str) -> str | None: ...

    def write(self, name: str, text: str) -> None: ...

    def delete(self, name: str) -> None: ...

    def names(self, folder: str) -> list[str]: ...


@dataclass(frozen=True)
class FileKeyValueStore:
    folder: Path

    def read(self, name: str) -> str | None:
        try:
            return read_bytes(f"{self.folder}/{name}").decode(errors="replace")
        except FileNotFoundError:
            return None

    def write(self, name: str, text: str) -> None:
        write_atomically(self.folder / name, text)

    def delete(self, name: str) -> None:
        (self.folder / name).unlink(missing_ok=True)

    def names(self, folder: str) -> list[str]:
        return sorted(file.name for file in (self.folder / folder).glob("[!.]*"))
