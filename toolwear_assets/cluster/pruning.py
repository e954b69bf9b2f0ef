"""What nothing uses in the bucket, in Postgres, and among this machine's copies."""

import re
import time
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import partial

from toolwear_assets.cluster.home import ClusterHome
from toolwear_assets.cluster.store import SharedStore, reaching
from toolwear_assets.pruning.disk import abandoned_drafts, discard, size_of
from toolwear_assets.pruning.unused import CHECKPOINTS, DIGESTS, FAILURES, RESULT_KINDS, Unused, Usage

_UPLOAD = re.compile(r"[^/]+/[^/]+-[0-9a-f]{8}")
_SECONDS_BETWEEN_SWEEPS = 3600


@dataclass
class _Objects:
    """The objects of one upload, or of one training's checkpoints."""

    keys: list[str] = field(default_factory=list)
    size: int = 0
    written_at: float = 0


def unused_in_bucket(store: SharedStore, usage: Usage) -> Iterator[Unused]:
    # In this order, so that an upload that gets its record meanwhile is not taken for an orphan.
    folders, records = _listed(store), store.database.records()
    for name, upload, used_at in records:
        kind = name.partition("/")[0]
        objects = folders.pop(f"{kind}/{upload}", _Objects())
        if kind in RESULT_KINDS and not usage.covers(name, used_at):
            remove = partial(_remove_result, store, name, upload, usage.since, objects)
            yield Unused(kind, f"{store.bucket}/{kind}/{upload}", objects.size, remove)
    # Any of a result's uploads may be the one that a damaged record meant.
    unclear = {name for name, upload, _ in records if not upload}
    for name, objects in folders.items():
        remove = partial(_remove_objects, store, objects)
        if name.startswith(f"{CHECKPOINTS}/"):
            if not usage.covers(name, objects.written_at):
                yield Unused(CHECKPOINTS, f"{store.bucket}/{name}", objects.size, remove)
        elif name.rpartition("-")[0] in unclear:
            continue
        elif _UPLOAD.fullmatch(name) and not usage.may_be_unfinished(objects.written_at):
            yield Unused("orphaned uploads", f"{store.bucket}/{name}", objects.size, remove)
    for kind in (DIGESTS, FAILURES):
        for name, text in store.database.read_folder(kind).items():
            if not (usage.covers(name) or (kind == DIGESTS and usage.covers(f"{DIGESTS}/{text}"))):
                yield Unused(kind, f"note {name}", len(text), partial(_remove_note, store, name))


def stale_copies(store: SharedStore) -> Iterator[Unused]:
    """Yield this machine's copies of uploads that no record names. A copy is made only after its record."""
    copies = [path for path in store.root.glob("*/*") if _UPLOAD.fullmatch(f"{path.parent.name}/{path.name}")]
    named = {(name.partition("/")[0], upload) for name, upload, _ in store.database.records()}
    for path in copies:
        if (path.parent.name, path.name) not in named:
            yield Unused("copies", str(path), size_of(path), partial(discard, path))


def tidy_worker(home: ClusterHome) -> None:
    """Remove a worker's stale copies and its drafts, at most once an hour. No prune elsewhere reaches its disk."""
    stamp = home.root / "tidied"
    if stamp.exists() and time.time() - stamp.stat().st_mtime < _SECONDS_BETWEEN_SWEEPS:
        return
    stamp.touch()
    # Another worker on this home may be in a training, whose draft lies untouched for hours.
    a_week_ago = Usage(since=time.time() - 7 * 24 * 3600)
    for unused in (*stale_copies(home.store), *abandoned_drafts(home, a_week_ago)):
        unused.remove()


def _listed(store: SharedStore) -> dict[str, _Objects]:
    bucket, folders = store.bucket, defaultdict[str, _Objects](_Objects)
    with reaching(store):
        found = bucket.fs.find(bucket.path, detail=True)
    for key, details in found.items():
        parts = key.removeprefix(bucket.path).strip("/").split("/")
        if len(parts) > 2 and "LastModified" in details:
            objects = folders["/".join(parts[:2])]
            objects.keys.append(key)
            objects.size += details["size"]
            # A bucket's times are rounded down to the second.
            objects.written_at = max(objects.written_at, details["LastModified"].timestamp() + 1)
    return folders


def _remove_result(store: SharedStore, name: str, upload: str, since: float, objects: _Objects) -> bool:
    """The record goes first, so that a kill leaves no more than an orphaned upload."""
    return store.database.delete_unless_used(name, upload, since) and _remove_objects(store, objects)


def _remove_objects(store: SharedStore, objects: _Objects) -> bool:
    with reaching(store):
        for key in objects.keys:
            store.bucket.fs.rm_file(key)
    return True


def _remove_note(store: SharedStore, name: str) -> bool:
    store.database.delete(name)
    return True
