"""Compiles a loop with Numba when it is first called, and keeps the code for later processes."""

import zlib
from pathlib import Path
from typing import Any

from numba import njit

_SOURCES = zlib.crc32(b"".join(file.read_bytes() for file in sorted(Path(__file__).parent.glob("*.py"))))


def compiled(loop: Any) -> Any:
    """No flag here lets Numba assume that NaN is absent."""
    return _cached(loop, error_model="numpy", fastmath={"contract"})


def compiled_for_threads(loop: Any) -> Any:
    return _cached(loop, parallel=True)


def _cached(loop: Any, **options: Any) -> Any:
    # The name is that of its cache. Numba watches only a loop's own file, and not those of the loops that it calls.
    loop.__qualname__ += f"_{_SOURCES:08x}"
    try:
        return njit(cache=True, **options)(loop)
    except RuntimeError:  # It has no folder to write to.
        return njit(**options)(loop)
