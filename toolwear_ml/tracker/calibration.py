"""The interval's width, from the errors of training cutters that were held out."""

from collections.abc import Sequence
from typing import Self

import numpy as np

from toolwear_ml.tracker.constants import CONSTANTS, COVERAGE, Z_90
from toolwear_ml.tracker.course import Course
from toolwear_ml.tracker.inspections import InspectionFilter
from toolwear_ml.tracker.stored import Array, Stored


class Calibration(Stored):
    """Before any inspection, a score's spread is `factor` times a shape that is `usual` where sensors add nothing.

    After one, it is `inspected_factor` times the filter's.
    """

    usual: float
    factor: float
    inspected_factor: float

    @classmethod
    def fit(cls, cutters: Sequence[tuple[Course, Array]], inspections: InspectionFilter) -> Self:
        errors = [np.abs(measured - course.score) for course, measured in cutters]
        usual = max(_spread(errors, CONSTANTS.default_spread), CONSTANTS.least_spread)
        shaped = [own / _shape(usual, course) for own, (course, _) in zip(errors, cutters, strict=True)]
        rehearsed = [_rehearsed(inspections, *cutter) for cutter in cutters]
        return cls(usual=usual, factor=_spread(shaped, 1.0), inspected_factor=_spread(rehearsed, 1.0))

    def spread(self, course: Course) -> Array:
        return self.factor * _shape(self.usual, course)


def _shape(usual: float, course: Course) -> Array:
    """Return a spread that grows with how far the sensors have moved the estimate from the baseline."""
    return np.hypot(usual, CONSTANTS.lead_spread * (course.score - course.path))


def _spread(errors: Sequence[Array], default: float) -> float:
    """Return the spread whose interval covers these cutters' errors, with each cutter weighted alike.

    The level is a little above the coverage, as in conformal prediction, because the next cutter is one more.
    """
    cutters = [known for own in errors if len(known := own[~np.isnan(own)])]
    if len(cutters) < 2:
        return default
    weights = np.concatenate([np.full(len(own), 1 / len(own)) for own in cutters])
    level = COVERAGE + CONSTANTS.calibration_margin / len(cutters)
    return float(np.quantile(np.concatenate(cutters), level, weights=weights, method="inverted_cdf")) / Z_90


def _rehearsed(inspections: InspectionFilter, course: Course, measured: Array) -> Array:
    """Return the errors, in the filter's spreads, had the cutter been inspected rarely, now and then, or often."""
    rows, errors = np.flatnonzero(~np.isnan(measured)), []
    for stride in sorted({max(1, len(rows) // count) for count in CONSTANTS.rehearsed_inspections}):
        shown = np.where(np.isin(np.arange(len(measured)), rows[stride - 1 :: stride]), measured, np.nan)
        score, spread = inspections.follow(course, shown)
        errors.append(np.abs(measured - score) / spread)
    return np.concatenate(errors)
