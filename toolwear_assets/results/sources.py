"""Cut files, known by their content."""

import hashlib
import math
import os
import time
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from xxhash import xxh3_128

from toolwear_assets.store import Store
from toolwear_assets.versions import fingerprint
from toolwear_ml.data.container import file_behind, span_of
from toolwear_ml.data.folder import DataFolder
from toolwear_ml.data.labels import read_tables_leniently
from toolwear_ml.data.listing import Cutter
from toolwear_ml.data.recordings.files import open_recording
from toolwear_ml.errors import InputError
from toolwear_ml.records import CutTable
from toolwear_ml.signals.windows import spindle_speeds
from toolwear_ml.tools import CutKey

_PATIENCE_WITH_A_STALL = 20
_CLOCK_SKEW_SECONDS = 300
_UNREADABLE = "unreadable"
_PLAIN_TEXT = (".csv", ".tsv", ".txt")


@dataclass(frozen=True)
class Source:
    cutter: str
    cut: int
    path: str
    digest: str
    rpm: float | None

    @property
    def key(self) -> CutKey:
        return self.cutter, self.cut


def sources_of(store: Store, folder: DataFolder, keys: Iterable[CutKey]) -> list[Source]:
    return sources_by(folder, keys, partial(digest_of, store))


def sources_by(
    folder: DataFolder, keys: Iterable[CutKey], digest: Callable[[Path], str] = lambda _: ""
) -> list[Source]:
    """Without `digest` they have none, so that a new file can be `hashed` by whatever is about to parse it."""
    keys = list(keys)
    folder = folder.only({name for name, _ in keys})
    # Without wear tables: a faulty one must not hold up the signals.
    return _sources(folder, keys, read_tables_leniently(folder.without_wear()), digest)


def _sources(folder: DataFolder, keys: list[CutKey], table: CutTable, digest: Callable[[Path], str]) -> list[Source]:
    speeds = spindle_speeds(table.labels, folder.rig)
    rpms = (speeds.get(folder.tools.key(*key), folder.rig.spindle_rpm) for key in keys)
    paths = (folder.cutters[name].cuts[cut] for name, cut in keys)
    return [Source(*key, str(path), digest(path), rpm) for key, path, rpm in zip(keys, paths, rpms, strict=True)]


def hashed(store: Store, source: Source) -> Source:
    return source if source.digest else replace(source, digest=digest_of(store, Path(source.path)))


def sources_in(store: Store, folder: DataFolder, table: CutTable) -> list[Source]:
    """Return the recordings of the table's cuts, by folder and the folder's cut numbers."""
    keys = map(table.tools.folder_key, table.labels.index)
    recorded = [(name, cut) for name, cut in keys if cut in folder.cutters[name].cuts]
    return _sources(folder, recorded, table, partial(digest_of, store))


def cut_keys(folder: DataFolder) -> list[CutKey]:
    return [(name, cut) for name, cutter in folder.cutters.items() for cut in cutter.cuts]


def file_state(path: Path) -> tuple[int, ...]:
    """Return its size, and whatever else changes with it. A cut in a long recording stays as it is while that grows."""
    return (span.stop - span.start, int(span.digest, 16)) if (span := span_of(path)) else _state_on_disk(path)


def _state_on_disk(path: Path) -> tuple[int, ...]:
    try:
        status = file_behind(path).stat()
    except FileNotFoundError:
        return ()
    return status.st_size, status.st_mtime_ns, status.st_ctime_ns, status.st_ino


def digest_of(store: Store, path: Path) -> str:
    """A file is hashed again only when the file system says that it has been touched."""
    if span := span_of(path):
        return span.digest
    try:
        memo = _note_of(path)
    except PermissionError:
        return _UNREADABLE
    if len(digest := store.notes.read(memo) or "") == 32:
        return digest
    if (digest := digest_of_file(path)) != _UNREADABLE:
        store.notes.write(memo, digest)
    return digest


def noted_digest(store: Store, path: Path) -> str:
    """Return the file's digest if it has been hashed as it is now, and otherwise nothing."""
    if span := span_of(path):
        return span.digest
    digest = store.notes.read(_note_of(path)) or ""
    return digest if len(digest) == 32 else ""


def _note_of(path: Path) -> str:
    path = file_behind(path)
    return f"digests/{fingerprint(str(path), file_state(path))}"


def has_changed(store: Store, source: Source) -> bool:
    """Return whether the cut's file no longer holds what its digest stands for."""
    if not (span := span_of(path := Path(source.path))):
        return digest_of(store, path) != source.digest
    try:
        return open_recording(file_behind(path)).digest(span.start, span.stop) != source.digest
    except InputError:
        return True


def digest_of_file(path: Path) -> str:
    try:
        with file_behind(path).open("rb") as file:
            return hashlib.file_digest(file, xxh3_128).hexdigest()
    except (FileNotFoundError, PermissionError):
        # Reading it will say why, and set the cut aside.
        return _UNREADABLE


def cuts_state(cutter: Cutter, up_to: float = math.inf) -> str:
    """Changes whenever one of the cutter's cut files, up to that cut, is touched."""
    return fingerprint([(path.name, file_state(path)) for cut, path in cutter.cuts.items() if cut <= up_to])


def tables_of(folder: DataFolder) -> list[Path]:
    own = [
        path
        for cutter in folder.cutters.values()
        for path in (cutter.wear_sheet, cutter.wear_file, cutter.summary_file)
    ]
    return [path for path in dict.fromkeys((folder.conditions_file, folder.changes_file, *own)) if path]


def file_age(path: Path) -> float:
    """Seconds since it was last touched; a file from well in the future is on a clock that says nothing."""
    state = _state_on_disk(path)
    # Windows has no change time, and gives the time of creation in its place.
    age = time.time() - (max(state[1:3]) if os.name == "nt" else state[2]) / 1e9 if state else 0
    return math.inf if age < -_CLOCK_SKEW_SECONDS else age


def arrival_times(cutter: Cutter) -> list[float]:
    """Return when each of its files of signals was written. For one dated in the future, that is when it came."""
    paths = list(filter(None, [*cutter.cuts.values(), cutter.summary_file]))
    # A long recording says only when its newest cut came.
    states = filter(None, map(_state_on_disk, paths[-1:] if paths and span_of(paths[-1]) else paths))
    latest = time.time() + _CLOCK_SKEW_SECONDS
    return [next((ns / 1e9 for ns in state[1:3] if ns / 1e9 < latest), time.time()) for state in states] or [0]


@dataclass
class Settling:
    """Says whether a file has lain unchanged for `seconds`, and notes when those that have not yet will have."""

    seconds: float
    due: float = 0

    def __call__(self, path: Path) -> bool:
        """A text file that stops in mid-line is given longer, as its copy has more likely stalled than ended."""
        if (age := file_age(path)) < self.seconds:
            self.due = max(self.due, time.monotonic() + self.seconds - age)
            return False
        return age >= self.seconds * _PATIENCE_WITH_A_STALL or not _stops_in_mid_line(path)

    def wait(self, longest: float) -> bool:
        """Sleep until the files that it turned down may have settled. Return False if there are none, or not soon."""
        if not self.due or (seconds := self.due - time.monotonic()) > longest:
            return False
        time.sleep(max(seconds, 0))
        return True


def _stops_in_mid_line(path: Path) -> bool:
    if path.suffix.lower() not in _PLAIN_TEXT:
        return False
    try:
        with path.open("rb") as file:
            file.seek(-1, os.SEEK_END)
            return file.read(1) != b"\n"
    except OSError:
        return True
