"""Wear scores with their spread: a regression, corrected by the running cutter's inspections."""

from dataclasses import replace
from itertools import product
from typing import Self

import numpy as np
from numpy.typing import NDArray
from scipy.special import ndtri

from toolwear_ml.tracker.design import Columns, Design
from toolwear_ml.tracker.residuals import Process, Track
from toolwear_ml.tracker.ridges import Examples
from toolwear_ml.tracker.stored import Array, Stored

COVERAGE = 0.9
REACH = float(ndtri(0.5 + COVERAGE / 2))

_CONDITION_PENALTIES = (1e6, 1.0, 0.1, 0.01)
_SIGNAL_PENALTIES = (0.003, 0.01, 0.03)
_VIEWS = (("level",), ("highest",), ("level", "curved"))
_REHEARSED_INSPECTIONS = (3, 6, 12)
LK0 = 0.1
LK = 0.3
LB = 1
LB1 = 100


def clock_coefficients(examples: Examples) -> Array:
    return examples.average(_members(examples, LK0, LB))


def sensor_coefficients(examples: Examples) -> Array:
    """Age is shrunk harder than in the clock model, so that the signals can take over from it."""
    return examples.average(
        [
            member | dict.fromkeys(view, penalty)
            for member, view, penalty in product(_members(examples, LK, LB1), _VIEWS, _SIGNAL_PENALTIES)
        ]
    )


def _members(examples: Examples, age: float, bends: float) -> list[dict[str, float]]:
    shared = {"intercept": 1e-9, "age": age / examples.cutters, "bends": bends / examples.cutters}
    comparable = "conditions" in examples.blocks and examples.cutters > 2
    return [shared | {"conditions": penalty} for penalty in _CONDITION_PENALTIES[: None if comparable else 1]]


class Estimator(Stored):
    coefficients: Array
    clock: Array
    process: Process

    @classmethod
    def fit(
        cls, design: Design, columns: Columns, coefficients: Array, clock: Array, inspected: bool
    ) -> Self:
        """The spread comes from each training cutter's errors under the coefficients fitted without it."""
        tracks = [track for _, track in out_of_fold(design, columns, coefficients, clock)]
        tracks = tracks if len(tracks) > 1 else []
        process = Process.fit(tracks)
        misses = [miss for track in tracks for miss in _rehearse(process, track, inspected)]
        return cls(
            coefficients=coefficients[-1],
            clock=clock[-1],
            process=process.scaled(_widening(misses, len(tracks))),
        )

    def estimate(self, design: Design, columns: Columns, rows: NDArray[np.intp]) -> tuple[Array, Array]:
        """Score and spread of one cutter's `rows`, each given the measurements of earlier rows."""
        score, track = _track(design, columns, rows, self.coefficients, self.clock)
        correction, spread = self.process.follow(track)
        return score + correction, spread


def out_of_fold(
    design: Design, columns: Columns, coefficients: Array, clock: Array
) -> list[tuple[Array, Track]]:
    folds = len(coefficients) - 1
    return [
        _track(design, columns, rows, coefficients[number % folds], clock[number % folds])
        for number, rows in enumerate(columns.cutters)
    ]


def _track(
    design: Design, columns: Columns, rows: NDArray[np.intp], coefficients: Array, clock: Array
) -> tuple[Array, Track]:
    age = columns.age[rows]
    score, by_clock = (
        design.extended(columns.matrix[rows] @ fitted, age) for fitted in (coefficients, clock)
    )
    return score, Track(design.progress(age, by_clock), score - by_clock, columns.measured[rows] - score)


def _rehearse(process: Process, track: Track, inspected: bool) -> list[float]:
    """Errors in spreads, before any inspection or else after a few, a handful and a dozen of them."""
    measured, misses = track.measured, []
    strides = {max(1, len(measured) // count) for count in _REHEARSED_INSPECTIONS}
    for seen in (
        [measured[stride - 1 :: stride] for stride in sorted(strides)] if inspected else [measured[:0]]
    ):
        known = np.full_like(track.residual, np.nan)
        known[seen] = track.residual[seen]
        correction, spread = process.follow(replace(track, residual=known))
        scored = measured[measured > seen[0]] if inspected else measured
        misses += list(np.abs(track.residual - correction)[scored] / spread[scored])
    return misses


def _widening(misses: list[float], cutters: int) -> float:
    if len(misses) < 10:
        return 1.0
    return max(float(np.quantile(misses, COVERAGE)) / REACH, 0.1)
