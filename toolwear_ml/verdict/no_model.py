"""Verdicts before anything has been learnt: from the signals' own course, the measurements and a nominal life."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pandas as pd

from toolwear_ml.data.folder import DataFolder
from toolwear_ml.data.table import Known, load_table
from toolwear_ml.monitoring.envelope import OpenEnvelope
from toolwear_ml.plugins import Plugin
from toolwear_ml.records import CutTable
from toolwear_ml.rig import Rig
from toolwear_ml.signals.summary import added_features
from toolwear_ml.tools import Tool, Tools
from toolwear_ml.tracker.constants import CONSTANTS
from toolwear_ml.verdict.rule import Assessment, assess

_LEAST_NOTICE = 2
_ALONE = "This rests on the nominal life alone, which is not learnt."
_UNKNOWN = "There is no model yet and no nominal life for this cutter, so its cuts left are not known."
_REASONS = {
    "spent": "It has reached its nominal life of {life} cuts, with {age} so far. " + _ALONE,
    "measured": (
        "Its wear was last measured as {wear:.0f} µm, and at that pace the limit of {limit:g} µm may be near, "
        "whatever its nominal life of {life} cuts says. Measure it again."
    ),
    "outworn": (
        "It has made {age} cuts, and an earlier tool here was worn out after {shortest}, "
        "so its nominal life of {life} cuts may be too long."
    ),
    "near": "It has made {age} of the {life} cuts of its nominal life, so the end is near. " + _ALONE,
    "sound": "It has made {age} of the {life} cuts of its nominal life, and nothing casts doubt on it. " + _ALONE,
}


@dataclass(frozen=True)
class NoModel:
    """Stands where a `WearModel` would, and is its own `Estimator`. `lives` has each folder's nominal life in cuts."""

    rig: Rig
    lives: Mapping[str, int]
    tools: Tools

    in_minutes = False

    @classmethod
    def of(cls, folder: DataFolder) -> Self:
        stated = folder.nominal_life or {}
        lives = dict.fromkeys(folder.cutters, stated) if isinstance(stated, int) else stated
        return cls(folder.rig, lives, folder.tools)

    @property
    def features(self) -> tuple[Plugin, ...]:
        return added_features()

    @property
    def oldest_cut(self) -> float | None:
        return max(self.lives.values(), default=None)

    def read(self, folder: DataFolder, known: Known | None = None) -> CutTable:
        return load_table(folder, known)

    def assess(self, table: CutTable, released: Collection[str] = ()) -> Assessment:
        return assess(table, self, OpenEnvelope.of(table), np.nan, released)

    def for_rig(self, rig: Rig) -> Self:
        return replace(self, rig=rig)

    def follow(self, table: CutTable, risk: float, classifier_stage: pd.Series | None) -> pd.DataFrame:
        """`keep` needs a nominal life that neither the tool's measurements nor the tools before it gainsay."""
        rows = table.labels[[]].reset_index()
        tool, ages = self.tools.named(rows["cutter"].iloc[0]), rows["cut"].to_numpy()
        if not (life := self.lives.get(tool.cutter)):
            return rows.assign(verdict="inspect", reason=_UNKNOWN)
        limit_um, wear_um = self.rig.wear_limit_um or np.nan, table.labels["wear_um"].set_axis(ages)
        notice, shortest = max(CONSTANTS.notice_share_of_life * life, _LEAST_NOTICE), self._shortest_before(tool, life)
        cases = {
            "spent": ages >= life,
            "measured": _left_by_measurements(wear_um, limit_um, life) <= notice,
            "outworn": (shortest < life - notice) & (shortest - ages <= notice),
            "near": min(life, shortest) - ages <= notice,
        }
        case, last_um = np.select(list(cases.values()), list(cases), "sound"), wear_um.ffill().to_numpy()
        left = np.where(np.isin(case, ["measured", "outworn"]), np.nan, np.maximum(life - ages, 0))
        return rows.assign(
            cuts_left=np.where(last_um >= limit_um, 0, left),
            verdict=np.select([case == "spent", case == "sound"], ["replace", "keep"], "inspect"),
            reason=[
                _REASONS[name].format(age=age, life=life, wear=wear, limit=limit_um, shortest=shortest)
                for name, age, wear in zip(case, ages, last_um, strict=True)
            ],
        )

    def _shortest_before(self, tool: Tool, life: int) -> int:
        """Return the shortest life that ended worn in the tool's folder before it went in, if that is below `life`."""
        worn = (each for each in self.tools.changes if each.cutter == tool.cutter and each.reason == "worn")
        earlier = (each for each in worn if tool.age_at(each.cut) <= 0)
        # A change from before the first recorded cut says nothing of how long that tool lasted.
        return min([life, *filter(None, (self.tools.key(each.cutter, each.cut)[1] for each in earlier))])


def _left_by_measurements(wear_um: pd.Series, limit_um: float, life: int) -> np.ndarray:
    """Return the cuts to the limit at the pace between the last two measurements, or the nominal pace if that is more.

    `wear_um` is by age. The result is NaN before the first measurement.
    """
    measured = wear_um.dropna()
    ages = measured.index.to_numpy()
    pace = np.diff(measured, prepend=0) / np.maximum(np.diff(ages, prepend=0), 1)
    ends = ages + (limit_um - measured) / np.maximum(pace, limit_um / life)
    return ends.reindex(wear_um.index).ffill().to_numpy() - wear_um.index.to_numpy()
