from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from toolwear_assets.pipeline.store import Entry, Store
from toolwear_ml import checkpoints
from toolwear_ml.errors import DivergedError


@contextmanager
def resumable(store: Store, entry: Entry) -> Iterator[None]:
    """Keeps the checkpoints of the training for `entry` until it finishes or diverges."""
    folder = store.checkpoints(entry)
    try:
        with checkpoints.kept_in(folder):
            yield
    except DivergedError:
        _remove(folder)
        raise
    _remove(folder)


def _remove(folder: Path) -> None:
    """By a path's own methods, as it may lie in a bucket."""
    with suppress(OSError):
        for file in folder.iterdir():
            file.unlink()
        folder.rmdir()
