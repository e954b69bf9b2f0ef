import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from toolwear_ml.records import Fault, Recording
from toolwear_ml.signals.cleaning import clean

pytestmark = pytest.mark.filterwarnings("error")

CHANNELS = ("x", "y", "z")
SAMPLES = 10_000


@pytest.fixture
def values():
    noise = np.random.default_rng(0).normal(0, 0.2, (3, SAMPLES))
    return (np.sin(np.arange(SAMPLES) / 5) + noise).astype(np.float32)


def found(cleaned):
    return [(fault.kind, fault.channel) for fault in cleaned.faults]


def test_a_healthy_cut_is_unchanged_and_keeps_the_readers_faults(values):
    earlier = (Fault("truncated", "the header promises more rows"),)
    cleaned = clean(Recording(CHANNELS, values, earlier))
    np.testing.assert_array_equal(cleaned.values, values)
    assert (cleaned.start, cleaned.recorded_samples, cleaned.faults) == (0, SAMPLES, earlier)


def test_only_short_interior_gaps_are_filled(values):
    values[0, 100:110] = values[1, :3] = values[1, 4_000:5_000] = values[1, -2:] = np.nan
    cleaned = clean(Recording(CHANNELS, values))
    np.testing.assert_allclose(cleaned.values[0, 99:111], np.linspace(*values[0, [99, 110]], 12), atol=1e-6)
    np.testing.assert_array_equal(cleaned.values[1], values[1])
    assert found(cleaned) == [("gap", "y")]
    assert np.isnan(values[0, 100]), "the recording itself is left alone"


def test_much_filling_is_reported(values):
    values[0, 1:-1:2] = np.nan
    cleaned = clean(Recording(CHANNELS, values))
    assert found(cleaned) == [("filled_gaps", "x")]
    assert np.isfinite(cleaned.values).all()


@pytest.mark.parametrize(
    ("where", "value", "kind"),
    [
        (slice(None), 0, "dead"),
        (slice(1, None), 2.5, "dead"),
        (slice(None), np.nan, "missing"),
        (slice(3_000, None), np.nan, "missing"),
        (slice(500, 700), 1e34, "corrupt"),
        (slice(500, 700), -1e9, "corrupt"),
        (slice(None), np.inf, "corrupt"),
        (slice(None, None, 7), 1e-33, "corrupt"),
    ],
)
def test_a_bad_channel_is_blanked_and_the_others_kept(values, where, value, kind):
    values[1, where] = value
    cleaned = clean(Recording(CHANNELS, values))
    assert found(cleaned) == [(kind, "y")]
    assert np.isnan(cleaned.values[1]).all()
    np.testing.assert_array_equal(cleaned.values[[0, 2]], values[[0, 2]])


@pytest.mark.parametrize("spike", [300, -9_999, 1e30, np.inf])
def test_spikes_are_removed(values, spike):
    values[2, [1_000, 7_001]] = spike
    cleaned = clean(Recording(CHANNELS, values))
    assert found(cleaned) == [("spikes", "z")]
    assert np.abs(cleaned.values).max() < 3


@pytest.mark.parametrize("rails", [(None, 0.9), (-1.1, None), (-0.8, 0.8)])
def test_a_clipped_channel_is_reported_and_kept(values, rails):
    values[0] = values[0].clip(*rails)
    cleaned = clean(Recording(CHANNELS, values))
    assert found(cleaned) == [("clipped", "x")]
    np.testing.assert_array_equal(cleaned.values, values)


def test_what_a_stuck_sensor_wrote_is_blanked(values):
    values[0, 6_000:] = 0.25
    cleaned = clean(Recording(CHANNELS, values))
    assert found(cleaned) == [("stuck", "x")]
    np.testing.assert_array_equal(np.isnan(cleaned.values[0]), np.arange(SAMPLES) >= 6_000)


def test_staircases_coarse_steps_and_pure_tones_are_healthy(values):
    staircase = np.repeat(values[0, :20], SAMPLES // 20)
    tone = np.sin(np.arange(SAMPLES) / 5).round(2)
    shapes = np.array([staircase, values[1].round(), tone, values[2].clip(0)], np.float32)
    cleaned = clean(Recording(("staircase", "coarse", "tone", "rectified"), shapes))
    assert found(cleaned) == []
    np.testing.assert_array_equal(cleaned.values, shapes)


def test_air_is_trimmed_at_the_ends_and_blanked_between_passes(values):
    air = np.zeros(SAMPLES, bool)
    air[:1_000] = air[4_000:5_000] = air[9_000:] = True
    values[:, air] = 0
    cleaned = clean(Recording(CHANNELS, values), is_one_cut=True)
    kept = cleaned.start + np.flatnonzero(~np.isnan(cleaned.values[0]))
    assert not air[kept].any()
    assert len(kept) > 6_700
    np.testing.assert_array_equal(cleaned.values[:, kept - cleaned.start], values[:, kept])
    assert found(cleaned) == []


def test_a_recording_that_is_mostly_air_keeps_its_cut_and_says_so(values):
    values[:, :7_000] /= 50
    values[:, 7_500:] /= 50
    cleaned = clean(Recording(CHANNELS, values))
    assert 7_000 <= cleaned.start < cleaned.start + 350 < cleaned.start + cleaned.values.shape[1] <= 7_500
    assert found(cleaned) == [("mostly_air", None)]


@pytest.mark.parametrize(("samples", "kind"), [(0, "too_short"), (63, "too_short"), (500, "unusable")])
def test_a_hopeless_cut_is_set_aside_with_its_reason(samples, kind):
    cleaned = clean(Recording(CHANNELS, np.zeros((3, samples), np.float32)))
    assert not cleaned.usable
    assert (cleaned.values.shape, cleaned.recorded_samples) == ((3, 0), samples)
    assert cleaned.faults[-1].kind == kind


@given(arrays(np.float32, st.tuples(st.just(3), st.integers(0, 40))), st.integers(1, 60), st.booleans())
def test_any_floats_give_finite_samples_or_a_reason(pattern, times, tiled):
    values = np.tile(pattern, times) if tiled else np.repeat(pattern, times, axis=1)
    cleaned = clean(Recording(CHANNELS, values))
    assert cleaned.values.dtype == np.float32
    assert not np.isinf(cleaned.values).any()
    assert np.isfinite(cleaned.values).any() if cleaned.usable else cleaned.faults
