import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from toolwear_ml.signals.gaps import fill_gaps, longest_fillable_gap, runs_of

masks = st.lists(st.booleans(), min_size=1, max_size=60).map(np.array)


@given(masks)
def test_runs_cover_exactly_the_mask(mask):
    runs = runs_of(mask)
    assert [i for start, stop in runs for i in range(start, stop)] == list(np.flatnonzero(mask))
    assert (runs[1:, 0] > runs[:-1, 1]).all()


@given(masks, st.integers(0, 6), st.floats(-10, 10))
def test_a_line_is_restored_in_short_interior_gaps_and_nowhere_else(missing, longest, slope):
    line = (3 + slope * np.arange(len(missing))).astype(np.float32)
    holed = np.where(missing, np.float32("nan"), line)
    expected = line.copy()
    for start, stop in runs_of(missing):
        if start == 0 or stop == len(line) or stop - start > longest:
            expected[start:stop] = np.nan

    filled = fill_gaps(holed, longest)

    np.testing.assert_allclose(filled, expected, atol=1e-3)
    np.testing.assert_array_equal(filled[~missing], line[~missing])
    np.testing.assert_array_equal(np.isnan(holed), missing)


def test_the_longest_filled_gap_grows_with_the_recording_within_bounds():
    assert [longest_fillable_gap(samples) for samples in (64, 3_000, 220_000)] == [4, 30, 100]
