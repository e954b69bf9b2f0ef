"""Joins measured wear, cutting conditions and logged statistics to the cuts of a data folder."""

from collections.abc import Collection
from dataclasses import replace

import numpy as np
import pandas as pd

from toolwear_ml.data.folder import DataFolder
from toolwear_ml.data.listing import Cutter, set_aside
from toolwear_ml.data.spelling import listed
from toolwear_ml.data.tables.conditions import condition_faults
from toolwear_ml.data.tables.summaries import read_summary_file
from toolwear_ml.data.tables.wear import Measured
from toolwear_ml.data.tables.wear_sheets import WearSheet, joined
from toolwear_ml.errors import InputError
from toolwear_ml.records import QUARANTINED, SUSPECT_READING, CutTable, Fault, Reading, stacked
from toolwear_ml.tools import CUTS_IN_TRANSIT, cut_index


def read_tables(folder: DataFolder) -> CutTable:
    """Return all that the folder's tables say, without opening a recording."""
    labels, logged, faults = _read(folder)
    return CutTable(folder.rig, folder.tools.split(labels), folder.tools.split(logged), folder.tools, faults)


def read_labels(folder: DataFolder) -> pd.DataFrame:
    """Return wear and conditions by folder and the folder's own cut numbers."""
    return _read(folder)[0]


def read_tables_leniently(folder: DataFolder) -> CutTable:
    """Return `read_tables`, with a fault for each cutter that it would refuse.

    A cutter whose wear table cannot be read is unmeasured. Any other such cutter is left out.
    """
    parts = _readable_parts(replace(folder, faults=()))
    labels, logged = stacked([part.labels for part in parts]), stacked([part.summaries for part in parts])
    faults = dict.fromkeys([*folder.faults, *(fault for part in parts for fault in part.faults)])
    return CutTable(folder.rig, labels, logged, folder.tools, tuple(faults))


def _readable_parts(folder: DataFolder) -> list[CutTable]:
    try:
        return [read_tables(folder)]
    except InputError as error:
        names = list(folder.cutters)
        if len(names) > 1:
            return [part for half in (names[::2], names[1::2]) for part in _readable_parts(folder.only(half))]
        if names and folder.cutters[names[0]].is_measured:
            unread = Reading(QUARANTINED, str(error), names[0])
            (part,) = _readable_parts(folder.without_wear())
            return [replace(part, faults=(*part.faults, unread)) if len(part.labels) else part]
        faults = tuple(set_aside(name, error) for name in names)
        return [read_tables(replace(folder.only([]), conditions_file=None, faults=faults))]


def _read(folder: DataFolder) -> tuple[pd.DataFrame, pd.DataFrame, tuple[Fault, ...]]:
    wear_um: dict[tuple[str, int], float] = {}
    logged, faults = [], list(folder.faults)
    sheet = None
    if path := next((cutter.wear_sheet for cutter in folder.cutters.values() if cutter.wear_sheet), None):
        sheet = WearSheet.read(path, folder.wear_unit, folder.rig.limit_um, folder.timelines)
        faults += sheet.faults
    for name, cutter in folder.cutters.items():
        recorded, found = set(cutter.cuts), list[Fault]()
        if cutter.summary_file:
            rows, found = read_summary_file(cutter.summary_file, folder.rig.channels, cutter.times)
            if not (recorded := set(rows.index)):
                found.append(set_aside(name, InputError(f"{cutter.summary_file} has no rows yet.")))
            logged.append(rows.set_axis(cut_index((name, cut) for cut in rows.index)).dropna(how="all"))
        measured, in_wear = _wear_of(cutter, folder, sheet, recorded) if recorded else ({}, [])
        faults += [replace(fault, cutter=name) for fault in (*found, *in_wear)]
        known = recorded | measured.keys() | {fault.cut for fault in in_wear if fault.cut is not None}
        wear_um |= {(name, cut): measured.get(cut, np.nan) for cut in sorted(known)}
    labels = pd.DataFrame({"wear_um": np.array(list(wear_um.values()))}, index=cut_index(wear_um))
    if folder.conditions_file:
        conditions, found = folder.layout.read_conditions(folder.conditions_file, labels.index, folder.timelines)
        labels = labels.join(conditions)
        faults += found + condition_faults(folder.conditions_file, conditions, folder.tools)
    return labels.sort_index(), stacked(logged), tuple(faults)


def _wear_of(cutter: Cutter, folder: DataFolder, sheet: WearSheet | None, recorded: Collection[int]) -> Measured:
    """A measured cut whose file is missing still counts as an inspection, unless its number cannot be right."""
    if not cutter.is_measured:
        return {}, []
    tables, limit_um = {}, folder.rig.limit_um
    if path := cutter.wear_file:
        tables[path] = folder.layout.read_wear(path, cutter.name, folder.wear_unit, limit_um, folder.timelines)
    if sheet and cutter.wear_sheet:
        tables[cutter.wear_sheet] = sheet.of(cutter.name)
    measured, faults = joined(tables)
    file = " or ".join(str(path) for path, (own, _) in tables.items() if own)
    last = max(recorded)
    for cut in sorted(measured.keys() | {fault.cut for fault in faults if fault.cut is not None}):
        # After a feed has stopped, a reading past the limit must still be believed.
        is_worn = measured.get(cut, 0) >= limit_um
        if cut <= (2 * last if is_worn else last) + CUTS_IN_TRANSIT:
            last = max(last, cut)
        else:
            faults = [replace(fault, kind=SUSPECT_READING, cut=None) if fault.cut == cut else fault for fault in faults]
            faults += [_misplaced(file, cut, measured.pop(cut), max(recorded))] if cut in measured else []
    if unrecorded := sorted(measured.keys() - set(recorded)):
        message = f"{file} has wear for cut {listed(unrecorded)}, of which there is no recording."
        faults.append(Fault("missing_cuts", message, cut=unrecorded[0] if len(unrecorded) == 1 else None))
    return measured, faults


def _misplaced(file: str, cut: int, wear_um: float, newest: int) -> Reading:
    message = (
        f"{file} has {wear_um:.4g} µm for cut {cut}, but the newest cut is {newest}. "
        "Correct the cut number in that row, or remove it and measure again."
    )
    return Reading(SUSPECT_READING, message, wear_um=wear_um)
