"""Results on disk, each a folder named by its fingerprint that appears whole or not at all."""

import json
import shutil
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

from toolwear_assets.files import draft_in
from toolwear_assets.notes import FileNotes, Notes
from toolwear_assets.pipeline.versions import code_version, fingerprint
from toolwear_ml.errors import InputError

FORMAT_VERSION = 1
_RECORD = "record.json"

Facts = dict[str, Any]


class LostError(InputError):
    """A result's files went missing after it was found. It no longer exists, so it can be computed again."""


@dataclass(frozen=True)
class Entry:
    path: Path

    @property
    def version(self) -> str:
        return self.path.name

    @property
    def folder(self) -> Path:
        """Its files, on this machine."""
        return self.path

    @property
    def address(self) -> str:
        return str(self.path)

    @property
    def facts(self) -> Facts:
        return self._record()["facts"]

    def exists(self) -> bool:
        """False too when a file has been deleted or cut short, so that it is computed again."""
        try:
            record = self._record()
            whole = all((self.path / name).stat().st_size == size for name, size in record["files"].items())
        except (OSError, ValueError):
            return False
        return whole and record["format"] == FORMAT_VERSION

    def required(self, what: str) -> Self:
        if not self.exists():
            raise InputError(
                f"{what} is missing or out of date. Materialise it with these settings first, or use `toolwear run`."
            )
        return self

    def ensure(self, build: Callable[[Path], Facts]) -> bool:
        """Unless it exists, has `build` fill a folder and say what it did. True if it had to."""
        if self.exists():
            return False
        self.path.parent.mkdir(parents=True, exist_ok=True)
        with draft_in(self.path.parent.parent) as draft:
            facts = build(draft)
            sizes = {str(file.relative_to(draft)): file.stat().st_size for file in draft.rglob("*") if file.is_file()}
            self._install(draft, {"format": FORMAT_VERSION, "files": sizes, "facts": facts})
        return True

    def release_copy(self) -> None:
        """Frees this machine's disk of files that are also kept elsewhere."""

    def _install(self, draft: Path, record: Facts) -> None:
        (draft / _RECORD).write_text(json.dumps(record), encoding="utf-8")
        try:
            draft.rename(self.path)
        except OSError:
            # Either another run finished the same work first, or a damaged copy is in the way.
            if not self.exists():
                shutil.rmtree(self.path, ignore_errors=True)
                draft.rename(self.path)

    def _record(self) -> Facts:
        return json.loads((self.path / _RECORD).read_bytes())


@dataclass(frozen=True)
class Store:
    root: Path

    def __str__(self) -> str:
        return str(self.root)

    @property
    def notes(self) -> Notes:
        return FileNotes(self.root)

    def entry(self, kind: str, *inputs: object) -> Entry:
        return self.named(kind, fingerprint(code_version(kind), *inputs))

    def named(self, kind: str, version: str) -> Entry:
        return Entry(self.root / kind / version)

    def facts_of(self, kind: str, versions: Mapping[str, str]) -> Iterator[tuple[str, Facts]]:
        """Each key of `versions` whose result exists, with its facts."""
        entries = ((key, self.named(kind, version)) for key, version in versions.items())
        return ((key, entry.facts) for key, entry in entries if entry.exists())

    def checkpoints(self, entry: Entry) -> Path:
        return self.root / "checkpoints" / entry.version
