"""Wear scores with their spread: a regression, corrected by the running cutter's inspections."""

from dataclasses import replace
from typing import Self

import numpy as np
from numpy.typing import NDArray
from scipy.special import ndtri

from toolwear_ml.tracker.design import Columns, Design
from toolwear_ml.tracker.regression import Regression
from toolwear_ml.tracker.residuals import Process, Track
from toolwear_ml.tracker.stored import Array, Stored

COVERAGE = 0.9
REACH = float(ndtri(0.5 + COVERAGE / 2))

_REHEARSED_INSPECTIONS = (3, 6, 12)
_FEWEST_MISSES = 10
_LEAST_SPREAD = 0.14
_UNSEEN_CUTTER_SPREAD, _UNSEEN_CONDITIONS_SPREAD = 0.08, 0.12


class Estimator(Stored):
    blend: Array
    clock: Array
    process: Process

    @classmethod
    def fit(cls, design: Design, columns: Columns, regression: Regression, inspected: bool) -> Self:
        """The spread comes from each training cutter's errors under the coefficients fitted without it."""
        cutters, blend = len(columns.cutters), regression.blend
        # An inner fold's sensor model lacks a cutter, so its errors overstate the final model's.
        nearer = replace(regression, blend=blend + regression.share / cutters * (blend[-1] - blend))
        tracks = [track for _, track in out_of_fold(design, columns, nearer)] if cutters > 1 else []
        process = Process.fit(tracks)
        misses = [miss for track in tracks for miss in _rehearse(process, track, inspected)]
        factor = np.quantile(misses, COVERAGE) / REACH if len(misses) >= _FEWEST_MISSES else 1
        # A few cutters cannot show how much cutters differ, least of all under other conditions.
        least = 0.1
        if tracks and not inspected:
            usual = np.mean([process.spread(track).mean() for track in tracks])
            least = _LEAST_SPREAD / (cutters + 1) / usual
        unseen = _UNSEEN_CUTTER_SPREAD * (1 - design.level_trust)
        unseen += _UNSEEN_CONDITIONS_SPREAD * design.clock.has_conditions
        process = process.widened(max(factor, least), unseen / cutters)
        return cls(blend=blend[-1], clock=regression.clock[-1], process=process)

    def estimate(self, design: Design, columns: Columns, rows: NDArray[np.intp]) -> tuple[Array, Array]:
        """Score and spread of one cutter's `rows`, each given the measurements of earlier rows."""
        score, track = _track(design, columns, rows, self.blend, self.clock)
        correction, spread = self.process.follow(track)
        # Untried conditions leave the rate of wear open until inspections show it.
        untried = _UNSEEN_CONDITIONS_SPREAD * columns.unfamiliar[rows] * spread / self.process.spread(track)
        return score + correction, np.hypot(spread, untried)


def out_of_fold(design: Design, columns: Columns, regression: Regression) -> list[tuple[Array, Track]]:
    folds = len(regression.blend) - 1
    return [
        _track(design, columns, rows, regression.blend[number % folds], regression.clock[number % folds])
        for number, rows in enumerate(columns.cutters)
    ]


def _track(design: Design, columns: Columns, rows: NDArray[np.intp], blend: Array, clock: Array) -> tuple[Array, Track]:
    age = columns.age[rows]
    score, by_clock = (design.extended(columns.matrix[rows] @ fitted, age) for fitted in (blend, clock))
    return score, Track(design.progress(age, by_clock), score - by_clock, columns.measured[rows] - score)


def _rehearse(process: Process, track: Track, inspected: bool) -> list[float]:
    """Errors in spreads: before any inspection, or else between a few, a handful and a dozen of them."""
    measured, misses = track.measured, []
    strides = {max(1, len(measured) // count) for count in _REHEARSED_INSPECTIONS}
    for seen in [measured[stride - 1 :: stride] for stride in sorted(strides)] if inspected else [measured[:0]]:
        known = np.full_like(track.residual, np.nan)
        known[seen] = track.residual[seen]
        correction, spread = process.follow(replace(track, residual=known))
        scored = measured[measured > seen[0]] if inspected else measured
        misses += list(np.abs(track.residual - correction)[scored] / spread[scored])
    return misses
