"""The ways in which data is laid out on disk. Each layout is asked in turn, and the generic one takes the rest."""

from pathlib import Path

from toolwear_ml.data.container import span_of
from toolwear_ml.data.formats.signal_file import SignalFile
from toolwear_ml.data.layouts.generic import Generic
from toolwear_ml.data.layouts.interface import Layout, Ready
from toolwear_ml.data.layouts.nasa import Nasa
from toolwear_ml.data.layouts.phm2010 import Phm2010
from toolwear_ml.data.listing import Listing
from toolwear_ml.data.recordings.files import read_part

LAYOUTS: tuple[Layout, ...] = (Nasa(), Phm2010(), Generic())


def list_cutters(root: Path, only: str | None = None, ready: Ready | None = None) -> Listing:
    """Return the files of all cutters or of `only` one. With `ready`, a faulty cutter is set aside, not refused."""
    return next(filter(None, (layout.list_cutters(root, only, ready) for layout in LAYOUTS)))


def read_signals(path: Path, *, head_only: bool = False) -> SignalFile:
    """Return the signals of a cut, be it a file or part of one."""
    if span := span_of(path):
        return read_part(path, span, head_only)
    return next(filter(None, (layout.read_signals(path, head_only) for layout in LAYOUTS)))


def is_download(path: Path) -> bool:
    """Return whether the path is a published data set, which needs no toolwear.toml."""
    return any(layout.is_download(path) for layout in LAYOUTS)


def is_packed_cutter(path: Path) -> bool:
    """Return whether the path names a cutter inside a file that holds a whole data set."""
    return any(layout.packs_cutter(path) for layout in LAYOUTS)
