"""Arrays that move to disk when they outgrow memory, and the pieces in which they are worked on."""

import math
import os
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import cache
from itertools import chain
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

MEMORY_SHARE = 0.25
# A fold holds several arrays at once: its real items, a half of them, and their balanced set.
_ARRAYS_AT_ONCE = 4
# The same on every machine, so that no result depends on where the items lay.
_PIECE_BYTES = 2**27


@cache
def memory() -> int:
    """Bytes: the machine's, or the container's if that is less."""
    limits = [os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES") if hasattr(os, "sysconf") else 2**33]
    for file in ("memory.max", "memory/memory.limit_in_bytes"):
        with suppress(OSError, ValueError):
            limits.append(int(Path("/sys/fs/cgroup", file).read_bytes()))
    return min(limits)


def memory_budget() -> float:
    return MEMORY_SHARE * memory()


def joined(parts: Iterable[NDArray[np.float32]], scratch: Path | None) -> NDArray[np.float32]:
    """`np.concatenate`, but past the budget it maps a nameless file in `scratch`, which goes when the array does."""
    waiting, held, size = iter(parts), [], 0
    for part in waiting:
        held.append(part)
        size += part.nbytes
        if scratch and size > memory_budget() / _ARRAYS_AT_ONCE:
            scratch.mkdir(parents=True, exist_ok=True)
            with tempfile.TemporaryFile(dir=scratch) as file:
                file.writelines(np.ascontiguousarray(each, np.float32).data for each in chain(held, waiting))
                file.flush()
                return np.memmap(file, np.float32, "r+").reshape(-1, *part.shape[1:])
    return held[0] if len(held) == 1 else np.concatenate(held)


def piece_length(values: NDArray) -> int:
    """How many items are worked on at once."""
    return max(_PIECE_BYTES // (values.itemsize * math.prod(values.shape[1:])), 1)


def pieces(values: NDArray, chosen: NDArray | None = None) -> Iterator[NDArray]:
    """Copies of the items, or of those that a mask or indices choose. There is always a first, if empty."""
    indices, most = np.arange(len(values))[slice(None) if chosen is None else chosen], piece_length(values)
    return (values[indices[start : start + most]] for start in range(0, max(len(indices), 1), most))


def thinned(values: NDArray, chosen: NDArray | None = None) -> NDArray:
    """To take statistics from: all the chosen items, or one piece of them, evenly spread."""
    indices = np.arange(len(values))[slice(None) if chosen is None else chosen]
    return values[indices[:: max(math.ceil(len(indices) / piece_length(values)), 1)]]
