"""The same work on many cuts or folds, on every core."""

import math
import multiprocessing
from collections.abc import Callable, Generator, Iterable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from itertools import chain
from typing import TypeVar

import loky
from threadpoolctl import threadpool_limits

Item = TypeVar("Item")
Result = TypeVar("Result")

_MOST_WORKERS = 8
_ITEMS_WORTH_PROCESSES, _ITEMS_A_MESSAGE, _IDLE_SECONDS = 300, 25, 10
_PIECES_WORTH_PROCESSES = 10
# One thread each, and nothing imported from the working directory.
_ENVIRONMENT = dict.fromkeys(
    ("PYTHONSAFEPATH", "POLARS_MAX_THREADS", "OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1"
)


def in_parallel(
    work: Callable[[Item], Result], items: Iterable[Item], *, portable: bool = False
) -> Generator[Result, None, None]:
    """Yield the results in order. Closing it drops the work that has not begun.

    A small cut's work is mostly Python, which threads cannot share. So many items go to processes, if the work is
    `portable`: it is cheap to pickle, as its items and results are, and changes nothing in this process.
    """
    items, workers = list(items), _workers()
    if portable and _may_start_processes() and len(items) >= _ITEMS_WORTH_PROCESSES:
        yield from _in_processes(work, items, min(_ITEMS_A_MESSAGE, math.ceil(len(items) / workers / 32)))
        return
    # BLAS threads of their own would only spin beside these.
    with threadpool_limits(1, "blas"), ThreadPoolExecutor(min(workers + 1, _MOST_WORKERS)) as threads:
        yield from threads.map(work, items)


def piece_by_piece(
    work: Callable[[Item], Result], pieces: list[Item], *, portable: bool = True
) -> Generator[Result, None, None]:
    """Yield the results in order, of pieces that each take about a second. A few are not worth starting processes."""
    if portable and _may_start_processes() and len(pieces) >= _PIECES_WORTH_PROCESSES:
        yield from _in_processes(work, pieces, 1)
        return
    # As in the processes, so that the results are the same.
    with threadpool_limits(1, "blas"):
        yield from map(work, pieces)


def _workers() -> int:
    return min(loky.cpu_count(), _MOST_WORKERS)


def _may_start_processes() -> bool:
    return _workers() > 1 and not multiprocessing.current_process().daemon


def _in_processes(work: Callable[[Item], Result], items: list[Item], size: int) -> Generator[Result, None, None]:
    processes = loky.get_reusable_executor(_workers(), timeout=_IDLE_SECONDS, env=_ENVIRONMENT)
    batches = [items[first : first + size] for first in range(0, len(items), size)]
    futures = [processes.submit(partial(_each, work), batch) for batch in batches]
    try:
        yield from chain.from_iterable(future.result() for future in futures)
    finally:
        loky.wait([future for future in futures if not future.cancel()])


def _each(work: Callable[[Item], Result], items: list[Item]) -> list[Result]:
    return list(map(work, items))
