"""Reads WAV through SciPy. Samples keep the values that are stored."""

import os
import struct
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO

import numpy as np
from scipy.io import wavfile

from toolwear_ml.data.formats.limits import require_within_limits
from toolwear_ml.data.formats.variable import Variable


def read(path: Path) -> Iterator[Variable]:
    with path.open("rb") as stream:
        rows, channels = _stated_shape(stream)
        require_within_limits(path, rows=rows, columns=channels)
        stream.seek(0)
        rate, samples = wavfile.read(stream)
    yield Variable(("sample_rate",), np.array(rate), is_attribute=True)
    for number, channel in enumerate(samples.reshape(-1, channels).T):
        yield Variable((str(number),), channel)


def _stated_shape(stream: BinaryIO) -> tuple[int, int]:
    """Return the rows and channels. SciPy reads a file that was cut short as far as it goes."""
    order = {b"RIFF": "<", b"RIFX": ">"}.get(stream.read(12)[:4])
    end, channels, row_bytes = os.fstat(stream.fileno()).st_size, 0, 0
    while order and stream.tell() + 8 <= end:
        kind, size = struct.unpack(f"{order}4sI", stream.read(8))
        if (following := stream.tell() + size) > end:
            raise ValueError("it is shorter than its header says")
        if kind == b"fmt ":
            channels, row_bytes = struct.unpack(f"{order}2xH8xH", stream.read(14))
        elif kind == b"data" and channels and row_bytes:
            return size // row_bytes, channels
        stream.seek(following + size % 2)
    raise ValueError("it lacks a RIFF header, or its samples")
