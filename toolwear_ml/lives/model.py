"""The life tracker: fitted on tools' lives, then run along a new one cut by cut."""

from typing import Self

import numpy as np
import pandas as pd

from toolwear_ml.errors import InputError
from toolwear_ml.lives.history import settled, teaches_lives, tool_lives
from toolwear_ml.lives.outlook import Outlook
from toolwear_ml.lives.share import ShareOfLife
from toolwear_ml.lives.survival import Survival
from toolwear_ml.operations import Operations
from toolwear_ml.plugins import Plugin
from toolwear_ml.records import CutTable
from toolwear_ml.tracker import Tracker
from toolwear_ml.tracker.course import latest
from toolwear_ml.tracker.follower import Follower
from toolwear_ml.tracker.sensors import cuts_of
from toolwear_ml.tracker.stored import Array, Indices
from toolwear_ml.tracker.usage import Usage

WEAR_COLUMNS = ["wear_um", "low_um", "high_um", "stage"]
_COUNTS = ["cuts_left", "cuts_left_low", "cuts_left_high"]
_CUTS_AT_ONCE = 2000
_MOST_WEAR_SHARE = 0.5
_WEARING_OUT = "The chance that it wears out in the next cut, or within a further tenth of its age, is over {:.0%}."


class LifeTracker(Follower):
    """`lasting` are the conditions of `usage` that a tool keeps. Only they can bear on its life.

    `wear` is there if some tool was measured. It gives the micrometres, and has a `wear_share` of cuts left.
    """

    survival: Survival
    lasting: Indices
    share: ShareOfLife | None
    wear: Tracker | None
    wear_share: float

    def __repr__(self) -> str:
        return f"<LifeTracker: {self.survival.lives} lives{' and wear' if self.wear else ''}; {self.rig.brief}>"

    __str__ = __repr__

    @classmethod
    def fit(cls, table: CutTable) -> Self:
        lives, measured = tool_lives(table), table.labelled_cutters
        if not (ended := lives["ended"].to_numpy()).any():
            raise InputError("No tool's life has ended. Record a tool that came out `worn` in changes.csv.")
        wear, operations = Tracker.fit(table) if measured else None, Operations.fit(settled(table))
        table = operations.levelled(table.of(lives.index))
        usage = Usage.fit(table.labels)
        exposure = usage.exposure(table.labels)
        lasting = np.flatnonzero(usage.departure(table.labels).var(axis=0) < exposure.var(axis=0))
        ages = _ages_at(lives["cut"], table, usage)
        final = pd.DataFrame(exposure[:, lasting], table.labels.index).groupby("cutter").tail(1).to_numpy()
        worn = table.of(lives.index[ended])
        shares = usage.ages(worn.labels)["age"].div(ages[ended], level="cutter").to_numpy()
        return cls(
            rig=table.rig,
            usage=usage,
            operations=operations,
            survival=Survival.fit(ages.to_numpy(), ended, final),
            lasting=lasting,
            share=ShareOfLife.fit(worn, usage, shares),
            wear=wear,
            wear_share=_MOST_WEAR_SHARE * len(measured) / (len(measured) + ended.sum()),
        )

    @property
    def plugins(self) -> tuple[Plugin, ...]:
        own = self.share.sensors.ensemble.plugins if self.share else ()
        return tuple(dict.fromkeys((*own, *(self.wear.plugins if self.wear else ()))))

    def rows(self, table: CutTable, risk: float, classifier_stage: pd.Series | None, at_once: bool) -> pd.DataFrame:
        levelled = self._levelled(table)
        self.usage.require_inputs(levelled.labels)
        ages = self.usage.ages(table.labels)
        rows = self._lived(levelled, ages["pace"].to_numpy(), risk)
        wear, wear_share = pd.DataFrame(np.nan, rows.index, WEAR_COLUMNS).assign(stage=None), 0.0
        if self.wear:
            wear = self.wear.for_rig(self.rig).rows(table, risk, None, at_once)
            rows = _blended(rows, wear, wear_share := self._wear_shares(table, at_once))
        reason = np.where((rows["verdict"] == "replace") & (wear_share <= 0.5), _WEARING_OUT.format(risk), "")
        rows = wear[WEAR_COLUMNS].join(rows.astype(dict.fromkeys(_COUNTS, int))).assign(reason=reason)
        minutes_left = rows["cuts_left"] * ages["pace"] * self.usage.span
        return rows.assign(minutes_left=minutes_left) if self.usage.in_minutes else rows

    def _lived(self, table: CutTable, pace: Array, risk: float) -> pd.DataFrame:
        """Return cuts left and the verdict from the survival model, weighed by the newest reading of the signals."""
        cuts, parts = cuts_of(table, self.usage), []
        newest = np.full(len(pace), -1)
        if self.share and not table.summaries.index.empty:
            readings, scatter, heard = self.share.read(table, self.usage)
            newest = np.where(cuts.cutter[latest(heard)] == cuts.cutter, latest(heard), -1)
        for first in range(0, len(pace), _CUTS_AT_ONCE):
            rows = slice(first, first + _CUTS_AT_ONCE)
            outlook = Outlook(cuts.age[rows], pace[rows], self.usage.oldest, self.oldest_cut or 1)
            logs = self.survival.log_density(outlook.lives, cuts.exposure[rows][:, self.lasting])
            if self.share and (known := newest[rows] >= 0).any():
                at = newest[rows][known]
                shares = cuts.age[at, None] / outlook.lives[known]
                logs[known] += self.share.log_likelihood(readings[at], scatter[at], shares)
            parts.append(pd.DataFrame(outlook.columns(logs, risk)))
        return pd.concat(parts).set_axis(table.labels.index)

    def _wear_shares(self, table: CutTable, at_once: bool) -> pd.Series:
        """Return wear's say at each cut: all of it just after an inspection, or once one has found the limit passed."""
        labels = table.labels.assign(cut=table.labels.index.get_level_values("cut") + 1)[["wear_um", "cut"]]
        seen = labels.where(labels["wear_um"].notna()).groupby("cutter").ffill()
        seen = seen if at_once else seen.groupby("cutter").shift()
        freshness = (seen["cut"] / labels["cut"]).mask(seen["wear_um"] >= self.rig.limit_um, 1)
        return freshness.fillna(0).clip(lower=self.wear_share)


AnyTracker = Tracker | LifeTracker


def fit_tracker(table: CutTable, classifier_stage: pd.Series | None = None) -> AnyTracker:
    """Return the tracker that learns from all that the table says. Only the wear tracker reads `classifier_stage`."""
    return LifeTracker.fit(table) if teaches_lives(table) else Tracker.fit(table, classifier_stage)


def _ages_at(cuts: pd.Series, table: CutTable, usage: Usage) -> pd.Series:
    """Return each tool's age at a cut, which need not have been recorded. It is at least half a cut's."""
    ages = usage.ages(table.labels).reset_index()
    ages["apart"] = ages["cutter"].map(cuts) - ages["cut"]
    nearest = ages.loc[ages["apart"].abs().groupby(ages["cutter"]).idxmin()].set_index("cutter")
    return (nearest["age"] + nearest["apart"] * nearest["pace"]).clip(lower=nearest["pace"] / 2)


def _blended(lived: pd.DataFrame, worn: pd.DataFrame, wear_share: pd.Series) -> pd.DataFrame:
    """Return the counts' weighted geometric mean, and the verdict of the greater share. Either can ask for a look."""
    logs = np.log1p(worn[_COUNTS]).mul(wear_share, axis=0) + np.log1p(lived[_COUNTS]).mul(1 - wear_share, axis=0)
    leading = worn["verdict"].where(wear_share > 0.5, lived["verdict"])
    is_disputed = (leading == "keep") & ((worn["verdict"] == "replace") | (lived["verdict"] == "replace"))
    return np.expm1(logs).round().assign(verdict=leading.mask(is_disputed & (wear_share < 1), "inspect"))
