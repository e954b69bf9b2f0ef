"""Joins measured wear and cutting conditions to the cuts of a data folder."""

from dataclasses import replace

import numpy as np
import pandas as pd

from toolwear_ml.data.conditions import read_conditions
from toolwear_ml.data.folder import DataFolder
from toolwear_ml.data.mill import case_wear, is_matlab
from toolwear_ml.data.spelling import listed
from toolwear_ml.data.summary_file import read_summary_file
from toolwear_ml.data.wear import read_wear
from toolwear_ml.records import Fault


def read_labels(folder: DataFolder) -> pd.DataFrame:
    """The `labels` of a `CutTable`. A measured cut whose file is missing still counts as an inspection."""
    return read_labels_and_faults(folder)[0]


def read_labels_and_faults(folder: DataFolder) -> tuple[pd.DataFrame, list[Fault]]:
    wear_um: dict[tuple[str, int], float] = {}
    faults = []
    for name, cutter in folder.cutters.items():
        recorded = set(cutter.cuts)
        if cutter.summary_file:
            recorded = set(read_summary_file(cutter.summary_file, folder.rig.channels)[0].index)
        measured: dict[int, float] = {}
        if cutter.wear_file and is_matlab(cutter.wear_file):
            measured = case_wear(cutter.wear_file, name)
        elif cutter.wear_file:
            measured, found = read_wear(cutter.wear_file, folder.wear_unit, folder.rig.wear_limit_um)
            faults += [replace(fault, cutter=name) for fault in found]
        if unrecorded := sorted(measured.keys() - recorded):
            message = f"{cutter.wear_file} has wear for cut {listed(unrecorded)}, of which there is no recording."
            faults.append(Fault("missing_cuts", message, name, unrecorded[0] if len(unrecorded) == 1 else None))
        wear_um |= {(name, cut): measured.get(cut, np.nan) for cut in sorted(recorded | measured.keys())}
    labels = pd.DataFrame({"wear_um": np.array(list(wear_um.values()))}, index=cut_index(list(wear_um)))
    if folder.conditions_file:
        conditions, found = read_conditions(folder.conditions_file, labels.index)
        labels, faults = labels.join(conditions), faults + found
    return labels.sort_index(), faults


def cut_index(keys: list[tuple[str, int]]) -> pd.MultiIndex:
    cutters = pd.Index([cutter for cutter, _ in keys], dtype=object)
    return pd.MultiIndex.from_arrays([cutters, np.array([cut for _, cut in keys], int)], names=["cutter", "cut"])
