"""Gives each cutter its own rows of a wear table that names cutters."""

from collections.abc import Collection
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np

from toolwear_ml.data.formats.delimited import read_table
from toolwear_ml.data.spelling import listed
from toolwear_ml.data.tables.keys import cutters_of_rows, may_mean, slip_message, unknown_cutters
from toolwear_ml.data.tables.timeline import ROW_KEYS, Timelines
from toolwear_ml.data.tables.wear import Measured, WearTable
from toolwear_ml.errors import InputError
from toolwear_ml.records import SUSPECT_READING, Fault, Reading


@dataclass(frozen=True)
class WearSheet:
    """The data folder's one table for all tools."""

    wear: WearTable
    names: list[str]
    timelines: Timelines

    @classmethod
    def read(cls, path: Path, unit: str | None, limit_um: float, timelines: Timelines) -> "WearSheet":
        table = read_table(path, ROW_KEYS)
        if (names := cutters_of_rows(table, timelines.names)) is None:
            raise InputError(f"{path} has no `cutter` column. Give it a header such as cutter,cut,flute_1.")
        return cls(WearTable.of(table, unit, limit_um), names, timelines)

    @property
    def faults(self) -> list[Fault]:
        """Those that are about no one cutter."""
        placed = [*self.timelines.names, *self._slips]
        return [*self.wear.faults, *_of_no_cutter(self.wear, self.names, placed, blank_too=True)]

    def of(self, cutter: str) -> Measured:
        measured, faults = self.wear.measured(self._rows.get(cutter, []), *self._cuts, has_all_flutes=False)
        return measured, faults + self._perhaps_of(cutter)

    def _perhaps_of(self, cutter: str) -> list[Fault]:
        """A row under a slip of its name is not believed, and yet may say that it is worn out."""
        rows = [row for name, cutters in self._slips.items() if cutter in cutters for row in self._rows[name]]
        table, worst = self.wear.table, np.nan_to_num(np.fmax.reduce(self.wear.wear[rows], axis=1)).tolist()
        cuts = self.timelines.cuts_of_rows(table, [cutter] * len(self.names))[0] if rows else []
        messages = (slip_message(table, row, self.names[row], self._slips[self.names[row]]) for row in rows)
        return [
            Reading(SUSPECT_READING, message, cut=cuts[row], wear_um=wear_um)
            for row, message, wear_um in zip(rows, messages, worst, strict=True)
        ]

    @cached_property
    def _slips(self) -> dict[str, list[str]]:
        return may_mean(self._rows, set(self.timelines.names))

    @cached_property
    def _cuts(self) -> tuple[list[int | None], dict[int, str]]:
        return self.timelines.cuts_of_rows(self.wear.table, self.names)

    @cached_property
    def _rows(self) -> dict[str, list[int]]:
        rows: dict[str, list[int]] = {}
        for row in self.wear.filled:
            rows.setdefault(self.names[row], []).append(row)
        return rows


def read_wear(
    path: Path, unit: str | None, limit_um: float, cutter: str = "", timelines: Timelines | None = None
) -> Measured:
    """Return the worst flute's wear in µm by cut from a cutter's own table, with a `Reading` for each row in doubt.

    Rows that name another cutter are not its own. A column that names none of the folders may hold serial numbers.
    """
    timelines = timelines or Timelines()
    wear = WearTable.of(read_table(path, ROW_KEYS), unit, limit_um)
    names, faults = cutters_of_rows(wear.table, timelines.names) or [], list(wear.faults)
    rows = wear.filled
    if not set(names).isdisjoint(timelines.names):
        rows = [row for row in rows if names[row] in (cutter, "")]
        faults += _of_no_cutter(wear, names, timelines.names, blank_too=False)
        if others := sorted({names[row] for row in wear.filled} & set(timelines.names) - {cutter}):
            remedy = "A table for several cutters goes beside toolwear.toml, as wear.csv."
            faults.append(Fault("unused_rows", f"{path}: the rows of {listed(others)} are not read here. {remedy}"))
    cuts = timelines.cuts_of_rows(wear.table, [cutter] * len(wear.table.lines))
    measured, found = wear.measured(rows, *cuts, has_all_flutes=len(rows) == len(wear.filled))
    return measured, faults + found


def joined(tables: dict[Path, Measured]) -> Measured:
    """Return what a cutter's own table and the shared one say. Where they disagree, neither is believed."""
    measured: dict[int, float] = {}
    faults = [fault for _, found in tables.values() for fault in found]
    for own, _ in tables.values():
        for cut, wear_um in own.items():
            if measured.setdefault(cut, wear_um) != wear_um:
                message = f"{listed(tables)} differ on cut {cut}. Keep the right row and remove the other."
                faults.append(Reading(SUSPECT_READING, message, cut=cut, wear_um=max(wear_um, measured.pop(cut))))
    return measured, faults


def _of_no_cutter(wear: WearTable, names: list[str], cutters: Collection[str], blank_too: bool) -> list[Fault]:
    filled = np.isin(np.arange(len(names)), wear.filled)
    faults = unknown_cutters(wear.table.rows_where(filled), [names[row] for row in wear.filled], set(cutters))
    blank = [row for row in wear.filled if blank_too and not names[row]]
    return faults + [Fault("unknown_cutter", f"{wear.table.at(row)} names no cutter. Fill it in.") for row in blank]
