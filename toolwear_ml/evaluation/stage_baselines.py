"""Stages without a network: the two baselines, and the tracker read as a classifier."""

from collections.abc import Collection

import numpy as np
import pandas as pd

from toolwear_ml.lives import AnyTracker
from toolwear_ml.records import CutTable, stage_of
from toolwear_ml.rig import Rig
from toolwear_ml.samples import staged_rows
from toolwear_ml.tracker import Tracker


def uninspected(tracker: AnyTracker, table: CutTable) -> pd.DataFrame:
    """Each usable cut's row, by cutter and cut, with every measurement hidden."""
    return tracker.predict(table.with_wear_where(False)).set_index(["cutter", "cut"])


def uninspected_wear(tracker: AnyTracker, table: CutTable) -> pd.Series:
    return uninspected(tracker, table)["wear_um"]


def no_sensor_wear(table: CutTable, training: Collection[str]) -> pd.Series:
    blind = table.without_signals()
    return uninspected_wear(Tracker.fit(blind.of(training)), blind)


def tracker_items(tracker: Tracker, table: CutTable, training: Collection[str], rig: Rig) -> pd.DataFrame:
    """The columns of a network's predictions, with a cut as the item."""
    estimates = uninspected_wear(tracker, table)
    rows = staged_rows(estimates.index, table.labels["wear_um"], rig)
    chances = pd.DataFrame(np.eye(len(rig.stage_names))[stage_of(estimates, rig)]).add_prefix("p")
    role = np.where(rows["cutter"].isin(training), "training", "held_out")
    return pd.concat([rows.assign(role=role, offer=np.nan), chances], axis=1)


def with_baselines(items: pd.DataFrame, no_sensor_um: pd.Series, rig: Rig) -> pd.DataFrame:
    """Adds `majority`, the commonest stage among the training cuts, and `no_sensor`."""
    taught = items[(items["role"] == "training") & (items["stage"] >= 0)].drop_duplicates(["cutter", "cut"])
    blind = no_sensor_um.reindex(pd.MultiIndex.from_frame(items[["cutter", "cut"]]))
    return items.assign(majority=taught["stage"].mode().min(), no_sensor=stage_of(blind, rig))
