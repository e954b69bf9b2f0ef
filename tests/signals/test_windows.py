import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from toolwear_ml.errors import InputError
from toolwear_ml.records import CleanedCut
from toolwear_ml.settings import Settings
from toolwear_ml.signals.windows import Imaging, spread_windows

CHANNELS = ("a", "b", "c", "d")


def ramp(channels, samples):
    return np.tile(np.arange(samples, dtype=np.float32), (channels, 1))


@given(st.integers(0, 3000), st.integers(1, 300), st.integers(1, 20))
def test_windows_are_unbroken_stretches_that_never_overlap(samples, length, most):
    windows = spread_windows(ramp(2, samples), length, most)

    assert windows.shape == (min(most, samples // length), 2, length)
    assert (np.diff(windows, axis=-1) == 1).all()
    assert (np.diff(windows[:, 0, 0]) >= length).all()


def test_windows_span_the_cut():
    starts = spread_windows(ramp(1, 100_000), 250, 14)[:, 0, 0]

    assert starts[0] < 5_000
    assert starts[-1] > 95_000


@given(st.integers(0, 4000), st.integers(1, 900))
def test_windows_avoid_a_long_gap(start, length):
    values = ramp(3, 5000)
    values[1, start : start + length] = np.nan

    windows = spread_windows(values, 250, 14)

    assert len(windows) == 14
    assert not np.isnan(windows).any()


def test_a_dead_channel_costs_the_cut_nothing_else():
    values = ramp(3, 5000)
    values[0] = np.nan

    windows = spread_windows(values, 250, 14)

    assert len(windows) == 14
    assert np.isnan(windows[:, 0]).all()
    assert not np.isnan(windows[:, 1:]).any()


def test_a_cut_with_no_signal_has_no_windows():
    assert len(spread_windows(np.full((3, 5000), np.nan, np.float32), 250, 14)) == 0


@pytest.mark.parametrize(
    ("rate", "rpm", "size", "samples"),
    [(50_000, 10_400, 256, 2019), (300, 1800, 64, 70), (300, 1800, 256, 256), (250, None, 64, 2000)],
)
def test_an_image_is_seven_revolutions_and_never_less_than_its_side(rate, rpm, size, samples):
    assert Imaging.of(Settings(image_size=size), CHANNELS, rate, rpm).length == samples


def test_image_channels_are_a_setting():
    values = np.arange(4, dtype=np.float32)[:, None] * np.ones(5000, np.float32)
    imaging = Imaging.of(Settings(image_channels=["d", "b"]), CHANNELS, 250, None)

    vectors = imaging(CleanedCut(CHANNELS, values, 0, 5000))

    assert vectors.shape == (2, 2, 64)
    assert vectors[0, :, 0].tolist() == [3, 1]
    with pytest.raises(InputError, match="names Fq, but the cuts have a, b, c, d"):
        Imaging.of(Settings(image_channels=["Fq"]), CHANNELS, 250, None)
