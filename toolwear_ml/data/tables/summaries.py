"""Reads a summary.csv: the per-cut statistics that an edge device logs instead of waveforms."""

import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from datetime import datetime
from pathlib import Path

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from toolwear_ml.data.formats.delimited import Table, read_table
from toolwear_ml.data.spelling import CUT_KEYS, is_number, listed, name_key, snake_case, split_unit
from toolwear_ml.data.tables.keys import readable_cut_numbers, refuse_long_rows, rows_by_key
from toolwear_ml.data.tables.timeline import ROW_KEYS, UnplacedError, has_row_key, moment_of, time_cells, time_columns
from toolwear_ml.data.times import DAY, resolved, time_in_cell
from toolwear_ml.errors import InputError
from toolwear_ml.records import Fault

UNREADABLE_STATISTIC = "unreadable_statistic"
# A totals row or a footer is passed over. Many such rows mean that the cuts no longer get through.
_MOST_STRAY_ROWS = 3
_STATISTIC = r"mean[\W_]?abs|max|min|peak|range|mean|median|std|var|rms|skew|kurtosis|crest|band[\W_]?\d+"
_KNOWN_COLUMN = re.compile(rf"(.+?)[\W_]+({_STATISTIC})", re.IGNORECASE)
_ANY_COLUMN = re.compile(r"(.+)[_ ]([^\W\d_][^\W_]*)")


def summary_channels(path: Path) -> tuple[str, ...]:
    """Return the channels that the column names speak of."""
    table, cut_column = _open(path, head_only=True)
    keys = (cut_column, *time_columns(table))
    names = [split_unit(table.label(at))[0] for at in range(table.layout.width) if at not in keys]
    for pattern in (_KNOWN_COLUMN, _ANY_COLUMN):
        if channels := {name_key(found[1]): found[1] for found in map(pattern.fullmatch, names) if found}:
            return tuple(channels.values())
    raise InputError(f"{path} has no statistics. Name its columns <channel>_<statistic>, such as Fx_rms.")


def counted_times(path: Path) -> dict[int, datetime]:
    """Return when each cut began, counted from 1, if the summary has times in place of cut numbers."""
    with suppress(InputError):  # Whoever reads the table for its own sake says why.
        if _open(path, head_only=True)[1] is None:
            return dict(enumerate(sorted(set(filter(None, _starts(_open(path)[0])[0]))), 1))
    return {}


def read_summary_file(
    path: Path, channels: Sequence[str], times: Mapping[int, datetime] | None = None
) -> tuple[pd.DataFrame, list[Fault]]:
    """Return a row for each cut, with `<channel>_<statistic>` columns. It is all NaN for a cut that is set aside.

    `times` gives the numbers, where the rows have none. A row that has been added since is left for the next reading.
    """
    table, cut_column = _open(path)
    refuse_long_rows(table)
    columns, faults = _statistic_columns(table, cut_column, channels)
    if cut_column is None:
        (starts, wrong), numbers = _starts(table), {time: cut for cut, time in (times or {}).items()}
        cuts = [numbers.get(start) if start else None for start in starts]
        skipped = {row for row, cut in enumerate(cuts) if cut is None}
    else:
        cuts, wrong = readable_cut_numbers(table, cut_column)
        skipped = set(wrong)
    if len(wrong) > _MOST_STRAY_ROWS or (wrong and cut_column is None and len(wrong) == len(cuts)):
        raise InputError(next(iter(wrong.values())))
    if skipped:
        faults += [Fault("skipped_lines", message) for message in wrong.values()]
        table = table.rows_where(~np.isin(np.arange(len(cuts)), list(skipped)))
        cuts = [cut for row, cut in enumerate(cuts) if row not in skipped]
    values = np.column_stack([_statistic(table, at, cuts, faults) for at in columns.values()])
    for row in map(int, np.flatnonzero(np.isin(table.lines, list(table.ragged)))):
        values[row] = np.nan
        message = f"{table.at(row)} stops short of its last columns, so the row is set aside. Export it again."
        faults.append(Fault("truncated", message, cut=cuts[row]))
    rows = rows_by_key(table, cuts, values, "time" if cut_column is None else "cut number")
    blank = {cut: row for row, cut in enumerate(cuts) if cut is not None and cut not in rows}
    faults += [
        Fault("unreadable", f"{table.at(row)} holds no statistics, so the cut is set aside.", cut=cut)
        for cut, row in blank.items()
        if table.lines[row] not in table.ragged
    ]
    rows |= blank
    index = pd.Index(list(rows), name="cut", dtype="int64")
    frame = pd.DataFrame(values[list(rows.values())], index=index, columns=list(columns))
    return frame.sort_index(), [*table.faults, *faults]


def _starts(table: Table) -> tuple[list[datetime | None], dict[int, str]]:
    """Return each row's time or None, and what is wrong in each row that has none."""
    cells = time_cells(table)
    written = list(map(time_in_cell, cells))
    starts, wrong = list[datetime | None]([None] * len(cells)), dict[int, str]()
    for row, moment in enumerate(resolved(written)):
        try:
            # A logger may be in the middle of the row's time.
            if table.ragged.get(table.lines[row]) == 1:
                raise UnplacedError("the row stops short of its statistics. Export it again.")
            if (moment := moment_of(cells[row], written[row], moment)).span == DAY:
                raise UnplacedError(f"{cells[row]} has no time of day. Add it, or give the table a `cut` column.")
            starts[row] = moment.start
        except UnplacedError as error:
            wrong |= {row: f"{table.at(row)}: {error}"} if any(table.cells.row(row)) else {}
    if len({start.tzinfo is None for start in starts if start}) > 1:
        raise InputError(f"{table.path}: only some of its times state a time zone. Write them all in one way.")
    return starts, wrong


def _statistic(table: Table, column: int, cuts: list[int | None], faults: list[Fault]) -> NDArray[np.float64]:
    """A cell such as #DIV/0! is reported and counts as empty. A number with two readings is refused."""
    values, unreadable = table.numbers(column)
    for row in np.flatnonzero(unreadable | np.isinf(values)).tolist():
        if unreadable[row] and is_number(table.cells.item(row, column)):
            raise InputError(table.not_a_number(row, column))
        faults.append(Fault(UNREADABLE_STATISTIC, table.not_a_number(row, column), cut=cuts[row]))
    return np.where(np.isinf(values), np.nan, values)


def check_summary_channels(path: Path, channels: Sequence[str]) -> None:
    """Refuse a summary that lacks one of the channels."""
    _statistic_columns(*_open(path, head_only=True), channels)


def _open(path: Path, head_only: bool = False) -> tuple[Table, int | None]:
    table = read_table(path, CUT_KEYS, head_only=head_only)
    if table.column_named(CUT_KEYS) is None:
        table = read_table(path, ROW_KEYS, head_only=head_only)
    if not has_row_key(table):
        raise InputError(f"{path} has no `cut` column, nor a `time`. Give it a header such as cut,Fx_mean,Fx_rms.")
    return table, table.column_named(CUT_KEYS)


def _statistic_columns(
    table: Table, cut_column: int | None, channels: Sequence[str]
) -> tuple[dict[str, int], list[Fault]]:
    spelling = {name_key(channel): channel for channel in channels}
    columns: dict[str, int] = {}
    seen, unused, keys = set(), [], (cut_column, *time_columns(table))
    for at, written in enumerate(table.layout.names or ()):
        words = snake_case(split_unit(written)[0]).split("_")
        length = next((n for n in range(len(words) - 1, 0, -1) if "".join(words[:n]) in spelling), None)
        if at in keys or not written:
            continue
        if length is None:
            unused.append(written)
            continue
        channel = spelling["".join(words[:length])]
        seen.add(channel)
        if columns.setdefault(name := "_".join([channel, *words[length:]]), at) != at:
            raise InputError(f"{table.path} has two columns for {name}. Remove or rename one.")
    if missing := [channel for channel in channels if channel not in seen]:
        raise InputError(
            f"{table.path} has no statistics of {listed(missing)}, among the channels {listed(channels)}. "
            "Name its columns <channel>_<statistic>, or correct `channels` in toolwear.toml."
        )
    message = f"{table.path}: {listed(unused)} is not read, being no statistic of {listed(channels)}."
    return columns, [Fault("unused_columns", message)] if unused else []
