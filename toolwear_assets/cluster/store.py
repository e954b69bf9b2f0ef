"""Results that every machine sees: their files are in the bucket, and their records in Postgres.

A record is written after its files and names the one upload that holds them, so a result appears whole or not
at all, and two workers that compute it at once cannot mix their files. A machine keeps copies of what it reads.
"""

import json
import shutil
import uuid
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from toolwear_assets.cluster.bucket import reaching
from toolwear_assets.cluster.database import Database
from toolwear_assets.notes import Notes
from toolwear_assets.pipeline.cuts import CUT_ASSETS
from toolwear_assets.pipeline.store import FORMAT_VERSION, Entry, Facts, LostError, Store

_RECORDS_A_QUERY = 2000


@dataclass(frozen=True)
class SharedStore(Store):
    """`root` holds this machine's copies."""

    bucket: Any
    database: Database

    def __str__(self) -> str:
        return str(self.bucket)

    @property
    def notes(self) -> Notes:
        return self.database

    def named(self, kind: str, version: str) -> Entry:
        return SharedEntry(self.root / kind / version, self)

    def facts_of(self, kind: str, versions: Mapping[str, str]) -> Iterator[tuple[str, Facts]]:
        names = [(key, f"{kind}/{version}") for key, version in versions.items()]
        for batch in (names[start : start + _RECORDS_A_QUERY] for start in range(0, len(names), _RECORDS_A_QUERY)):
            found = self.database.read_all([name for _, name in batch])
            yield from ((key, json.loads(found[name])["facts"]) for key, name in batch if name in found)

    def checkpoints(self, entry: Entry) -> Path:
        return self.bucket / "checkpoints" / entry.version


@dataclass(frozen=True)
class SharedEntry(Entry):
    """`exists` asks afresh each time. The rest go by the record that it last found."""

    store: SharedStore
    _last_found: Facts = field(default_factory=dict, compare=False, repr=False)

    @property
    def folder(self) -> Path:
        record = self._record()
        copy = self._copy(record)
        copy.ensure(lambda draft: self._download(record, draft))
        return copy.path

    @property
    def address(self) -> str:
        return str(self._upload(self._record()))

    def exists(self) -> bool:
        """A cut's files are taken on trust: there are too many to list, and any reader can compute one again."""
        record = self._find()
        if not record or record["format"] != FORMAT_VERSION:
            return False
        if self._kind in CUT_ASSETS or not record["files"]:
            return True
        upload = self._upload(record)
        with reaching(self.store):
            listed = upload.fs.find(upload.path, detail=True)
        return all(listed.get((upload / name).path, {}).get("size") == size for name, size in record["files"].items())

    def release_copy(self) -> None:
        if record := self._last_found:
            shutil.rmtree(self._copy(record).path, ignore_errors=True)

    def _install(self, draft: Path, record: Facts) -> None:
        record = record | {"upload": f"{self.version}-{uuid.uuid4().hex[:8]}"}
        upload = self._upload(record)
        with reaching(self.store):
            for name in record["files"]:
                upload.fs.put_file(str(draft / name), (upload / name).path)
        if not self.exists():
            self.store.database.write(self._name, json.dumps(record))
            self._last_found.update(record)
            self._copy(record)._install(draft, record)

    def _download(self, record: Facts, draft: Path) -> Facts:
        upload = self._upload(record)
        for name, size in record["files"].items():
            (draft / name).parent.mkdir(parents=True, exist_ok=True)
            try:
                with reaching(self.store):
                    upload.fs.get_file((upload / name).path, str(draft / name))
                whole = (draft / name).stat().st_size == size
            except FileNotFoundError:
                whole = False
            if not whole:
                self.store.database.delete_if_it_says(self._name, record["upload"])
                raise LostError(f"{upload / name} is missing or damaged. Run again, and it is computed again.")
        return {}

    def _record(self) -> Facts:
        if not (record := self._last_found or self._find()):
            raise LostError(f"{self._name} is no longer in the store. Run again, and it is computed again.")
        return record

    def _find(self) -> Facts:
        self._last_found.clear()
        self._last_found.update(json.loads(self.store.database.read(self._name) or "{}"))
        return self._last_found

    def _upload(self, record: Facts) -> Any:
        return self.store.bucket.joinpath(self._kind, record["upload"])

    def _copy(self, record: Facts) -> Entry:
        return Entry(self.path.with_name(record["upload"]))

    @property
    def _kind(self) -> str:
        return self.path.parent.name

    @property
    def _name(self) -> str:
        return f"{self._kind}/{self.version}"
