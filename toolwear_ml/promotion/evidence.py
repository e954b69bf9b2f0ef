"""A model's held-out predictions, and how much of an earlier model's evidence today's labels still hold."""

from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
import pandas as pd

from toolwear_ml.rig import Rig
from toolwear_ml.tools import Tool

_MOST_LOST = 0.2
_WORN_QUANTILE, _MOST_WORN_LOST = 0.8, 0.5


@dataclass(frozen=True)
class Measure:
    """What a model is judged by: the columns of its estimate, of the truth and of the baseline without sensors."""

    estimate: str
    truth: str
    blind: str
    unit: str
    items: str
    most: str
    span: str


WEAR = Measure("wear_um", "measured_um", "no_sensor_um", "µm", "measurements", "most worn", "the wear limit")
LIFE = Measure(
    "cuts_left", "true_cuts_left", "no_sensor_cuts_left", "cuts", "worn tools' cuts", "earliest", "the longest life"
)


@dataclass(frozen=True)
class Record:
    """A model's rig and its held-out `predictions`: `cutter`, `cut`, and the columns of each of its `measures`."""

    rig: Rig
    predictions: pd.DataFrame
    label_versions: dict[str, str] = field(default_factory=dict)
    measure: Measure = WEAR

    @property
    def measures(self) -> list[Measure]:
        """Wear, unless it learnt from lives and had too few measured cutters to score; and life, if it learnt that."""
        if "survival_cuts_left" not in self.predictions:
            return [WEAR]
        return [WEAR, LIFE] if WEAR.blind in self.predictions else [LIFE]

    def by(self, measure: Measure) -> "Record":
        return self if measure == self.measure else replace(self, measure=measure)

    @property
    def span(self) -> float:
        """The size against which its errors are large or small."""
        return self.rig.limit_um if self.measure == WEAR else self.measured["truth"].max()

    @cached_property
    def measured(self) -> pd.DataFrame:
        """The `estimate`, `truth` and `blind` estimate of scored cuts, each with its `folder` and `number` there."""
        names = {getattr(self.measure, name): name for name in ("estimate", "truth", "blind")}
        rows = self.predictions.reindex(columns=["cutter", "cut", *names])
        rows = rows.astype({"cutter": str, "cut": int, **dict.fromkeys(names, float)}).rename(columns=names)
        tools = {name: Tool.of_name(name) for name in rows["cutter"].unique()}
        rows["folder"] = rows["cutter"].map({name: tool.cutter for name, tool in tools.items()})
        rows["number"] = rows["cut"] + rows["cutter"].map({name: tool.offset for name, tool in tools.items()})
        return rows[np.isfinite(rows["estimate"] + rows["truth"])].reset_index(drop=True)


def pair(today: Record, earlier: Record) -> pd.DataFrame:
    """Return the measured cuts that both scored: today's columns, and the earlier model's with the suffix `_then`.

    A cut is known by its folder and its number there, whatever tool changes are on record. Failing that it is known by
    its number and its measured wear, as when a folder is renamed.
    """
    now = today.measured.assign(row=today.measured.index)
    then = earlier.measured.assign(row=earlier.measured.index).add_suffix("_then")
    named = now.merge(then, left_on=["folder", "number"], right_on=["folder_then", "number_then"])
    now, then = now.drop(named["row"]), then.drop(named["row_then"])
    keys, keys_then = ["number", "truth"], ["number_then", "truth_then"]
    renamed = now.drop_duplicates(keys).merge(then.drop_duplicates(keys_then), left_on=keys, right_on=keys_then)
    return pd.concat([named, renamed], ignore_index=True)


def lost_evidence(today: Record, champion: Record) -> str | None:
    """Return, in words, what today's labels lack of the champion's, if that is a real share."""
    then = champion.measured
    lost = pd.Series(~then.index.isin(pair(today, champion)["row_then"]), then.index)
    by_cutter = lost.groupby(then["cutter"]).mean()
    worn = lost[then["truth"] >= then["truth"].quantile(_WORN_QUANTILE)]
    if not (lost.mean() > _MOST_LOST or by_cutter.mean() > _MOST_LOST or worn.mean() > _MOST_WORN_LOST):
        return None
    names = list(by_cutter.index[by_cutter > 0])
    more = f" and {len(names) - 5} more" if len(names) > 5 else ""
    return (
        f"{lost.sum()} of the champion's {len(lost)} {champion.measure.items}, {worn.sum()} of them "
        f"among its {len(worn)} {champion.measure.most}, from {', '.join(names[:5])}{more}"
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
