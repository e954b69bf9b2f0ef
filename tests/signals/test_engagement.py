import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from toolwear_ml.signals.engagement import in_cut_stretches

SAMPLES = 20_000
WHOLE = [[0, SAMPLES]]
seeds = st.integers(0, 1_000)


def milling(*passes, channels=3, seed=0, noise=0.05):
    rng = np.random.default_rng(seed)
    time = np.arange(SAMPLES)
    engaged = sum(((time >= start) & (time < stop)) for start, stop in passes)
    teeth = 0.5 + np.sin(time / 5 + rng.uniform(0, 6, (channels, 1)))
    return (engaged * teeth + rng.normal(0, noise, (channels, SAMPLES))).astype(np.float32)


def assert_fits_inside(found, passes):
    assert len(found) == len(passes)
    for (start, stop), (enters, leaves) in zip(found, passes, strict=True):
        assert enters <= start <= enters + 200
        assert leaves - 200 <= stop <= leaves


@given(st.integers(200, 9_000), st.integers(1_000, 10_500), st.integers(1, 8), seeds)
def test_the_stretch_holds_no_air_and_nearly_all_of_the_cut(enters, length, channels, seed):
    passes = [(enters, enters + length)]
    assert_fits_inside(in_cut_stretches(milling(*passes, channels=channels, seed=seed)), passes)


@given(st.integers(1, 8), seeds, st.floats(0, 3))
def test_a_recording_without_air_is_kept_whole(channels, seed, noise):
    values = milling((0, SAMPLES), channels=channels, seed=seed, noise=noise)
    assert in_cut_stretches(values).tolist() == WHOLE


@given(st.integers(-20, 20), st.sampled_from([-1, 1]), seeds)
def test_units_and_polarity_do_not_matter(power, sign, seed):
    values = milling((3_000, 15_000), seed=seed)
    np.testing.assert_array_equal(in_cut_stretches(values * sign * 2.0**power), in_cut_stretches(values))


@pytest.mark.parametrize("noise", [0, 0.05])
def test_air_between_passes_splits_them(noise):
    passes = [(1_000, 7_000), (9_000, 13_000), (15_000, SAMPLES)]
    assert_fits_inside(in_cut_stretches(milling(*passes, noise=noise)), passes)


def test_an_offset_sensor_still_shows_entry():
    assert_fits_inside(in_cut_stretches(milling((4_000, SAMPLES)) - 90), [(4_000, SAMPLES)])


def test_a_motor_load_without_ripple_shows_the_cut_by_its_level():
    load = 1 + milling((0, 0), channels=1)
    load[:, 5_000:16_000] += 4
    assert_fits_inside(in_cut_stretches(load), [(5_000, 16_000)])


def test_the_spaces_between_teeth_are_not_air():
    teeth = [(start, start + 600) for start in range(400, SAMPLES, 1_000)]
    assert_fits_inside(in_cut_stretches(milling(*teeth)), [(400, SAMPLES)])


@pytest.mark.parametrize("channels", [1, 3, 8])
def test_a_sensor_jump_is_not_entry(channels):
    values = milling((0, SAMPLES), channels=channels)
    values[0, 8_000:] += 50
    assert in_cut_stretches(values).tolist() == WHOLE


def test_drift_is_not_entry():
    values = milling((0, SAMPLES)) + np.linspace(0, 20, SAMPLES, dtype=np.float32)
    assert in_cut_stretches(values).tolist() == WHOLE


def test_a_burst_of_chatter_does_not_make_the_rest_air():
    values = milling((0, SAMPLES), channels=7)
    values[:3, 9_000:11_000] *= 8
    assert in_cut_stretches(values).tolist() == WHOLE


def test_one_failing_sensor_is_not_exit():
    values = milling((0, SAMPLES))
    values[0, 15_000:] = 0
    assert in_cut_stretches(values).tolist() == WHOLE


@pytest.mark.parametrize(("burst", "gain"), [(slice(9_000, 9_500), 20), (slice(2_000, 6_000), 4)])
def test_a_lone_channel_does_not_take_a_burst_for_the_cut(burst, gain):
    values = milling((0, SAMPLES), channels=1)
    values[:, burst] *= gain
    assert in_cut_stretches(values).tolist() == WHOLE
