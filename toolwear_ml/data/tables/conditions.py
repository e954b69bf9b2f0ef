"""Reads the cutting conditions, by cutter or by cut."""

import re
import unicodedata
from dataclasses import replace
from itertools import compress
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl

from toolwear_ml.data.formats.delimited import Table, read_table
from toolwear_ml.data.spelling import (
    CUT_KEYS,
    REMARK_NAME,
    is_missing,
    is_number,
    is_unit,
    listed,
    snake_case,
)
from toolwear_ml.data.tables.keys import CUTTER_KEYS, cutter_column, cutters_of_rows, refuse_long_rows, rows_by_key
from toolwear_ml.data.tables.timeline import Timelines, UnplacedError, moment_of, time_cells, time_columns
from toolwear_ml.data.times import DAY, resolved, time_in_cell
from toolwear_ml.errors import InputError
from toolwear_ml.records import Fault
from toolwear_ml.tools import Tools, cut_index

_LOWEST = {"spindle_rpm": 1, "minutes": 0}
_CATEGORY_NAME = re.compile(r"(\w+_)?(material|alloy|grade|machine|operator)|operation")
_WEAR_NAME = re.compile(r"(\w+_)?(wear|vb)(_\w+)?")
_WITH_UNIT = re.compile(r"(.*\d)\s*(\D+)")


def read_conditions(
    path: Path, cuts: pd.MultiIndex, timelines: Timelines | None = None
) -> tuple[pd.DataFrame, list[Fault]]:
    """Return a row for each of `cuts`.

    A row without a cut number fills in for its cutter's cuts from its time on, or for all of them if it has no time.
    """
    table, cutters, timelines = read_table(path, CUTTER_KEYS), list(cuts.unique("cutter")), timelines or Timelines()
    if (written := cutters_of_rows(table, timelines.names or cutters)) is None:
        raise InputError(f"{path} has no `cutter` column. Give it a header such as cutter,cut,spindle_rpm.")
    try:
        conditions = _conditions_of(table, written, cuts, timelines)
    except InputError:
        # A fault in another cutter's row is no reason to refuse these.
        own = pd.Index(written).isin(cutters)
        conditions = _conditions_of(table.rows_where(own), list(compress(written, own)), cuts, timelines)
    return conditions, list(table.faults)


def _conditions_of(table: Table, written: list[str], cuts: pd.MultiIndex, timelines: Timelines) -> pd.DataFrame:
    refuse_long_rows(table)
    cut_column = table.column_named(CUT_KEYS)
    values = _condition_columns(table, skip=(cutter_column(table), cut_column, *time_columns(table)))
    if values.columns.empty:
        return pd.DataFrame(index=cuts)
    numbers, wrong = timelines.cuts_of_rows(table, written, by_time=False)
    for message in wrong.values():
        raise InputError(message)
    starts = _first_cuts(table, written, numbers, timelines)
    # A row by time is a key of its own.
    numbers = [-1 - row if row in starts else cut for row, cut in enumerate(numbers)]
    keys = [(name, cut) if name else None for name, cut in zip(written, numbers, strict=True)]
    rows = rows_by_key(table, keys, values.to_numpy(object), "cutter" if cut_column is None else "cutter and cut")

    def pick(chosen: list[int]) -> pd.DataFrame:
        return values.reindex(chosen).set_axis(cuts)

    own = pick([rows.get(key, -1) for key in cuts])
    if starts:
        own = own.where(own.notna(), _from_then_on(values, written, starts, timelines).reindex(cuts))
    return own.where(own.notna(), pick([rows.get((cutter, None), -1) for cutter, _ in cuts]))


def _first_cuts(
    table: Table, names: list[str], numbers: list[int | None], timelines: Timelines
) -> dict[int, int | None]:
    """Return the first cut of each row that has a time of day and no number, or None if that is yet to come.

    The rows are in order of time. A time says nothing of cuts that have none.
    """
    cells = time_cells(table) if time_columns(table) else []
    written = list(map(time_in_cell, cells))
    starts = {}
    for row, moment in enumerate(resolved(written)):
        if cells[row] and numbers[row] is None and (timeline := timelines.of(names[row])).times:
            try:
                moment = moment_of(cells[row], written[row], moment)
                if moment.span < DAY:
                    starts[row] = moment.start.replace(tzinfo=None), timeline.first_cut_from(moment)
            except UnplacedError as error:
                raise InputError(f"{table.at(row)}: {error}") from None
    return {row: starts[row][1] for row in sorted(starts, key=lambda row: starts[row][0])}


def _from_then_on(
    values: pd.DataFrame, names: list[str], starts: dict[int, int | None], timelines: Timelines
) -> pd.DataFrame:
    begun = {row: (names[row], cut) for row, cut in starts.items() if cut is not None}
    given = values.loc[list(begun)].set_axis(cut_index(begun.values())).groupby(["cutter", "cut"]).last()
    in_order = cut_index((name, cut) for name in given.index.unique("cutter") for cut in timelines.of(name).times)
    return given.reindex(in_order).groupby("cutter").ffill()


def condition_faults(path: Path, conditions: pd.DataFrame, tools: Tools) -> list[Fault]:
    """Return a fault for each cutter that lacks a condition, or whose cutting time falls."""
    faults = []
    for cutter, own in conditions.groupby(level="cutter"):
        if (lacking := own.isna().droplevel("cutter")).any(axis=None):
            names, cuts = listed(lacking.columns[lacking.any()]), listed(lacking.index[lacking.any(axis=1)])
            faults.append(Fault("missing_conditions", f"{path} gives no {names} for cut {cuts}.", str(cutter)))
        minutes = own.get("minutes", pd.Series()).dropna()
        minutes = minutes.loc[sorted(minutes.index, key=lambda key: tools.key(*key))]
        if (falls := minutes.groupby([tools.at(*key).name for key in minutes.index]).diff() < 0).any():
            message = f"{path}: minutes falls here. It should be the cutter's cutting time so far."
            faults.append(Fault("falling_minutes", message, str(cutter), int(falls.idxmax()[1])))
    return faults


def _condition_columns(table: Table, skip: tuple[int | None, ...]) -> pd.DataFrame:
    columns: dict[str, pd.Series] = {}
    for at, written in enumerate(table.layout.names or ()):
        name = snake_case(written)
        if at in skip or REMARK_NAME.fullmatch(name) or all(map(is_missing, table.texts(at))):
            continue
        if name in columns:
            raise InputError(f"{table.path} has two columns named {name}. Rename or remove one.")
        if _WEAR_NAME.fullmatch(name):
            raise InputError(f"{table.path}: {written} is no cutting condition. Move it to a cutter's wear.csv.")
        columns[name] = _condition(_without_units(table, at), at, name)
    return pd.DataFrame(columns)


def _without_units(table: Table, column: int) -> Table:
    """`1.5 mm` is a number, not a category. A column that mixes units is refused."""
    parts = [_WITH_UNIT.fullmatch(text) for text in table.texts(column)]
    parts = [part if part and is_number(part[1]) and is_unit(part[2]) else None for part in parts]
    units = sorted({part[2] for part in parts if part})
    if not units or _CATEGORY_NAME.fullmatch(snake_case(table.label(column))):
        return table
    if len(units) > 1 or (snake_case(table.label(column)) == "minutes" and units != ["min"]):
        raise InputError(f"{table.path}: {table.label(column)} is given in {listed(units)}. Write numbers in one unit.")
    plain = [part[1] if part else text for part, text in zip(parts, table.texts(column), strict=True)]
    return replace(table, cells=table.cells.with_columns(pl.Series(str(column), plain)))


def _condition(table: Table, column: int, name: str) -> pd.Series:
    texts = [" ".join(unicodedata.normalize("NFC", text).split()) for text in table.texts(column)]
    # A spreadsheet's error, such as #DIV/0!, is no sign of a category.
    mostly_numbers = 2 * sum(map(is_number, texts)) > sum(not is_missing(text) and text[0] != "#" for text in texts)
    if name in _LOWEST or (mostly_numbers and not _CATEGORY_NAME.fullmatch(name)):
        numbers = table.strict_numbers(column)
        if (too_low := numbers < _LOWEST.get(name, -np.inf)).any():
            row = int(too_low.argmax())
            raise InputError(f"{table.at(row)}: {name} cannot be {texts[row]}. Correct or empty the cell.")
        return pd.Series(numbers)
    first: dict[str, str] = {}
    # "none" is a kind of coolant, not a blank.
    known = [text.lower() == "none" or not is_missing(text) for text in texts]
    spelt = [first.setdefault(snake_case(text), text) for text in texts]
    return pd.Series(spelt, dtype=object).where(known)
