"""Reads NumPy's .npy and .npz files, and never unpickles."""

import math
from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path
from typing import IO, Any
from zipfile import ZipFile

import numpy as np
from numpy.lib import format as npy

from toolwear_ml.data.formats.limits import require_within_limits
from toolwear_ml.data.formats.variable import Variable, variable_of


def read(path: Path) -> Iterator[Variable]:
    with ExitStack() as opened:
        streams: dict[str, IO[bytes]] = {"0": opened.enter_context(path.open("rb"))}
        if path.suffix.lower() == ".npz":
            archive = ZipFile(streams["0"])
            parts = [name for name in archive.namelist() if name.endswith(".npy")]
            require_within_limits(path, size=sum(part.file_size for part in archive.infolist()), columns=len(parts))
            # `savez` calls unnamed arrays arr_0, arr_1 and so on, and bare numbers go by position.
            streams = {part[:-4].removeprefix("arr_"): opened.enter_context(archive.open(part)) for part in parts}
        headers = {name: _header(stream) for name, stream in streams.items()}
        require_within_limits(
            path,
            size=sum(math.prod(shape) * dtype.itemsize for shape, dtype in headers.values()),
            rows=max((length for shape, _ in headers.values() for length in shape), default=0),
            cells=sum(math.prod(shape) * len(dtype.names or "1") for shape, dtype in headers.values()),
        )
        for name, stream in streams.items():
            if headers[name][1].hasobject:
                yield Variable((name if len(streams) > 1 else "pickled objects",), None)
            elif fields := (values := npy.read_array(stream, allow_pickle=False)).dtype.names:
                yield from (variable_of((name, field), values[field]) for field in fields)
            else:
                yield variable_of((name,), values)


def _header(stream: IO[bytes]) -> tuple[tuple[int, ...], np.dtype[Any]]:
    read_header = npy.read_array_header_1_0 if npy.read_magic(stream) == (1, 0) else npy.read_array_header_2_0
    shape, _, dtype = read_header(stream)
    stream.seek(0)
    return shape, dtype
