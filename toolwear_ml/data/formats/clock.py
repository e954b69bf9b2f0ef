"""Reads a cut's time column: what it counts in, the sample rate that it gives, and where it jumps."""

import re

import numpy as np
import polars as pl
from numpy.typing import NDArray

from toolwear_ml.data.spelling import is_time_name, snake_case, split_unit

_SECONDS_PER = {"ms": 1e-3, "msec": 1e-3, "us": 1e-6, "\u03bcs": 1e-6, "ns": 1e-9} | dict.fromkeys(
    ("s", "sec", "secs", "second", "seconds"), 1.0
)
_UNIX_SECONDS, _LONGEST_SECONDS = (1e9, 4e9), 1e7
_STAMP_WORD = re.compile(r"time|stamp|epoch|unix|utc|^ts$")
_INSTRUMENTS_TIME = re.compile(r"x_(axis|value)|(time|zeit)_\d+(_.*(sample_?rate|messrate).*)?|rel(ative)?_time")
_TIME_WORD = re.compile(r"time|zeit|(^|_)t(_|$)")
_TIME_OF_DAY = r"(?:^|[ T])(\d\d?):(\d\d):(\d\d(?:\.\d+)?) ?(?:[AP]M)?$"
_TIMESTAMP = r"^\d{4}-\d\d-\d\d[T ]\d\d:\d\d:\d\d"


def timestamps(cells: pl.Series) -> NDArray[np.float64] | None:
    """Return a column of ISO 8601 timestamps as seconds from its first, or None if it holds something else."""
    if cells.dtype != pl.String or not cells.head(9).str.contains(_TIMESTAMP).any():
        return None
    text = cells.str.replace(r"^(.{10}) ", "${1}T").str.replace(",", ".", literal=True)
    zoned = text.str.replace(r"T[\d:.]+$", "${0}Z")
    times = zoned.str.to_datetime("%Y-%m-%dT%H:%M:%S%.f%#z", time_unit="ns", strict=False).dt.epoch("ns")
    return None if times.null_count() * 2 > len(times) else (times - times.drop_nulls()[0]).to_numpy() / 1e9


def times_of_day(cells: pl.Series) -> NDArray[np.float64] | None:
    """Return the seconds from its first cell of a column that ends in a time of day, however its date is written."""
    if cells.dtype != pl.String:
        return None
    parts = cells.str.replace_all(",", ".").str.extract_groups(_TIME_OF_DAY).struct.unnest()
    seconds = parts.cast(pl.Float64, strict=False).to_numpy() @ [3600, 60, 1]
    if (known := ~np.isnan(seconds)).mean() < 0.5:
        return None
    seconds[known] = np.unwrap(seconds[known] - seconds[known][0], period=12 * 3600)
    return seconds


def is_time(name: str, unit: str, values: NDArray[np.float64], is_first: bool) -> bool:
    """Return whether a column is time by its name, is Unix time, or is the first and rises evenly in a unit of time."""
    if is_time_name(name) or _INSTRUMENTS_TIME.fullmatch(snake_case(split_unit(name)[0])):
        return _rises(values)
    if len(values) and _unix_unit(values[0]):
        return _rises(values) and bool(_STAMP_WORD.search(snake_case(name)) or _runs_as_unix_time(values, is_first))
    return is_first and snake_case(unit or split_unit(name)[1]) in _SECONDS_PER and is_clock(values)


def are_own_clocks(names: list[str], columns: list[NDArray[np.float64]]) -> bool:
    """Return whether the columns, of which one stands before each channel, are each that channel's time."""
    known = [column[~np.isnan(column)] for column in columns]
    if len(known) < 2 or not all(map(is_clock, known)):
        return False
    return all(_TIME_WORD.search(snake_case(name)) for name in names) or all(
        np.array_equal(column, known[0]) or (column[0] == known[0][0] and not any(names)) for column in known
    )


def usual_step(time: NDArray[np.float64]) -> float | None:
    """Return the mean step of a time that rises evenly for as long as it lasts, leaving out its jumps."""
    if not is_clock(known := time[~np.isnan(time)]):
        return None
    steps = np.diff(known)
    return float(steps[steps < 1.5 * np.median(steps)].mean())


def seconds_per_unit(time: NDArray[np.float64], name_and_unit: str) -> float | None:
    """Return the length of the unit that the column names, or else of the one in which it is Unix time."""
    if stated := _SECONDS_PER.get(snake_case(name_and_unit).split("_")[-1]):
        return stated
    return _unix_unit(time[0])


def _unix_unit(time: float) -> float | None:
    return next((unit for unit in (1, 1e-3, 1e-6, 1e-9) if _UNIX_SECONDS[0] < time * unit < _UNIX_SECONDS[1]), None)


def _runs_as_unix_time(values: NDArray[np.float64], is_first: bool) -> bool:
    """Whole seconds look like a counter of 32 bits, so they are time only in the first column."""
    first, last = values[0], values[~np.isnan(values)][-1]
    may_be_counter = last < 2**32 and first.is_integer() and last.is_integer() and not is_first
    return first < last < first * (1 + _LONGEST_SECONDS / _UNIX_SECONDS[0]) and not may_be_counter


def _rises(values: NDArray[np.float64]) -> bool:
    """Tell time from a temperature or torque called T."""
    known = values[np.isfinite(values)]
    return bool((known[1:] < known[:-1]).sum() <= len(known) // 100)


def is_clock(values: NDArray[np.floating], fewest: int = 8) -> bool:
    """Return whether the values rise in even steps."""
    if (
        len(values) < fewest
        or not values[0] < values[1]
        or not (values[1:] > values[:-1]).all()
        or np.abs(values).max() > 1e30
    ):
        return False
    steps = np.diff(values)
    return bool(np.mean(np.abs(steps / np.median(steps) - 1) < 0.4) > 0.98)


def first_jump(time: NDArray[np.float64]) -> int | None:
    """Return the first row at which time goes back or skips samples."""
    steps = np.diff(np.clip(time, -1e30, 1e30))
    usual = np.median(steps[np.isfinite(steps)]) if np.isfinite(steps).any() else 0
    jumps = (steps > 2.5 * usual) | (steps < 0)
    return int(jumps.argmax()) + 1 if usual > 0 and jumps.any() else None
