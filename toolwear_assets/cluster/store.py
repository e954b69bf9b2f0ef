"""Results that every machine sees: their files are in the bucket, and their records in Postgres.

A record is written after its files and names the one upload that holds them, so a result appears whole or not
at all, and two workers that compute it at once cannot mix their files. A machine keeps copies of what it reads.
"""

import shutil
import uuid
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from botocore.exceptions import BotoCoreError
from upath import UPath

from toolwear_assets.cluster.database import Database
from toolwear_assets.files import KeyValueStore
from toolwear_assets.results.cuts import CUT_ASSETS
from toolwear_assets.store import Entry, Facts, Key, LostError, Store, matches, parse_record, record_text
from toolwear_ml.errors import InputError

_RECORDS_A_QUERY = 2000


@dataclass(frozen=True)
class SharedStore(Store):
    """`root` holds this machine's copies. Every cut is copied, since the data folder may be a slow mount."""

    bucket: Any
    database: Database
    smallest_copy = 0
    is_portable = False

    def __str__(self) -> str:
        return str(self.bucket)

    @property
    def notes(self) -> KeyValueStore:
        return self.database

    def named(self, kind: str, version: str) -> Entry:
        return SharedEntry(self.root / kind / version, self)

    def facts_of(self, kind: str, versions: Mapping[Key, str]) -> Iterator[tuple[Key, Facts]]:
        names = [(key, f"{kind}/{version}") for key, version in versions.items()]
        for batch in (names[start : start + _RECORDS_A_QUERY] for start in range(0, len(names), _RECORDS_A_QUERY)):
            found = self.database.read_all([name for _, name in batch])
            records = ((key, parse_record(found.get(name, "").encode())) for key, name in batch)
            yield from ((key, record["facts"]) for key, record in records if record)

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
        """Return whether it is whole, reading its files only if the bucket's tags say that they have changed.

        A cut's files are checked only when they are read: there are too many to list, and a reader computes one again.
        """
        if self._kind not in CUT_ASSETS:
            self.mark_used()
        if not (record := self._find()):
            return False
        if not self._is_listed(record):
            return True
        states = self._states(record)
        if states == record.get("states"):
            return True
        upload = self._upload(record)
        with reaching(self.store):
            whole = all(matches(record, name, upload / name) for name in record["files"])
        if whole and "checksums" in record:
            self.store.database.write(self._name, record_text(record | {"states": states}))
        return whole

    def verify(self) -> bool:
        """Return whether it exists. Every byte is checked on its way to `folder`."""
        return self.exists()

    def discard(self) -> None:
        self.store.database.delete(self._name)

    def mark_used(self) -> None:
        self.store.database.mark_used(self._name)

    def release_copy(self) -> None:
        if record := self._last_found:
            shutil.rmtree(self._copy(record).path, ignore_errors=True)

    def _install(self, draft: Path, record: Facts) -> None:
        record = record | {"upload": f"{self.version}-{uuid.uuid4().hex[:8]}"}
        upload = self._upload(record)
        with reaching(self.store):
            for name in record["files"]:
                upload.fs.put_file(str(draft / name), (upload / name).path)
        if self._is_listed(record):
            record["states"] = self._states(record)
        if not self.exists():
            self.store.database.mark_used(self._name, even_if_missing=True)
            self.store.database.write(self._name, record_text(record))
            self._last_found.clear()
            self._last_found.update(record)
            self._copy(record)._install(draft, record)

    def _is_listed(self, record: Facts) -> bool:
        return bool(record["files"]) and self._kind not in CUT_ASSETS

    def _states(self, record: Facts) -> dict[str, list[Any]]:
        upload = self._upload(record)
        with reaching(self.store):
            listed = upload.fs.find(upload.path, detail=True)
        found = {name: listed.get((upload / name).path, {}) for name in record["files"]}
        return {name: [each.get("size"), each.get("ETag")] for name, each in found.items()}

    def _download(self, record: Facts, draft: Path) -> Facts:
        upload = self._upload(record)
        for name in record["files"]:
            (draft / name).parent.mkdir(parents=True, exist_ok=True)
            with suppress(FileNotFoundError), reaching(self.store):
                upload.fs.get_file((upload / name).path, str(draft / name))
            if not matches(record, name, draft / name):
                self.store.database.delete_if_it_says(self._name, record["upload"])
                raise LostError.of(upload / name)
        return {}

    def _record(self) -> Facts:
        if not (record := self._last_found or self._find()):
            raise LostError.of(self._name)
        return record

    def _find(self) -> Facts:
        self._last_found.clear()
        self._last_found.update(parse_record((self.store.database.read(self._name) or "").encode()))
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


def open_bucket(url: str) -> Any:
    """It answers as a `Path` does. Its listings are never cached, since other machines write to it."""
    return UPath(url, use_listings_cache=False)


@contextmanager
def reaching(bucket: object) -> Iterator[None]:
    try:
        yield
    except (BotoCoreError, PermissionError) as error:
        raise InputError(
            f"{bucket} is out of reach ({error}). Check the store, AWS_ENDPOINT_URL and the AWS_ keys."
        ) from None
