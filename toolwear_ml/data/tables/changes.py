"""Reads `changes.csv`: after which cut the tool in a cutter's folder came out, and why."""

from pathlib import Path

from toolwear_ml.data.formats.delimited import read_table
from toolwear_ml.data.spelling import snake_case
from toolwear_ml.data.tables.keys import (
    CUTTER_KEYS,
    cutters_of_rows,
    long_rows,
    may_mean,
    slip_message,
    unknown_cutters,
)
from toolwear_ml.data.tables.timeline import Timelines, has_row_key, time_cells
from toolwear_ml.data.times import resolved, time_in_cell
from toolwear_ml.errors import InputError
from toolwear_ml.records import Fault
from toolwear_ml.tools import Change

UNREADABLE_CHANGE = "unreadable_change"


def read_changes(path: Path, timelines: Timelines) -> tuple[tuple[Change, ...], list[Fault]]:
    """Return the changes, and a fault for each row that cannot be used unless its cutter was not opened."""
    if path.is_file() and not path.stat().st_size:
        return (), []
    table = read_table(path, CUTTER_KEYS)
    names, reason_column = cutters_of_rows(table, timelines.names), table.column_named({"reason"})
    if names is None or not has_row_key(table):
        raise InputError(
            f"{path} needs a `cutter` column and a `cut` or `time` column. Give it the header cutter,cut,reason."
        )
    cuts, unreadable = timelines.cuts_of_rows(table, names, before_first=True)
    reasons = [""] * len(names) if reason_column is None else table.texts(reason_column)
    times = [
        each.start.replace(tzinfo=None).isoformat() if each else ""
        for each in resolved(list(map(time_in_cell, time_cells(table))))
    ]
    too_long, known = long_rows(table), set(timelines.names)
    changes, faults = {}, list(table.faults)
    # Of two changes with no cut between them, the earlier took out the tool that had cut.
    for row in sorted(range(len(names)), key=times.__getitem__, reverse=True):
        name, cut = names[row], cuts[row]
        if name and cut is not None and row not in too_long:
            changes[name, cut] = Change(name, cut, snake_case(reasons[row]).replace("_", " "))
        elif any(table.cells.row(row)) and (not name or name in known):
            lacking = f"{table.at(row)} names no {'cut' if name else 'cutter'}. Fill it in, or remove the row."
            message = too_long.get(row) or (name and unreadable.get(row)) or lacking
            faults.append(Fault(UNREADABLE_CHANGE, message, name or None))
    slips = may_mean(names, known)
    for row, name in enumerate(names):
        faults += [
            Fault(UNREADABLE_CHANGE, slip_message(table, row, name, slips[name]), each) for each in slips.get(name, ())
        ]
    faults += unknown_cutters(table, names, {*known, *slips})
    return tuple(sorted(changes.values())), [fault for fault in faults if fault.cutter not in timelines.others]
