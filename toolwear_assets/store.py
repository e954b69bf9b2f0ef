"""Results on disk, each named by its fingerprint and whole or absent: a folder, or a record without files."""

import hashlib
import json
import os
import shutil
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar, Self, TypeVar

from xxhash import xxh3_128

from toolwear_assets.files import FileKeyValueStore, KeyValueStore, draft_in, read_bytes, write_atomically
from toolwear_assets.versions import code_version, fingerprint
from toolwear_ml.checksums import is_sealed, seal, unseal
from toolwear_ml.errors import DamagedError, InputError

FORMAT_VERSION = 2
_READABLE_FORMATS = (1, FORMAT_VERSION)
_RECORD = "record.json"

Facts = dict[str, Any]
Key = TypeVar("Key")


class LostError(DamagedError):
    """A result went missing or was damaged after it was found. It no longer exists, so it can be computed again."""

    @classmethod
    def of(cls, what: object) -> Self:
        return cls(f"{what} is missing or damaged. Run again, and it is computed again.")


def record_text(record: Facts) -> str:
    """Return a result's record as it is stored, under its own checksum."""
    return seal(json.dumps(record, separators=(",", ":")))


def parse_record(stored: bytes) -> Facts:
    """Return a result's record: empty if it is damaged, or of a format that this version does not know."""
    try:
        record = unseal(stored)
    except ValueError:
        return {}
    return record if record.get("format") in _READABLE_FORMATS and {"files", "facts"} <= record.keys() else {}


def matches(record: Facts, name: str, file: Path) -> bool:
    """Return whether a file has the content that the record lists. A record of format 1 lists only its size."""
    try:
        if file.stat().st_size != record["files"][name]:
            return False
        return "checksums" not in record or _checksum(file) == record["checksums"][name]
    except FileNotFoundError:
        return False


def _checksum(file: Path) -> str:
    with file.open("rb") as stream:
        return hashlib.file_digest(stream, xxh3_128).hexdigest()


def _states(folder: Path, record: Facts) -> dict[str, list[int]]:
    found = {name: (folder / name).stat() for name in record["files"]}
    return {name: [status.st_size, status.st_mtime_ns, status.st_ctime_ns] for name, status in found.items()}


@dataclass(frozen=True)
class Entry:
    """One result. Its record lists its files' checksums, and their times when they were last found to match."""

    path: Path

    @property
    def version(self) -> str:
        return self.path.name

    @property
    def folder(self) -> Path:
        """Its files on this machine, just checked against their checksums."""
        if not self.verify():
            raise LostError.of(self.path)
        return self.path

    @property
    def address(self) -> str:
        return str(self.path)

    @property
    def facts(self) -> Facts:
        return self._record()["facts"]

    @property
    def has_files(self) -> bool:
        return bool(self._record()["files"])

    @property
    def content(self) -> str:
        """A fingerprint of its files alone, which stays when other code or inputs give the same result."""
        return fingerprint(self._record()["checksums"])

    def exists(self) -> bool:
        """Return whether it is whole, reading its files only if the file system says that they have been touched."""
        try:
            record = read_bytes(str(self.path))
        except OSError:
            return bool(self._record_if_whole(trust_times=True))
        self.mark_used()
        return is_sealed(record)

    def verify(self) -> bool:
        """Return whether it is whole, reading every byte. One that is not no longer `exists`."""
        return bool(self._record_if_whole(trust_times=False))

    def required(self, what: str) -> Self:
        if not self.exists():
            raise InputError(
                f"{what} is missing or out of date. Materialise it with these settings first, or use `toolwear run`."
            )
        return self

    def ensure(self, build: Callable[[Path], Facts]) -> bool:
        """Unless it is whole, have `build` fill a folder and say what it did. Return whether it had to."""
        if self.verify():
            return False
        self.path.parent.mkdir(parents=True, exist_ok=True)
        with draft_in(self.path.parent.parent) as draft:
            facts = build(draft)
            files = {str(file.relative_to(draft)): file for file in draft.rglob("*") if file.is_file()}
            sizes = {name: file.stat().st_size for name, file in files.items()}
            checksums = {name: _checksum(file) for name, file in files.items()}
            self._install(draft, {"format": FORMAT_VERSION, "files": sizes, "checksums": checksums, "facts": facts})
        return True

    def write_record(self, facts: Facts, files: Mapping[str, bytes]) -> None:
        """Store a result whose files are quick to make again, as one file that has only their checksums."""
        checksums = {name: xxh3_128(data).hexdigest() for name, data in files.items()}
        record = {"format": FORMAT_VERSION, "files": {}, "checksums": checksums, "facts": facts, "states": {}}
        if self.path.is_dir():
            shutil.rmtree(self.path, ignore_errors=True)
        write_atomically(self.path, record_text(record))

    def discard(self) -> None:
        """Make it no longer exist, so that it is computed again."""
        (self.path if self.path.is_file() else self.path / _RECORD).unlink(missing_ok=True)

    def mark_used(self) -> None:
        """Note the time, by which a prune knows that a running job may rely on it."""
        with suppress(OSError):
            os.utime(self.path)

    def release_copy(self) -> None:
        """Free this machine's disk of files that are also kept elsewhere."""

    def _record_if_whole(self, trust_times: bool) -> Facts:
        self.mark_used()
        if not (record := self._find()):
            return {}
        try:
            states = _states(self.path, record)
            untouched = states == record.get("states")
            if untouched and trust_times:
                return record
            whole = all(matches(record, name, self.path / name) for name in states)
        except OSError:
            return {}
        # A home that cannot be written still answers. Another run may have replaced the result meanwhile.
        with suppress(OSError):
            if "checksums" in record and whole != untouched and self._find() == record:
                write_atomically(self.path / _RECORD, record_text(record | {"states": states if whole else None}))
        return record if whole else {}

    def _install(self, draft: Path, record: Facts) -> None:
        (draft / _RECORD).write_text(record_text(record | {"states": _states(draft, record)}), encoding="utf-8")
        try:
            draft.rename(self.path)
        except OSError:
            # Either another run finished the same work first, or a damaged copy is in the way.
            if not self.verify():
                shutil.rmtree(self.path, ignore_errors=True)
                draft.rename(self.path)

    def _record(self) -> Facts:
        if not (record := self._find()):
            raise LostError.of(self.path)
        return record

    def _find(self) -> Facts:
        for file in (f"{self.path}", f"{self.path}/{_RECORD}"):
            with suppress(OSError):
                return parse_record(read_bytes(file))
        return {}


@dataclass(frozen=True)
class Store:
    """A cut of fewer than `smallest_copy` values is parsed as quickly as a copy is read, so only its facts are kept."""

    root: Path
    smallest_copy: ClassVar[int] = 2**15
    is_portable: ClassVar[bool] = True

    def __str__(self) -> str:
        return str(self.root)

    @property
    def notes(self) -> KeyValueStore:
        return FileKeyValueStore(self.root)

    def entry(self, kind: str, *inputs: object) -> Entry:
        return self.named(kind, fingerprint(code_version(kind), *inputs))

    def named(self, kind: str, version: str) -> Entry:
        return Entry(self.root / f"{kind}/{version}")

    def facts_of(self, kind: str, versions: Mapping[Key, str]) -> Iterator[tuple[Key, Facts]]:
        """Each key of `versions` whose result exists, with its facts."""
        records = ((key, self.named(kind, each)._record_if_whole(trust_times=True)) for key, each in versions.items())
        return ((key, record["facts"]) for key, record in records if record)

    def checkpoints(self, entry: Entry) -> Path:
        return self.root / "checkpoints" / entry.version
