import os
from collections.abc import Callable, Generator, Iterable
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

from threadpoolctl import threadpool_limits

Item = TypeVar("Item")
Result = TypeVar("Result")

_MOST_THREADS = 8


def in_parallel(work: Callable[[Item], Result], items: Iterable[Item]) -> Generator[Result, None, None]:
    """Results in order, from a thread a core and a spare. Closing it drops the work that has not begun."""
    # BLAS threads of their own would only spin beside these.
    with threadpool_limits(1, "blas"), ThreadPoolExecutor(min((os.cpu_count() or 1) + 1, _MOST_THREADS)) as pool:
        yield from pool.map(work, items)
