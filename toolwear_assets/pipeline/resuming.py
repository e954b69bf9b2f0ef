import shutil
from collections.abc import Iterator
from contextlib import contextmanager

from toolwear_assets.pipeline.store import Entry, Store
from toolwear_ml import checkpoints
from toolwear_ml.errors import DivergedError


@contextmanager
def resumable(store: Store, entry: Entry) -> Iterator[None]:
    """Keeps the checkpoints of the training for `entry` until it finishes or diverges."""
    folder = store.root / "checkpoints" / entry.version
    try:
        with checkpoints.kept_in(folder):
            yield
    except DivergedError:
        shutil.rmtree(folder, ignore_errors=True)
        raise
    shutil.rmtree(folder, ignore_errors=True)
