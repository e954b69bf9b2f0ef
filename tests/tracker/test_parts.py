"""The tracker's own arithmetic, against plainer ways to the same numbers."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from toolwear_ml.tracker.calibration import Calibration
from toolwear_ml.tracker.constants import CONSTANTS, Z_90
from toolwear_ml.tracker.course import Course
from toolwear_ml.tracker.inspections import InspectionFilter
from toolwear_ml.tracker.process import matern

seeded = settings(max_examples=20, deadline=None, derandomize=True, database=None)


@seeded
@given(st.integers(0, 10**6))
def test_the_filter_equals_the_gaussian_process_that_it_stands_for(seed):
    rng = np.random.default_rng(seed)
    progress, lead, variances = np.sort(rng.uniform(0, 2, 9)), rng.normal(size=9), rng.uniform(0.01, 1, 6)
    # A steep trend keeps the floor of the latest measurement out of the way.
    trend, residual = 100.0 * np.arange(9), rng.normal(size=9)
    course = Course(trend, trend, trend - lead, progress, np.zeros(9))
    score, spread = InspectionFilter(variances=variances).follow(course, trend + residual)

    a, b = progress[:, None], progress
    bends = matern((a - b) / CONSTANTS.bend_length)
    kernel = np.tensordot(
        variances, [a * b * 0 + 1, a * b, np.minimum(a, b), bends, np.outer(lead, lead), np.eye(9)], 1
    )
    gain = np.linalg.solve(kernel[:8, :8], kernel[:8, 8])
    assert score[8] - trend[8] == pytest.approx(gain @ residual[:8])
    assert spread[8] ** 2 == pytest.approx(kernel[8, 8] - gain @ kernel[:8, 8])


def test_a_cutter_with_many_measurements_counts_no_more_in_the_interval():
    def cutter(cuts, error):
        flat = np.ones(cuts)
        return Course(flat, flat, flat, np.linspace(0, 1, cuts), 0 * flat), flat + error

    cutters = [cutter(1000, 0.01), cutter(5, 0.01), cutter(5, 0.2)]
    calibration = Calibration.fit(cutters, InspectionFilter.fit([]))
    assert Z_90 * calibration.spread(cutters[0][0])[0] == pytest.approx(0.2)
