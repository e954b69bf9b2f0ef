"""A model's held-out predictions, and how much of an earlier model's evidence today's labels still hold."""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
import pandas as pd

from toolwear_ml.rig import Rig
from toolwear_ml.tools import Tool

_MOST_LOST = 0.2
_WORN_QUANTILE, _MOST_WORN_LOST = 0.8, 0.5


@dataclass(frozen=True)
class Record:
    """A model's rig and its held-out `predictions`: `cutter, cut, wear_um, measured_um, no_sensor_um`."""

    rig: Rig
    predictions: pd.DataFrame
    label_versions: dict[str, str] = field(default_factory=dict)

    @cached_property
    def measured(self) -> pd.DataFrame:
        """The predictions of measured cuts, each with its `folder` and its `number` there."""
        rows = self.predictions.reindex(columns=["cutter", "cut", "wear_um", "measured_um", "no_sensor_um"])
        rows = rows.astype({"cutter": str, "cut": int, "wear_um": float, "measured_um": float, "no_sensor_um": float})
        tools = {name: Tool.of_name(name) for name in rows["cutter"].unique()}
        rows["folder"] = rows["cutter"].map({name: tool.cutter for name, tool in tools.items()})
        rows["number"] = rows["cut"] + rows["cutter"].map({name: tool.offset for name, tool in tools.items()})
        return rows[np.isfinite(rows["wear_um"] + rows["measured_um"])].reset_index(drop=True)


def pair(today: Record, earlier: Record) -> pd.DataFrame:
    """Return the measured cuts that both scored: today's columns, and the earlier model's with the suffix `_then`.

    A cut is known by its folder and its number there, whatever tool changes are on record. Failing that it is known by
    its number and its measured wear, as when a folder is renamed.
    """
    now = today.measured.assign(row=today.measured.index)
    then = earlier.measured.assign(row=earlier.measured.index).add_suffix("_then")
    named = now.merge(then, left_on=["folder", "number"], right_on=["folder_then", "number_then"])
    now, then = now.drop(named["row"]), then.drop(named["row_then"])
    keys, keys_then = ["number", "measured_um"], ["number_then", "measured_um_then"]
    renamed = now.drop_duplicates(keys).merge(then.drop_duplicates(keys_then), left_on=keys, right_on=keys_then)
    return pd.concat([named, renamed], ignore_index=True)


def lost_evidence(today: Record, champion: Record) -> str | None:
    """Return, in words, what today's labels lack of the champion's, if that is a real share."""
    then = champion.measured
    lost = pd.Series(~then.index.isin(pair(today, champion)["row_then"]), then.index)
    by_cutter = lost.groupby(then["cutter"]).mean()
    worn = lost[then["measured_um"] >= then["measured_um"].quantile(_WORN_QUANTILE)]
    if not (lost.mean() > _MOST_LOST or by_cutter.mean() > _MOST_LOST or worn.mean() > _MOST_WORN_LOST):
        return None
    names = list(by_cutter.index[by_cutter > 0])
    more = f" and {len(names) - 5} more" if len(names) > 5 else ""
    return (
        f"{lost.sum()} of the champion's {len(lost)} measurements, {worn.sum()} of them among its {len(worn)} "
        f"most worn, from {', '.join(names[:5])}{more}"
    )


def has_dwindled(today: Record, earlier: Record) -> bool:
    """Return whether today's measurements are fewer than an earlier model's by a real share, whichever they are."""
    return len(today.measured) < (1 - _MOST_LOST) * len(earlier.measured)


def new_cutters(today: Record, known: list[Record]) -> list[str]:
    """Return today's labelled cutters that none of `known` had, under that name or another."""
    rows = today.measured
    names = {name for record in known for name in record.measured["cutter"]}
    seen = rows.index.isin([row for record in known for row in pair(today, record)["row"]])
    share_seen = pd.Series(seen, rows.index).groupby(rows["cutter"]).mean()
    return [str(name) for name, share in share_seen.items() if name not in names and share <= 0.5]
