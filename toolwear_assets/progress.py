"""Progress lines, which go to the Dagster run's log and, under the command line, to the terminal."""

import logging
import time

from dagster import get_dagster_logger

_SECONDS_BETWEEN_LINES = 5


def logger() -> logging.Logger:
    return get_dagster_logger("toolwear")


class Progress:
    """Passes on a line only when there has been silence for a while."""

    def __init__(self) -> None:
        self._last = time.monotonic()

    def __call__(self, line: str) -> None:
        if time.monotonic() - self._last >= _SECONDS_BETWEEN_LINES:
            self._last = time.monotonic()
            logger().info("  %s", line)
