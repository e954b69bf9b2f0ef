"""Tells a cut file's sensor channels from its time, index and text columns."""

import math
import re
from dataclasses import dataclass, replace
from functools import lru_cache
from pathlib import Path

import numpy as np
import polars as pl
from numpy.typing import NDArray

from toolwear_ml.data.formats import clock
from toolwear_ml.data.formats.binary_table import table_of
from toolwear_ml.data.formats.delimited import Table, read_table
from toolwear_ml.data.formats.foreign import LABVIEW_MARK
from toolwear_ml.data.formats.isolated import CUT_FORMATS, LABVIEW, file_version, read_variables
from toolwear_ml.data.formats.plausibility import refuse_numbers_as_text, refuse_second_header, require_samples
from toolwear_ml.data.formats.text import read_utf8
from toolwear_ml.data.spelling import (
    CUT_KEYS,
    MISSING,
    REMARK_NAME,
    is_number,
    is_time_name,
    listed,
    name_key,
    snake_case,
    split_unit,
)
from toolwear_ml.errors import InputError
from toolwear_ml.records import Fault

_INDEX_NAME = re.compile(
    r"unnamed_\d+|index(_level_\d+)?|axis1|idx|id|sequence|row|no|nr|sample(_?(no|nr|number|index|id))?"
    # The rest of a time of day that is written in whole seconds.
    r"|(milli|micro)sec(ond)?s?|millis"
)
_STATED_RATE = re.compile(r"sampl\w* ?(?:rate|frequency)\W*(k?hz)?\W*(\d+(?:[.,]\d+)?) ?(k?hz)?\W*$", re.I)
_HEAD_ROWS = 200


@dataclass(frozen=True)
class SignalFile:
    """A cut's channels. With `starts_with_clock`, the first has no telling name but rises evenly as time does."""

    path: Path
    names: tuple[str, ...] | None
    columns: list[NDArray[np.floating]]
    starts_with_clock: bool
    sample_rate_hz: float | None
    faults: tuple[Fault, ...]
    units: tuple[str, ...] = ()
    places: tuple[int, ...] = ()


def read_signal_file(path: Path, *, head_only: bool = False) -> SignalFile:
    """Return the channels of a cut file in any supported format, or only their first rows."""
    if not head_only:
        return signals_of(read_any_table(path))
    return signals_of(read_table(path, head_only=True)) if is_text(path) else _binary_head(path, file_version(path))


def is_text(path: Path) -> bool:
    """Return whether the file is read as delimited text."""
    is_other = path.suffix.lower() in CUT_FORMATS or read_utf8(path, head_only=True).startswith(LABVIEW_MARK.encode())
    return not is_other


def read_any_table(path: Path) -> Table:
    """Return the whole table of a file of signals in any supported format."""
    if is_text(path):
        return read_table(path)
    suffix = path.suffix.lower()
    return table_of(path, read_variables(path, suffix if suffix in CUT_FORMATS else LABVIEW))


@lru_cache(maxsize=1024)
def _binary_head(path: Path, version: tuple[int, ...]) -> SignalFile:
    """Return the first rows. They cost a whole read, and a watched folder is opened again and again."""
    file = read_signal_file(path)
    return replace(file, columns=[column[:_HEAD_ROWS].copy() for column in file.columns])


def signals_of(table: Table) -> SignalFile:
    """Return the table's sensor channels, with the sample rate that it states."""
    require_samples(table)
    path, layout, faults = table.path, table.layout, list(table.faults)
    own_clocks = _own_clocks(table)
    clocks: dict[int, tuple[NDArray[np.float64], float | None]] = {}
    columns: dict[int, tuple[NDArray[np.floating], NDArray[np.bool_]]] = {}
    for at in range(layout.width):
        values, unreadable = table.numbers(at)
        name, unit = layout.names[at] if layout.names else "", layout.units[at]
        has_numbers = not np.isnan(values).all()
        if not has_numbers and (stamps := _written_times(table, at)) is not None:
            clocks[at] = stamps, 1.0
        elif at in own_clocks or clock.is_time(name, unit, values, is_first=not at):
            clocks[at] = values, clock.seconds_per_unit(values, f"{name} {unit}")
        elif layout.names and _is_bookkeeping(name, values):
            continue
        elif not has_numbers and unreadable.sum() > min(3, len(values) / 2):
            refuse_numbers_as_text(table, at)
            if at > 0 or name:
                example = table.cells.item(int(unreadable.argmax()), at)[:40]
                message = f"{path}: column {table.label(at)} is text, not a signal. It holds {example!r}."
                faults.append(Fault("unused_columns", message))
        elif layout.names or at < layout.width - 1 or has_numbers or layout.first_row[at:] != ("",):
            # Only the first column may yet prove a clock, and need its precision.
            with np.errstate(over="ignore"):
                columns[at] = values.astype(np.float32) if at else values, unreadable
    if not columns:
        raise InputError(f"{path} has no column of sensor values. Export it again with its channels.")
    signals, row_faults = _without_broken_rows(table, columns)
    rate = _rate_of_clocks(table, clocks, own_clocks)
    faults += [fault for time, _ in clocks.values() for fault in _jumps_in_time(table, time)][:1]
    return SignalFile(
        path=path,
        names=_channel_names(table, list(columns)),
        columns=signals,
        starts_with_clock=len(signals) > 1 and 0 in columns and clock.is_clock(signals[0]),
        sample_rate_hz=table.sample_rate_hz or _stated_rate(table) or rate,
        faults=(*faults, *row_faults),
        units=tuple(layout.units[at] or split_unit(table.label(at))[1] for at in columns),
        places=tuple(columns),
    )


def _is_bookkeeping(name: str, values: NDArray[np.float64]) -> bool:
    if not name:
        return bool(np.isnan(values).all()) or clock.is_clock(values, fewest=2)
    if REMARK_NAME.fullmatch(snake_case(name)) and np.isnan(values).all():
        return True
    return _INDEX_NAME.fullmatch(snake_case(name)) is not None or name_key(name) in CUT_KEYS


def _written_times(table: Table, at: int) -> NDArray[np.float64] | None:
    cells = table.cells.to_series(at)
    if (stamps := clock.timestamps(cells)) is None and (not at or is_time_name(table.label(at))):
        return clock.times_of_day(cells)
    return stamps


def _own_clocks(table: Table) -> range:
    """Return the time columns of a table that has one before each channel, and otherwise none."""
    every_other = range(0, table.layout.width - 1, 2)
    if len(every_other) < 2 or not clock.is_clock(table.numbers(0)[0][:8]):
        return range(0)
    names = [f"{table.layout.names[at]} {table.layout.units[at]}" if table.layout.names else "" for at in every_other]
    are_clocks = clock.are_own_clocks(names, [table.numbers(at)[0] for at in every_other])
    return every_other if are_clocks and not clock.is_clock(table.numbers(1)[0]) else range(0)


def _rate_of_clocks(
    table: Table, clocks: dict[int, tuple[NDArray[np.float64], float | None]], own_clocks: range
) -> float | None:
    """Return the rate of the first even clock whose unit is known. Clocks that disagree are refused."""
    steps = {at: step * (unit or 1) for at, (time, unit) in clocks.items() if (step := clock.usual_step(time))}
    in_seconds = [at for at in steps if clocks[at][1]]
    for alike in (in_seconds, [at for at in steps if at in own_clocks and at not in in_seconds]):
        if other := [at for at in alike if not math.isclose(steps[at], steps[alike[0]], rel_tol=0.05)]:
            raise InputError(
                f"{table.path} has time columns at several sample rates: column {alike[0] + 1} steps by "
                f"{steps[alike[0]]:.4g} and column {other[0] + 1} by {steps[other[0]]:.4g}. "
                "Export its channels at one rate."
            )
    return float(f"{1 / steps[in_seconds[0]]:.4g}") if in_seconds else None


def _channel_names(table: Table, columns: list[int]) -> tuple[str, ...] | None:
    if table.layout.names is None or table.by_position:
        return None
    written = [" ".join(table.layout.names[at].split()) for at in columns]
    for names in ([split_unit(name)[0] for name in written], written):
        if all(names) and len(set(map(name_key, names))) == len(names):
            return tuple(names)
    raise InputError(
        f"{table.path} has unnamed or repeated columns ({listed(map(repr, written))}). "
        "Give each channel a name of its own."
    )


def _without_broken_rows(
    table: Table, columns: dict[int, tuple[NDArray[np.floating], NDArray[np.bool_]]]
) -> tuple[list[NDArray[np.floating]], list[Fault]]:
    """Broken lines at the end are left out. A few others become missing samples, so that time runs on."""
    signals = [values for values, _ in columns.values()]
    faults = [
        Fault("skipped_lines", f"{table.path}, line {line} has only {len(cells)} cells and is left out.")
        for line, cells in table.layout.title[-1:]
        if table.layout.names is None and 1 < len(cells) < table.layout.width and all(map(is_number, cells))
    ]
    short = [line for line, cells in table.ragged.items() if not max(columns) < cells < table.layout.width]
    ragged = np.zeros(len(table.lines), bool)
    ragged[np.searchsorted(table.lines, short)] = True
    labelled = _labelled_rows(table) if 0 not in columns else np.zeros_like(ragged)
    broken = np.logical_or.reduce([ragged, labelled, *(unreadable for _, unreadable in columns.values())])
    if not broken.any():
        return signals, faults

    def cause(row: int) -> str:
        if ragged[row]:
            cells = table.ragged[table.lines[row]]
            return f"{table.at(row)} has {cells} cells where other rows have {table.layout.width}."
        if labelled[row]:
            return f"{table.at(row)} starts with {table.cells.item(row, 0)[:40]!r}, so it is no sample."
        return table.not_a_number(row, next(at for at, (_, unreadable) in columns.items() if unreadable[row]))

    end = len(broken) - int(broken[::-1].argmin()) if not broken.all() else 0
    refuse_second_header(table, broken[:end])
    if broken.sum() > max(3, len(broken) // 100) or not end:
        raise InputError(f"{cause(int(broken.argmax()))} {broken.sum():,} rows are broken: export the cut again.")
    if end < len(broken):
        faults.append(Fault("truncated", f"{cause(end)} The recording is read up to the line before."))
    if inside := int(broken[:end].sum()):
        message = f"{cause(int(broken.argmax()))} Such values count as missing, in {inside} of its rows."
        faults.append(Fault("broken_rows", message))
    return [np.where(ragged | labelled, np.nan, values)[:end] if inside else values[:end] for values in signals], faults


def _labelled_rows(table: Table) -> NDArray[np.bool_]:
    """Return the few rows that have a word, such as `Total`, in place of their time or index."""
    if (cells := table.cells.to_series(0)).dtype == pl.String:
        has_digits = cells.str.contains(r"\d")
        if has_digits.sum() > 0.9 * len(cells):
            return (~has_digits & ~cells.str.to_lowercase().is_in(MISSING)).to_numpy()
    return np.zeros(len(cells), bool)


def _jumps_in_time(table: Table, time: NDArray[np.float64]) -> list[Fault]:
    if (row := clock.first_jump(time)) is None:
        return []
    return [Fault("uneven_time", f"{table.at(row)}: time jumps, but the samples are taken as evenly spaced.")]


def _stated_rate(table: Table) -> float | None:
    for _, cells in table.layout.title:
        found = _STATED_RATE.search(" ".join(cells))
        if found and (unit := found[1] or found[3]) and not re.fullmatch(r"\d+[.,]000", found[2]):
            return float(found[2].replace(",", ".")) * (1000 if unit.lower() == "khz" else 1) or None
    return None
