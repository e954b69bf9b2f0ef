"""What nothing uses on this machine's disk."""

import re
import shutil
import uuid
from collections.abc import Collection, Iterator
from contextlib import suppress
from functools import partial
from pathlib import Path

from toolwear_assets.files import DRAFT
from toolwear_assets.home import BusyError, Home
from toolwear_assets.pruning.unused import CHECKPOINTS, DIGESTS, FAILURES, RESULT_KINDS, Unused, Usage

_FINGERPRINT = re.compile(r"[0-9a-f]{24}")
_DISCARDED = f"{DRAFT}discarded-"
_FOLDERS_WITH_DRAFTS = ("", "claims/", "claimed/", "mlflow/", "reports/**/", "rigs/*/")


def unused_results(store: Path, usage: Usage) -> Iterator[Unused]:
    """Yield results, checkpoints and notes. A result's folder has the time at which it was last asked for."""
    for kind in (*RESULT_KINDS, CHECKPOINTS, DIGESTS, FAILURES):
        for path in sorted(store.glob(f"{kind}/*")):
            if _FINGERPRINT.fullmatch(path.name) and _is_unused(path, usage):
                yield Unused(kind, str(path), size_of(path), partial(_remove_if_unused, path, usage))


def abandoned_drafts(home: Home, usage: Usage) -> Iterator[Unused]:
    store = home.store.root
    found = [path for folder in _FOLDERS_WITH_DRAFTS for path in home.root.glob(f"{folder}{DRAFT}*")]
    for path in (*found, *store.glob(f"{DRAFT}*"), *store.glob(f"*/{DRAFT}*")):
        with suppress(FileNotFoundError):
            written_at = max(each.lstat().st_mtime for each in (path, *path.rglob("*")))
            if path.name.startswith(_DISCARDED) or not usage.may_be_unfinished(written_at):
                yield Unused("drafts", str(path), size_of(path), partial(delete, path))


def dead_locks(
    home: Home, usage: Usage, of_open_runs: Collection[str], of_killed_runs: Collection[str]
) -> Iterator[Unused]:
    """Yield the lock files of steps and commands that have ended. An open run needs its own, to be found killed."""
    for path in (*home.root.glob("locks/step-*"), *home.root.glob("locks/command-*")):
        with suppress(BusyError, FileNotFoundError):
            if path.name in of_killed_runs or (path.name not in of_open_runs and path.stat().st_mtime < usage.since):
                with home.plant.lock(path.name, wait=False):
                    pass
                yield Unused("locks", str(path), 0, partial(delete, path))


def size_of(path: Path) -> int:
    try:
        return sum(each.lstat().st_size for each in (path, *path.rglob("*")) if not each.is_dir())
    except FileNotFoundError:
        return 0


def discard(path: Path) -> bool:
    """Remove a store's `kind/name`. It leaves its place in one step, so that no kill can leave half of it there."""
    try:
        aside = path.rename(path.parents[1] / f"{_DISCARDED}{uuid.uuid4().hex}")
    except FileNotFoundError:
        return False
    return delete(aside)


def delete(path: Path) -> bool:
    with suppress(FileNotFoundError):
        if path.is_dir() and not path.is_symlink():
            shutil.rmtree(path)
        else:
            path.unlink()
    return True


def _is_unused(path: Path, usage: Usage) -> bool:
    try:
        return not usage.covers(f"{path.parent.name}/{path.name}", path.lstat().st_mtime)
    except FileNotFoundError:
        return False


def _remove_if_unused(path: Path, usage: Usage) -> bool:
    return _is_unused(path, usage) and discard(path)
