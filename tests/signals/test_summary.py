import numpy as np
import pandas as pd
import pytest
import pywt
from scipy import stats

from toolwear_ml.records import CleanedCut
from toolwear_ml.signals.summary import STATISTICS, summarise

pytestmark = pytest.mark.filterwarnings("error")

BANDS = [f"band{number}" for number in range(1, 9)]
SIGNAL = np.random.default_rng(0).gamma(2, size=4_096).astype(np.float32) - 3


def summary_of(signal):
    summary = summarise(CleanedCut(("x",), np.array([signal], np.float32), 0, len(signal)))
    return pd.Series(summary).rename(lambda name: name.removeprefix("x_"))


@pytest.mark.parametrize("offset", [0, -10_000])
def test_amplitudes_equal_numpy_and_scipy(offset):
    x = (SIGNAL + offset).astype(np.float64)
    expected = {
        "max": x.max(),
        "min": x.min(),
        "peak": np.abs(x).max(),
        "mean_abs": np.abs(x).mean(),
        "range": np.ptp(x),
        "mean": x.mean(),
        "std": x.std(),
        "rms": np.sqrt(np.mean(x**2)),
        "skew": stats.skew(x),
        "kurtosis": stats.kurtosis(x),
    }
    assert summary_of(x)[list(expected)].to_dict() == pytest.approx(expected)


def test_bands_equal_pywavelets_haar_packets_in_frequency_order():
    packets = pywt.WaveletPacket(SIGNAL.astype(np.float64), "haar").get_level(3, order="freq")
    energy = np.array([np.sum(packet.data**2) for packet in packets])
    np.testing.assert_allclose(summary_of(SIGNAL)[BANDS], energy / energy.sum())


def test_gaps_are_left_out():
    holed = SIGNAL.copy()
    holed[800:1_600] = np.nan
    same_samples = summary_of(np.delete(SIGNAL, slice(800, 1_600)))
    np.testing.assert_allclose(summary_of(holed)[list(STATISTICS[:18])], same_samples[list(STATISTICS[:18])])


@pytest.mark.parametrize("signal", [[np.nan] * 100, []])
def test_a_channel_without_samples_has_every_key_and_no_value(signal):
    summary = summary_of(signal)
    assert tuple(summary.index) == STATISTICS
    assert summary.isna().all()


def test_a_channel_clipped_throughout_has_a_neutral_shape():
    summary = summary_of([9.995] * 100)
    assert list(summary[["std", "skew", "kurtosis", "band1"]]) == pytest.approx([0, 0, 0, 1])


def test_columns_and_band_order_match_the_real_phm_summaries(real_data):
    real = pd.read_csv(real_data / "phm2010-summary/c1/summary.csv", index_col="cut").loc[158]
    real = real.filter(like="Fz_").rename(lambda name: name.removeprefix("Fz_"))
    assert set(real.index) <= set(STATISTICS)

    # That cut's Fz is mostly two tones. Smoother wavelets would leak far less of them into these bands.
    phase = 2 * np.pi * 520 * np.arange(50_000) / 50_000
    rebuilt = summary_of(real["mean"] + 19.3 * np.sin(phase) + 2.6 * np.sin(2 * phase))
    leaking = ["band1", "band2", "band4", "band8"]
    np.testing.assert_allclose(rebuilt[leaking], real[leaking], rtol=0.25)
