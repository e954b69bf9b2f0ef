"""One cutter's wear before any inspection: it never heals, and goes on by age through cuts that were not heard."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from toolwear_ml.tracker.baseline import BaselineCurve
from toolwear_ml.tracker.stored import Array, Indices, Mask


@dataclass(frozen=True)
class Course:
    """One cutter's cuts in order.

    `trend` is the score that inspections correct, and `path` the baseline's. `unheard` is the progress made
    since the last cut that was heard.
    """

    score: Array
    trend: Array
    path: Array
    progress: Array
    unheard: Array

    @classmethod
    def of(
        cls, scores: Array, heard: Mask, age: Array, exposure: Array, baseline: BaselineCurve, slack: float = 0.0
    ) -> Self:
        path, last = baseline.path(age, exposure), latest(heard).clip(min=0)
        bridged = np.cumsum(np.diff(path, prepend=path[0]) * ~heard)
        # Until a cut is heard, the baseline is all there is.
        known = np.where(heard, scores, np.r_[path[0], np.full(len(path) - 1, -np.inf)]) - bridged
        scores = bridged + np.maximum(known, np.maximum.accumulate(known, axis=1) - slack)[:, last]
        score, trend = np.maximum(scores, baseline.scale.to_score(0))
        progress = baseline.progress(age, path)
        return cls(score, trend, path, progress, progress - np.where(heard.cumsum() > 0, progress[last], 0))

    @property
    def lead(self) -> Array:
        """How far the sensors have moved the trend from the baseline."""
        return self.trend - self.path


def latest(marked: Mask) -> Indices:
    """Return for each row the number of the last marked row up to it, or -1."""
    return np.maximum.accumulate(np.where(marked, np.arange(len(marked)), -1))
