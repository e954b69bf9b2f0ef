"""Reads the measured wear in a table's rows."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import compress
from typing import Self

import numpy as np
import polars as pl
from numpy.typing import NDArray

from toolwear_ml.data.formats.delimited import Table
from toolwear_ml.data.spelling import (
    CUT_KEYS,
    MICRONS_PER,
    REMARK_NAME,
    is_flute_name,
    is_missing,
    is_number,
    listed,
    snake_case,
)
from toolwear_ml.data.tables.keys import long_rows, refuse_long_rows
from toolwear_ml.data.tables.timeline import has_row_key
from toolwear_ml.errors import InputError
from toolwear_ml.records import PARTLY_MEASURED, SUSPECT_READING, Fault, Reading

# The worst flute's wear in µm by cut, and a `Reading` for each row that does not give it.
Measured = tuple[dict[int, float], list[Fault]]
_NOT_WEAR = re.compile(
    rf"{REMARK_NAME.pattern}|(cutter|tool)(_(id|name|no|number))?|pocket|machine|operator|(date_?)?time\w*|minutes"
)


@dataclass(frozen=True)
class WearTable:
    """`wear` is `(rows, flutes)` in µm, and `unreadable` marks the cells that hold something else.

    `hinted` is the most that each row says, counting a cell such as >200. `faults` are about the whole table.
    """

    table: Table
    flutes: list[int]
    wear: NDArray[np.float64]
    unreadable: NDArray[np.bool_]
    hinted: NDArray[np.float64]
    faults: list[Fault]

    @classmethod
    def of(cls, table: Table, unit: str | None, limit_um: float) -> Self:
        """A unit that a column states goes before `unit`."""
        if 2 * len(long_rows(table)) > len(table.lines):
            refuse_long_rows(table)
        table, flutes, faults = _find_columns(table)
        columns = [_in_microns(table, column, unit) for column in flutes]
        wear, unreadable = (np.column_stack(parts) for parts in zip(*columns, strict=True))
        hinted = wear[:, 0]
        if unreadable.any():
            bare = replace(table, cells=table.cells.select(pl.all().str.strip_chars(">≥=~≈+?* ")))
            hinted = np.fmax.reduce([_in_microns(bare, column, unit)[0] for column in flutes])
        _refuse_wrong_unit(table, flutes, wear, unit, limit_um)
        return cls(table, flutes, wear, unreadable, hinted, [*table.faults, *faults])

    @cached_property
    def filled(self) -> list[int]:
        """The rows that say anything."""
        return np.flatnonzero((~np.isnan(self.wear) | self.unreadable).any(axis=1)).tolist()

    def measured(
        self, rows: list[int], cuts: list[int | None], wrong_cuts: dict[int, str], has_all_flutes: bool
    ) -> Measured:
        """Return what one cutter's rows say. Without `has_all_flutes`, it lacks a flute that none of them fills."""
        table, too_long = self.table, long_rows(self.table)
        has = has_all_flutes | (~np.isnan(self.wear[rows]) | self.unreadable[rows]).any(axis=0)
        wear = dict(zip(rows, self.wear[rows][:, has], strict=True))
        worst = {row: None if np.isnan(own).all() else float(np.nanmax(own)) for row, own in wear.items()}
        firsts: dict[int, int] = {}
        measured: dict[int, float] = {}
        faults: list[Fault] = []
        for row in rows:
            if row in too_long:
                faults.append(Reading(SUSPECT_READING, too_long[row], cut=cuts[row]))
            elif (cut := cuts[row]) is None:
                message = wrong_cuts.get(row, f"{table.at(row)} has values but no cut number. Fill it in.")
                faults.append(Reading(SUSPECT_READING, message, wear_um=worst[row]))
            elif (first := firsts.setdefault(cut, row)) != row:
                if not np.array_equal(wear[row], wear[first], equal_nan=True) or self.unreadable[row].any():
                    measured.pop(cut, None)
                    message = (
                        f"{table.at(row)} repeats the cut number of {table.line_word} {table.lines[first]} with other "
                        "values. Keep the right row and remove the other."
                    )
                    most = max(filter(None, (worst[row], worst[first])), default=None)
                    faults.append(Reading(SUSPECT_READING, message, cut=cut, wear_um=most))
            elif np.isnan(wear[row]).any():
                lacking = compress(self.flutes, has & np.isnan(self.wear[row]))
                faults += _incomplete(table, row, cut, worst[row], self.hinted[row], lacking)
            else:
                measured[cut] = float(wear[row].max())
        return measured, faults


def _incomplete(
    table: Table, row: int, cut: int, worst_um: float | None, hinted_um: float, flutes: Iterable[int]
) -> Iterator[Reading]:
    """Name each of these flutes' cells that holds no wear. The row's other flutes give a lower bound."""
    cells = {column: table.cells.item(row, column) for column in flutes}
    for column in (column for column, cell in cells.items() if not is_missing(cell)):
        negative = f"{table.at(row)}: wear is negative. Leave an unmeasured cut's cell empty."
        is_negative = is_number(cells[column]) and cells[column].startswith(("-", "−"))
        yield Reading(
            SUSPECT_READING,
            negative if is_negative else table.not_a_number(row, column),
            cut=cut,
            wear_um=None if np.isnan(hinted_um) else hinted_um,
        )
    if worst_um is not None:
        message = f"{table.at(row)}: no value for {listed(map(table.label, cells))}, so the worst flute's wear is"
        yield Reading(
            PARTLY_MEASURED, f"{message} known only to be at least {worst_um:.4g} µm.", None, cut, None, worst_um
        )


def _find_columns(table: Table) -> tuple[Table, list[int], list[Fault]]:
    """Return the table with a name for each column, and its flutes' columns."""
    names, cut_column = table.layout.names, table.column_named(CUT_KEYS)
    if names is None and table.layout.width > 1:
        message = f"{table.path} has no header: its first column is read as the cut and the rest as flutes."
        flutes = [at for at in range(1, table.layout.width) if any(table.texts(at))] or [1]
        layout = replace(table.layout, names=("cut", *[""] * (table.layout.width - 1)))
        return replace(table, layout=layout), flutes, [Fault("assumed_columns", message)]
    others = [at for at, name in enumerate(names or ()) if not _NOT_WEAR.fullmatch(snake_case(name))]
    others = [at for at in others if at != cut_column]
    if not has_row_key(table) or not others:
        raise InputError(
            f"{table.path} needs a `cut` or `time` column and a column for each flute, but has "
            f"{listed(names or ['no header'])}. Give it a header such as cut,flute_1,flute_2."
        )
    flutes = [at for at in others if is_flute_name(table.label(at))]
    if flutes and flutes != others:
        unused = listed(table.label(at) for at in others if at not in flutes)
        message = f"{table.path}: {unused} is not read as wear. Name a flute's column like flute_1."
        return table, flutes, [Fault("unused_columns", message)]
    if not flutes and len(others) > 1:
        message = f"{table.path}: {listed(map(table.label, others))} are each read as a flute's wear."
        return table, others, [Fault("assumed_columns", message)]
    return table, others, []


def _unit_of(table: Table, column: int, unit: str | None) -> str:
    words = snake_case(f"{table.label(column)} {table.layout.units[column]}").split("_")
    if unit := next((word for word in words if word in MICRONS_PER), unit):
        return unit
    raise InputError(
        f"{table.path} does not say whether wear is in mm or µm. Put a toolwear.toml with wear_unit "
        f"beside the cutter's folder, or name the column like {table.label(column)}_mm."
    )


def _in_microns(table: Table, column: int, unit: str | None) -> tuple[NDArray[np.float64], NDArray[np.bool_]]:
    """Return the column's wear, NaN where it has none, and which of its cells hold something else."""
    values, unreadable = table.numbers(column)
    unreadable = unreadable | np.isinf(values) | (values < 0)
    values = np.where(unreadable, np.nan, values)
    if np.isnan(values).all():
        return values, unreadable
    # Rounding makes 0.22 mm equal to a limit of 0.22 mm, whichever way each was converted.
    return np.round(np.minimum(values, 1e9) * MICRONS_PER[_unit_of(table, column, unit)], 6), unreadable


def _refuse_wrong_unit(
    table: Table, flutes: list[int], wear: NDArray[np.float64], unit: str | None, limit_um: float
) -> None:
    """One absurd value among sound ones is left for screening, which costs only its row."""
    if not (wear > 0).any():
        return
    row, flute = divmod(int(np.nanargmax(wear)), len(flutes))
    largest, unit = wear[row, flute], _unit_of(table, flutes[flute], unit)
    too_small = unit == "um" and largest < min(limit_um / 100, 3)
    if too_small or np.quantile(wear[wear > 0], 0.5, method="lower") > 20 * limit_um:
        raise InputError(
            f"{table.at(row)}: the largest wear, {largest / MICRONS_PER[unit]:g} {unit}, is far "
            f"{'below' if too_small else 'above'} the limit of {limit_um / MICRONS_PER[unit]:g} {unit}. "
            f"If the table is in {'mm' if unit == 'um' else 'µm'}, convert it or correct wear_unit in "
            "toolwear.toml; otherwise correct the value."
        )
