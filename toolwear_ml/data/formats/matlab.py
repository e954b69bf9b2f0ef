"""Reads MATLAB's v5 to v7 files through SciPy, and hands v7.3 to the HDF5 reader."""

import os
import struct
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
from scipy.io import matlab

from toolwear_ml.data.formats.limits import require_within_limits
from toolwear_ml.data.formats.variable import Place, Variable, variable_of
from toolwear_ml.errors import InputError

_HEADER_BYTES = 128
_COMPRESSED = 15
# SciPy loses the name of a `datetime`, a `string` or a table.
_UNNAMED = {"None": "a MATLAB object"}


def read(path: Path) -> Iterator[Variable]:
    with path.open("rb") as stream:
        version = matlab.matfile_version(stream)[0]
        if version == 2:
            from toolwear_ml.data.formats import hdf5

            yield from hdf5.read(path)
            return
        if version == 0:
            raise InputError(f"{path} is no MATLAB file of v5 or later. Save it again with -v7.")
        require_within_limits(path, size=sum(_unpacked_sizes(stream)))
        content = matlab.loadmat(stream)
    for name, value in content.items():
        if not name.startswith("__"):
            yield from _flattened((_UNNAMED.get(name, name),), value)


def _unpacked_sizes(stream: BinaryIO) -> Iterator[int]:
    """From each variable's tag, which unlike its shape also counts what is inside a struct."""
    end = os.fstat(stream.fileno()).st_size
    stream.seek(0)
    tag = struct.Struct("<II" if stream.read(_HEADER_BYTES).endswith(b"IM") else ">II")
    while stream.tell() < end:
        kind, size = tag.unpack(stream.read(tag.size))
        if (following := stream.tell() + size) > end:
            raise ValueError("it stops inside a variable")
        if kind == _COMPRESSED:
            size = tag.unpack(zlib.decompressobj().decompress(stream.read(min(size, 4096)), tag.size))[1]
        yield size
        stream.seek(following)


def _flattened(place: Place, value: Any) -> Iterator[Variable]:
    # Tables, function handles and other objects come as subclasses of an array.
    if type(value) is not np.ndarray:
        yield Variable(place, None)
    elif value.dtype.names:
        for number, record in enumerate(value.flat, 1):
            own = place if value.size == 1 else (*place, str(number))
            for field in value.dtype.names:
                yield from _flattened((*own, field), record[field])
    elif value.dtype == object:
        all_text = all(isinstance(cell, np.ndarray) and cell.dtype.kind == "U" for cell in value.flat)
        yield variable_of(place, ["".join(cell.flat) for cell in value.flat] if all_text else None)
    else:
        yield variable_of(place, value)
