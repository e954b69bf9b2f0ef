"""Reads the cutting conditions, by cutter or by cut."""

import re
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
from toolwear_ml.data.tables.keys import CUTTER_KEYS, cut_numbers, cutters_meant, refuse_long_rows, rows_by_key
from toolwear_ml.errors import InputError
from toolwear_ml.records import Fault
from toolwear_ml.tools import Tools

_LOWEST = {"spindle_rpm": 1, "minutes": 0}
_CATEGORY_NAME = re.compile(r"(\w+_)?(material|alloy|grade|machine|operator)|operation")
_WEAR_NAME = re.compile(r"(\w+_)?(wear|vb)(_\w+)?")
_WITH_UNIT = re.compile(r"(.*\d)\s*(\D+)")


def read_conditions(path: Path, cuts: pd.MultiIndex) -> tuple[pd.DataFrame, list[Fault]]:
    """Return a row for each of `cuts`. A row without a cut number fills in for all of its cutter's cuts."""
    table = read_table(path, CUTTER_KEYS)
    if (cutter_column := table.column_named(CUTTER_KEYS)) is None:
        raise InputError(f"{path} has no `cutter` column. Give it a header such as cutter,cut,spindle_rpm.")
    cutters = list(cuts.unique("cutter"))
    written = cutters_meant(table.texts(cutter_column), cutters)
    try:
        conditions = _conditions_of(table, written, cuts)
    except InputError:
        # A fault in another cutter's row is no reason to refuse these.
        own = pd.Index(written).isin(cutters)
        conditions = _conditions_of(table.rows_where(own), list(compress(written, own)), cuts)
    return conditions, list(table.faults)


def _conditions_of(table: Table, written: list[str], cuts: pd.MultiIndex) -> pd.DataFrame:
    refuse_long_rows(table)
    cut_column = table.column_named(CUT_KEYS)
    values = _condition_columns(table, skip=(table.column_named(CUTTER_KEYS), cut_column))
    if values.columns.empty:
        return pd.DataFrame(index=cuts)
    numbers = [None] * len(written) if cut_column is None else cut_numbers(table, cut_column)
    keys = [(name, cut) if name else None for name, cut in zip(written, numbers, strict=True)]
    rows = rows_by_key(table, keys, values.to_numpy(object), "cutter" if cut_column is None else "cutter and cut")

    def pick(chosen: list[int]) -> pd.DataFrame:
        return values.reindex(chosen).set_axis(cuts)

    own = pick([rows.get(key, -1) for key in cuts])
    return own.where(own.notna(), pick([rows.get((cutter, None), -1) for cutter, _ in cuts]))


def condition_faults(path: Path, conditions: pd.DataFrame, tools: Tools) -> list[Fault]:
    """Return a fault for each cutter that lacks a condition, or whose cutting time falls."""
    faults = []
    for cutter, own in conditions.groupby(level="cutter"):
        if (lacking := own.isna().droplevel("cutter")).any(axis=None):
            names, cuts = listed(lacking.columns[lacking.any()]), listed(lacking.index[lacking.any(axis=1)])
            faults.append(Fault("missing_conditions", f"{path} gives no {names} for cut {cuts}.", str(cutter)))
        minutes = own.get("minutes", pd.Series()).dropna()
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
    texts = table.texts(column)
    mostly_numbers = 2 * sum(map(is_number, texts)) > sum(not is_missing(text) for text in texts)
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
