"""Reads a tracker that toolwear 0.2 saved. Its regression goes on giving the wear that it gave then."""

from typing import Any, Literal

import numpy as np
import pandas as pd
from scipy.special import ndtr

from toolwear_ml.records import CLASSIFIER_STAGE, CutTable
from toolwear_ml.tracker.baseline import BENDS, BaselineCurve
from toolwear_ml.tracker.features import Statistic, require_statistics, trailing_median, with_spreads
from toolwear_ml.tracker.sensors import Reading, cuts_of
from toolwear_ml.tracker.stored import Array, Stored
from toolwear_ml.tracker.usage import Usage

# The numbers in this file are part of that version's format, and cannot be tuned.
_CURVE = slice(1, 5)
_BENDS = slice(5, 5 + BENDS)
# Its estimate dips a little by itself. Only a deeper fall is held up.
_SLACK = 0.2


class SavedOpinion(Stored):
    usual: Array
    pull: float


class SavedRegression(Stored):
    """The coefficients and scalers of version 0.2's estimate before an inspection."""

    kind: Literal["0.2"] = "0.2"
    share: float
    statistics: tuple[Statistic, ...]
    window: int
    expected: Array
    zeroed: bool
    emphasis: Array
    term_centre: Array
    term_spread: Array
    waves: Array
    blend: Array
    clock: Array
    variances: Array
    stage_limits_um: Array
    opinion: SavedOpinion | None

    @property
    def channels(self) -> list[str]:
        return list(dict.fromkeys(item.channel for item in self.statistics))

    @property
    def uses_classifier(self) -> bool:
        return self.opinion is not None

    def require_inputs(self, table: CutTable) -> None:
        require_statistics(table, self.statistics)

    def read(self, table: CutTable, usage: Usage, baseline: BaselineCurve) -> Reading:
        scale, cuts, signals = baseline.scale, cuts_of(table, usage), self._signals(table)
        matrix, overtime = self._matrix(table, usage, signals), np.maximum(cuts.age / usage.oldest, 1) ** 0.75
        score, by_age = (scale.to_score(scale.to_um(matrix @ own) * overtime) for own in (self.blend, self.clock))
        if self.opinion and CLASSIFIER_STAGE in table.summaries:
            worn = pd.Series(scale.to_um(by_age)).groupby(cuts.cutter).cummax().to_numpy()
            progress, ones = 0.5 * cuts.age + 0.35 * worn / scale.typical_um, np.ones_like(score)
            spread = np.sqrt(self.variances @ [ones, progress**2, progress, ones, (score - by_age) ** 2, ones])
            spread = np.hypot(spread, 0.12 * usage.unfamiliar(table.labels))
            stage = ndtr((score[:, None] - scale.to_score(self.stage_limits_um)) / spread[:, None]).sum(axis=1)
            heard = table.summaries[CLASSIFIER_STAGE].reindex(table.labels.index).to_numpy(float)
            score += spread * self.opinion.pull * np.nan_to_num(heard - np.c_[ones, stage, score] @ self.opinion.usual)
        return Reading(np.array([score, score]), signals.isna().mean(axis=1).fillna(0).to_numpy(), _SLACK)

    def read_without_each_channel(
        self, table: CutTable, usage: Usage, baseline: BaselineCurve
    ) -> tuple[Reading, dict[str, Reading]]:
        summaries = with_spreads(table)
        hidden = {own: [item.name for item in self.statistics if item.channel == own] for own in self.channels}
        return self.read(table, usage, baseline), {
            channel: self.read(
                CutTable(table.rig, table.labels, summaries.assign(**dict.fromkeys(names, np.nan))), usage, baseline
            )
            for channel, names in hidden.items()
        }

    def _signals(self, table: CutTable) -> pd.DataFrame:
        raw = with_spreads(table).reindex(columns=[item.name for item in self.statistics])
        scaled = {item.name: item.scaled(raw[item.name].to_numpy(float)) for item in self.statistics}
        values = trailing_median(pd.DataFrame(scaled, raw.index), self.window).reindex(table.labels.index)
        return values.where(values > -10).clip(-6, 6)

    def _matrix(self, table: CutTable, usage: Usage, signals: pd.DataFrame) -> Array:
        cuts = cuts_of(table, usage)
        age, exposure = np.minimum(cuts.age, usage.oldest)[:, None], cuts.exposure
        first, second = np.triu_indices(exposure.shape[1] if exposure.shape[1] <= 8 else 0, 1)
        rates = np.c_[exposure, 0.3 * exposure[:, first] * exposure[:, second]] * np.sqrt(age)
        bends = np.tanh(BENDS * age / usage.oldest - np.arange(BENDS) - 0.5)
        terms = np.c_[np.log(age + 0.01), np.sqrt(age), age, (age / usage.oldest) ** 3, bends, rates]
        terms = np.c_[np.ones_like(age), (terms - self.term_centre) / self.term_spread]
        if not self.statistics:
            return np.c_[terms, usage.departure(table.labels)]
        expected = terms @ self.expected
        apart = signals - expected
        if self.zeroed:
            early = apart.where(apart.notna().groupby("cutter").cumsum() <= max(2, self.window))
            apart -= early.groupby("cutter").expanding().median().droplevel(0)
        level = (expected + apart.groupby("cutter").ffill().fillna(0)) * self.emphasis
        highest = trailing_median(level, 3).groupby("cutter").cummax()
        phase = np.c_[level / 2, 2 * age] @ self.waves
        return np.c_[terms, level, usage.departure(table.labels), highest, np.cos(phase) / 8, np.sin(phase) / 8]


def migrated(saved: dict[str, Any]) -> dict[str, Any]:
    """Return the fields of a `Tracker` from those that version 0.2 saved."""
    design, fresh = saved["design"], saved["fresh"]
    usage = {name: value for name, value in design["clock"].items() if name != "has_conditions"}
    signals, centre, clock = dict(design["signals"]), np.r_[0, design["term_centre"]], np.array(saved["clock"]["clock"])
    coefficients = clock[: _BENDS.stop + len(usage["conditions"])]
    coefficients[0] -= centre[_BENDS] @ coefficients[_BENDS]
    offset, slope, walk, bends, _, noise = variances = fresh["process"]["variances"]
    return {
        "rig": saved["rig"],
        "usage": usage | {"oldest_cut": None if usage["in_minutes"] else round(usage["oldest"] * usage["span"])},
        "baseline": {
            "terms": {"oldest": usage["oldest"], "centre": centre[_CURVE], "spread": design["term_spread"][:4]},
            "scale": {"typical_um": design["typical_um"], "root": 0.2, "offset": 0.2},
            "coefficients": coefficients,
        },
        "sensors": {
            "kind": "0.2",
            "share": saved["sensor_share"],
            "statistics": signals.pop("columns"),
            **signals,
            **{name: design[name] for name in ("emphasis", "term_centre", "term_spread", "waves")},
            **{name: fresh[name] for name in ("blend", "clock")},
            "variances": variances,
            "stage_limits_um": saved["rig"]["stage_limits_um"],
            "opinion": saved.get("opinion"),
        },
        "inspections": saved["inspected"]["process"],
        # Its spread grew with progress; this is the one late in life, where the verdict is decided.
        "calibration": {"usual": np.sqrt(offset + slope + walk + bends + noise), "factor": 1, "inspected_factor": 1},
        "highest_um": saved["rig"]["wear_limit_um"],
        "assumed_until": 0.0,
    }
