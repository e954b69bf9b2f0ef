"""Small texts, each under a name."""

from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

from toolwear_assets.files import write_atomically


class Notes(Protocol):
    def read(self, name: str) -> str | None: ...

    def write(self, name: str, text: str) -> None: ...

    def delete(self, name: str) -> None: ...


@dataclass(frozen=True)
class FileNotes:
    folder: Path

    def read(self, name: str) -> str | None:
        try:
            return (self.folder / name).read_text(encoding="utf-8", errors="replace")
        except FileNotFoundError:
            return None

    def write(self, name: str, text: str) -> None:
        write_atomically(self.folder / name, text)

    def delete(self, name: str) -> None:
        (self.folder / name).unlink(missing_ok=True)
