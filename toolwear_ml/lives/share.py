"""The share of its life that a tool has used, as its signals show it. The wear tracker's members do the reading."""

from dataclasses import replace
from typing import Self

import numpy as np

from toolwear_ml.lives.survival import log_student
from toolwear_ml.records import CutTable
from toolwear_ml.tracker.baseline import BaselineCurve
from toolwear_ml.tracker.constants import CONSTANTS
from toolwear_ml.tracker.cuts import Cuts, Examples
from toolwear_ml.tracker.ensemble import Ensemble
from toolwear_ml.tracker.relevance import Agreement
from toolwear_ml.tracker.scale import WearScale
from toolwear_ml.tracker.sensors import SensorModel, cuts_of, with_statistics
from toolwear_ml.tracker.stored import Array, Mask, Stored
from toolwear_ml.tracker.training import taught_by, with_features
from toolwear_ml.tracker.usage import Usage

# Straight, and so far from zero that the members weigh a life's start and its end about alike.
_SCALE = WearScale(typical_um=1, root=1, offset=2)
_SHARES = (-0.25, 1.5)
# A reading's scatter is drawn towards this one, as if half a tool had shown it, and widened for the next tool.
_USUAL_SCATTER, _PRIOR_TOOLS, _WIDENING = 0.12, 0.5, 1.1
_FREEDOM = 6


class ShareOfLife(Stored):
    """On a tool that training did not see, a reading is `start` + `gain` × the true share, give or take `scatter`.

    The members are not told a tool's age, so a reading is evidence apart from the survival model's.
    """

    sensors: SensorModel
    baseline: BaselineCurve
    start: float
    gain: float
    scatter: float

    @classmethod
    def fit(cls, table: CutTable, usage: Usage, shares: Array) -> Self | None:
        """`shares` is each row's age over its tool's life. Return None unless held-out tools' readings rise with it."""
        examples = Examples(cuts_of(table, usage), _SCALE.to_score(np.where(shares <= 1, shares, np.nan)), _SCALE)
        if table.summaries.empty or not (known := taught_by(examples, shares >= 0)):
            return None
        baseline = BaselineCurve.fit(known)
        features, examples, heard = with_features(table, examples, baseline)
        examples = replace(examples, cuts=_ageless(examples.cuts))
        if not features.statistics or not (taught := taught_by(examples, heard)) or len(taught.cuts.by_cutter) < 2:
            return None
        ensemble = Ensemble.fit(taught, baseline, features.secondary)
        readings, folds = np.empty(len(taught.score)), taught.folds(CONSTANTS.calibration_folds)
        for fold in np.unique(folds):
            others, own = taught[np.flatnonzero(folds != fold)], np.flatnonzero(folds == fold)
            readings[own] = _readings(Ensemble.fit(others, baseline, features.secondary), taught.cuts[own], baseline)
        tools = len(taught.cuts.by_cutter)
        # As in the wear tracker, an inner fit is moved towards the final one by the share of the tools that it lacked,
        # but only as far as it follows life by itself: the final fit can follow even noise.
        skill = max(Agreement.of(readings[:, None], taught).pooled[0], 0) ** 2
        readings += skill * (_readings(ensemble, taught.cuts, baseline) - readings) / tools
        weights = np.concatenate([np.full(len(rows), 1 / len(rows)) for rows in taught.cuts.by_cutter])
        terms = np.c_[np.ones(len(weights)), _SCALE.to_um(taught.score)]
        start, gain = np.linalg.lstsq(terms * weights[:, None] ** 0.5, readings * weights**0.5)[0]
        squares = weights @ (readings - terms @ [start, gain]) ** 2 + _PRIOR_TOOLS * _USUAL_SCATTER**2
        scatter = _WIDENING * np.sqrt(squares / (tools + _PRIOR_TOOLS))
        sensors = SensorModel(features=features, ensemble=ensemble, share=1)
        return cls(sensors=sensors, baseline=baseline, start=start, gain=gain, scatter=scatter) if gain > 0 else None

    def read(self, table: CutTable, usage: Usage) -> tuple[Array, Array, Mask]:
        """Return each row's reading, its scatter, and whether the cut was heard."""
        self.sensors.require_inputs(table)
        features, ensemble = self.sensors.features, self.sensors.ensemble
        values = features.read(table)
        cuts = _ageless(with_statistics(cuts_of(table, usage), features, values, self.baseline))
        missing = self.sensors.missing(values)
        return _readings(ensemble, cuts, self.baseline), self.scatter * np.sqrt(1 + missing), missing < 1

    def log_likelihood(self, readings: Array, scatter: Array, shares: Array) -> Array:
        """Return it up to a constant in each row, for `shares` of shape `(cuts, lives)`."""
        expected = self.start + self.gain * np.minimum(shares, 1)
        return log_student((readings[:, None] - expected) / scatter[:, None], _FREEDOM)


def _ageless(cuts: Cuts) -> Cuts:
    return replace(cuts, age=np.ones_like(cuts.age))


def _readings(ensemble: Ensemble, cuts: Cuts, baseline: BaselineCurve) -> Array:
    """Return the members' mean. Each is held near a life's range, so one that extrapolates cannot run away."""
    scores = np.array([member.score(cuts, baseline) for member in ensemble.members])
    return np.clip(2 * scores - _SCALE.offset, *_SHARES).mean(axis=0)
