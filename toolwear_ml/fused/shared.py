"""The compiled loops, divided among torch's threads. The results are the same for any number of them.

A thread that takes the items whose product it has just computed finds them in its own cache.
"""

import sys
from collections.abc import Callable
from functools import cache
from importlib import import_module
from typing import Any

import numba
import numpy as np
import torch
from numba import prange

from toolwear_ml.fused import loops
from toolwear_ml.fused.compiling import compiled, compiled_for_threads

_FEWEST_VALUES = 2**15


@cache
def _shares_torchs_threads() -> bool:
    """On Linux both use GNU OpenMP. Threads of another library would compete with torch's, which spin as they wait."""
    if sys.platform != "linux" or numba.config.THREADING_LAYER not in ("default", "omp"):  # type: ignore[attr-defined]
        return False
    try:
        import_module("numba.np.ufunc.omppool")
    except ImportError:
        return False
    threads, numba.config.THREADING_LAYER = torch.get_num_threads(), "omp"  # type: ignore[attr-defined]
    numba.get_num_threads()
    # Starting Numba's threads sets OpenMP's count, which is torch's too.
    torch.set_num_threads(threads)
    return numba.threading_layer() == "omp"


def dividing(whole: Any) -> Callable[[Any], Callable[..., None]]:
    """Decorate the form of the loop `whole` that is first given a number of parts, and choose between the two."""

    def either(in_parts: Any) -> Callable[..., None]:
        divided = compiled_for_threads(in_parts)

        def run(*arguments: Any) -> None:
            threads = torch.get_num_threads()
            if threads == 1 or arguments[0].size < _FEWEST_VALUES or not _shares_torchs_threads():
                return whole(*arguments)
            threads = min(threads, numba.config.NUMBA_NUM_THREADS)  # type: ignore[attr-defined]
            if threads != numba.config.NUMBA_NUM_THREADS:  # type: ignore[attr-defined]
                numba.set_num_threads(threads)
            return divided(threads, *arguments)

        return run

    return either


@compiled
def share_of(values: Any, part: Any, parts: Any) -> Any:
    return values[len(values) * np.int64(part) // parts : len(values) * (np.int64(part) + 1) // parts]


@dividing(loops.unfold)
def unfold(parts: int, signals: Any, stride: int, direction: int, slope: Any, patches: Any) -> None:
    for part in prange(parts):
        loops.unfold(share_of(signals, part, parts), stride, direction, slope, share_of(patches, part, parts))


@dividing(loops.fold)
def fold(parts: int, patches: Any, stride: int, direction: int, bias: Any, signs: Any, slope: Any, sums: Any) -> None:
    for part in prange(parts):
        own, own_signs = share_of(patches, part, parts), share_of(signs, part, parts)
        loops.fold(own, stride, direction, bias, own_signs, slope, share_of(sums, part, parts))


@dividing(loops.pool)
def pool(parts: int, signals: Any, pooled: Any) -> None:
    for part in prange(parts):
        loops.pool(share_of(signals, part, parts), share_of(pooled, part, parts))


@dividing(loops.unpool)
def unpool(parts: int, pooled: Any, signals: Any, gradient: Any) -> None:
    for part in prange(parts):
        loops.unpool(share_of(pooled, part, parts), share_of(signals, part, parts), share_of(gradient, part, parts))


@dividing(loops.adam)
def adam(parts: int, gradient: Any, mean: Any, square: Any, weights: Any, copy: Any, numbers: Any) -> None:
    for part in prange(parts):
        means, squares, own = share_of(mean, part, parts), share_of(square, part, parts), share_of(weights, part, parts)
        loops.adam(share_of(gradient, part, parts), means, squares, own, share_of(copy, part, parts), numbers)
