"""The forecast: cuts left to the wear limit, and what to do about them."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.special import ndtri

from toolwear_ml.tracker.baseline import BaselineCurve
from toolwear_ml.tracker.constants import CONSTANTS, Z_90
from toolwear_ml.tracker.inspections import InspectionFilter
from toolwear_ml.tracker.stored import Array
from toolwear_ml.tracker.usage import Usage

_STEPS = 80
_CUTS_AT_ONCE = 1000


@dataclass(frozen=True)
class Forecast:
    """Carries an estimate forward along the baseline curve, under the cutter's conditions and pace so far."""

    usage: Usage
    baseline: BaselineCurve
    inspections: InspectionFilter
    limit_um: float
    risk: float

    def columns(self, score: Array, spread: Array, age: Array, pace: Array, exposure: Array) -> dict[str, NDArray]:
        """Return the columns of `Tracker.predict` that look ahead."""
        chunks = (slice(first, first + _CUTS_AT_ONCE) for first in range(0, len(score), _CUTS_AT_ONCE))
        states = [values[:, None] for values in (score, spread, age, pace, exposure)]
        expected, low, high, safe = np.hstack([self._cuts_left(*(own[rows] for own in states)) for rows in chunks])
        notice = np.maximum(CONSTANTS.notice_share_of_life * age / pace, 2)
        found = {
            "cuts_left": expected.astype(int),
            "cuts_left_low": low.astype(int),
            "cuts_left_high": high.astype(int),
            "verdict": np.select([safe < 1, safe < 1 + notice], ["replace", "inspect"], "keep"),
        }
        return found | {"minutes_left": expected * pace * self.usage.span} if self.usage.in_minutes else found

    def _cuts_left(self, score: Array, spread: Array, age: Array, pace: Array, exposure: Array) -> Array:
        """Return `(4, cuts)`: the expected count, its interval, and the count that is safe at the risk."""
        baseline, scale, oldest = self.baseline, self.baseline.scale, self.baseline.terms.oldest
        horizon = np.maximum(CONSTANTS.horizon_lives * self.usage.oldest / pace, 3)
        cuts = np.c_[np.zeros(len(score)), horizon ** np.linspace(0, 1, _STEPS)]
        ages = age + cuts * pace
        # Where no training cutter has been, it is safest to let wear grow in proportion to age.
        curve = scale.to_um(baseline.score(ages, exposure)) * np.maximum(ages, oldest) / np.maximum(age, oldest)
        # A plateau in the training cutters must not promise an endless life.
        rate = np.maximum(scale.to_um(score), scale.typical_um) / np.maximum(age, 1)
        slowest = CONSTANTS.slowest_growth * rate * np.diff(ages)
        curve[:, 1:] = curve[:, :1] + np.maximum(np.diff(curve), slowest).cumsum(axis=1)
        path = scale.to_score(curve)
        growth, progress = path - path[:, :1], baseline.progress(ages, path)
        margin = scale.to_score(self.limit_um) - score - growth
        straying = self.inspections.straying(progress - progress[:, :1]) + (self.usage.pace_spread * growth) ** 2
        doubt = np.sqrt(spread**2 + straying)
        return np.array([_crossing(cuts, margin - spreads * doubt) for spreads in (0, Z_90, -Z_90, -ndtri(self.risk))])


def _crossing(cuts: Array, margin: Array) -> Array:
    """Return where each row's margin first falls below zero, or the horizon if it never does."""
    rows, after = np.arange(len(cuts)), np.argmax(margin < 0, axis=1)
    before = np.maximum(after - 1, 0)
    share = margin[rows, before] / np.maximum(margin[rows, before] - margin[rows, after], 1e-12)
    crossing = cuts[rows, before] + share * (cuts[rows, after] - cuts[rows, before])
    return np.where((margin < 0).any(axis=1), crossing, cuts[:, -1])
