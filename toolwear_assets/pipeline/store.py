"""Results on disk, each a folder named by its fingerprint that appears whole or not at all."""

import json
import shutil
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

from toolwear_assets.files import draft_in
from toolwear_assets.pipeline.versions import code_version, fingerprint
from toolwear_ml.errors import InputError

FORMAT_VERSION = 1
_RECORD = "record.json"

Facts = dict[str, Any]


@dataclass(frozen=True)
class Entry:
    folder: Path

    @property
    def version(self) -> str:
        return self.folder.name

    @property
    def facts(self) -> Facts:
        return self._record()["facts"]

    def exists(self) -> bool:
        """False too when a file has been deleted or cut short, so that it is computed again."""
        try:
            record = self._record()
            sizes = record["files"].items()
            whole = all((self.folder / name).stat().st_size == size for name, size in sizes)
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
        self.folder.parent.mkdir(parents=True, exist_ok=True)
        with draft_in(self.folder.parent.parent) as draft:
            facts = build(draft)
            sizes = {str(file.relative_to(draft)): file.stat().st_size for file in draft.rglob("*") if file.is_file()}
            record = {"format": FORMAT_VERSION, "files": sizes, "facts": facts}
            (draft / _RECORD).write_text(json.dumps(record), encoding="utf-8")
            self._install(draft)
        return True

    def _install(self, draft: Path) -> None:
        try:
            draft.rename(self.folder)
        except OSError:
            # Either another run finished the same work first, or a damaged copy is in the way.
            if not self.exists():
                shutil.rmtree(self.folder, ignore_errors=True)
                draft.rename(self.folder)

    def _record(self) -> Facts:
        return json.loads((self.folder / _RECORD).read_bytes())


@dataclass(frozen=True)
class Store:
    root: Path

    def entry(self, kind: str, *inputs: object) -> Entry:
        return self.named(kind, fingerprint(code_version(kind), *inputs))

    def named(self, kind: str, version: str) -> Entry:
        return Entry(self.root / kind / version)
