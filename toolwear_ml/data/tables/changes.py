"""Reads `changes.csv`: after which cut the tool in a cutter's folder came out, and why."""

from collections.abc import Collection
from pathlib import Path

from toolwear_ml.data.formats.delimited import read_table
from toolwear_ml.data.spelling import CUT_KEYS, listed, snake_case
from toolwear_ml.data.tables.keys import CUTTER_KEYS, cutters_meant, long_rows, readable_cut_numbers
from toolwear_ml.errors import InputError
from toolwear_ml.records import Fault
from toolwear_ml.tools import Change, Tools

UNREADABLE_CHANGE = "unreadable_change"


def read_changes(path: Path, cutters: Collection[str], others: Collection[str] = ()) -> tuple[Tools, list[Fault]]:
    """Return the changes, and a fault for each row that cannot be used unless it is about one of the `others`."""
    if path.is_file() and not path.stat().st_size:
        return Tools(), []
    table = read_table(path, CUTTER_KEYS)
    cutter_column, cut_column, reason_column = map(table.column_named, (CUTTER_KEYS, CUT_KEYS, {"reason"}))
    if cutter_column is None or cut_column is None:
        raise InputError(f"{path} needs a `cutter` and a `cut` column. Give it the header cutter,cut,reason.")
    names = cutters_meant(table.texts(cutter_column), [*cutters, *others])
    cuts, unreadable = readable_cut_numbers(table, cut_column)
    reasons = [""] * len(names) if reason_column is None else table.texts(reason_column)
    too_long = long_rows(table)
    changes, faults = {}, list(table.faults)
    for row, (name, cut, reason) in enumerate(zip(names, cuts, reasons, strict=True)):
        if name and cut is not None and row not in too_long:
            changes[name, cut] = Change(name, cut, snake_case(reason).replace("_", " "))
        elif any(table.cells.row(row)):
            lacking = f"{table.at(row)} names no {'cut' if name else 'cutter'}. Fill it in, or remove the row."
            faults.append(Fault(UNREADABLE_CHANGE, too_long.get(row) or unreadable.get(row, lacking), name or None))
    if unknown := sorted({name for name, _ in changes} - {*cutters, *others}):
        faults.append(Fault("unknown_cutter", f"{path} names {listed(unknown)}, of which there is no folder of cuts."))
    return Tools(tuple(sorted(changes.values()))), [fault for fault in faults if fault.cutter not in others]
