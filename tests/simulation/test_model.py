import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from toolwear_ml.records import CleanedCut, Recording
from toolwear_ml.signals.cleaning import clean
from toolwear_ml.signals.summary import summarise
from toolwear_ml.simulation.cutter import Cutter
from toolwear_ml.simulation.forces import revolution_forces
from toolwear_ml.simulation.sensors import record_cut

CHANNELS = ("Fx", "Fy", "Fz", "Vx", "Vy", "Vz", "AE")
NO_RUN_OUT = np.zeros(3)


def harmonics(wear_um, run_out=NO_RUN_OUT):
    forces = revolution_forces(np.array(wear_um, float), run_out)
    return 2 * np.abs(np.fft.rfft(forces)) / forces.shape[1]


@given(st.integers(0, 10_000))
def test_wear_rises_fast_then_slowly_then_fast_through_all_stages(seed):
    cutter = Cutter.draw(np.random.default_rng(seed), drifts=False)
    wear = np.array([cutter.wear_um(life) for life in np.linspace(0, 1, 13)])
    steps = np.diff(wear, axis=0)
    assert (steps > 0).all()
    assert (steps[0] > steps[1:-1].min(axis=0)).all()
    assert steps[-4:].sum() > steps[2:6].sum()
    assert set(np.searchsorted([66, 165], wear.max(axis=1))) == {0, 1, 2}


def test_only_unequal_flutes_show_at_the_spindle_frequency():
    assert harmonics([100, 100, 100])[:, 1].max() < 1e-9
    assert harmonics([100, 100, 120])[:, 1].min() > 0.5
    assert harmonics([100, 100, 100], np.array([0.3, -0.3, 0]))[0, 1] > 0.1


def test_tooth_harmonics_are_near_those_of_phm_c1_cut_158():
    ratio = harmonics([102, 98, 102])[:, [3, 6]] / [[6.2, 13.5], [4.7, 4.6], [19.3, 2.6]]
    assert np.abs(np.log(ratio)).max() < np.log(1.5)


def test_drift_moves_the_zero_and_not_the_swing():
    steady, drifting = (Cutter.draw(np.random.default_rng(0), drifts) for drifts in (False, True))
    life = drifting.drift_starts + 0.09
    plain, drifted = (record_cut(each, life, 1_000, np.random.default_rng(0)) for each in (steady, drifting))
    assert np.abs(drifted - plain).max() > 14
    np.testing.assert_allclose(drifted.std(axis=1), plain.std(axis=1))
    assert not drifting.drift(life + 0.02).any()


def test_cleaning_takes_only_entry_and_exit_from_a_full_size_cut():
    rng = np.random.default_rng(0)
    values = record_cut(Cutter.draw(rng, drifts=False), 0, 220_000, rng).round(3).astype(np.float32)
    cleaned = clean(Recording(CHANNELS, values))
    assert cleaned.faults == ()
    assert cleaned.start > 0.004 * 220_000
    assert 0.95 < cleaned.values.shape[1] / 220_000 < 0.99


@pytest.mark.parametrize("cut", [20, 80, 158, 230, 300])
def test_statistics_are_calibrated_to_the_real_cutters(real_data, cut):
    paths = real_data.glob("phm2010-summary/*/summary.csv")
    real = pd.concat(pd.read_csv(path, index_col="cut").loc[cut - 10 : cut + 10] for path in paths).median()
    rows = []
    for seed in range(40):
        rng = np.random.default_rng(seed)
        values = record_cut(Cutter.draw(rng, drifts=False), (cut - 1) / 314, 5_000, rng)
        rows.append(summarise(CleanedCut(CHANNELS, values.astype(np.float32), 0, 5_000)))
    ratio = pd.DataFrame(rows).median() / real
    amplitudes = ratio.filter(regex="_(std|rms)$")
    means = ratio[["Fx_mean", "Fy_mean", "Fz_mean", "AE_mean"]]
    assert amplitudes.between(1 / 1.5, 1.5).all(), amplitudes
    assert means.between(1 / 2, 2).all(), means
