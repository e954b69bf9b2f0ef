"""Ending a process whose work has lost its meaning, whatever it is in the middle of."""

import os
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager

_SECONDS_BETWEEN = 3


@contextmanager
def ending_process_if(condition: Callable[[], bool], reason: str) -> Iterator[None]:
    """Nothing is tidied up, which is safe: every result appears whole or not at all."""
    done = threading.Event()

    def watch() -> None:
        while not done.wait(_SECONDS_BETWEEN):
            if condition() and not done.is_set():
                print(f"error: {reason} Stopping; nothing half-written was kept.", file=sys.stderr, flush=True)
                os._exit(2)

    watcher = threading.Thread(target=watch, daemon=True)
    watcher.start()
    try:
        yield
    finally:
        done.set()
        watcher.join()
