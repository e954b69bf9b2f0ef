import re
import tomllib

import numpy as np
import pandas as pd
import pytest

from toolwear_ml.data.cuts import read_cut
from toolwear_ml.signals.cleaning import clean
from toolwear_ml.signals.comparison import compare_recordings
from toolwear_ml.signals.summary import summarise

pytestmark = pytest.mark.system


def recordings_in(folder):
    channels = tomllib.loads((folder / "toolwear.toml").read_text()).get("channels")
    paths = sorted(folder.glob("*/*[0-9].csv"))
    return {(path.parent.name, int(re.findall(r"\d+", path.stem)[-1])): read_cut(path, channels) for path in paths}


@pytest.fixture(scope="module")
def nasa_recordings(real_data):
    return recordings_in(real_data / "nasa")


@pytest.fixture(scope="module")
def nasa(nasa_recordings):
    return {key: clean(recording) for key, recording in nasa_recordings.items()}


@pytest.fixture(scope="module")
def nuaa(real_data):
    return {key: clean(recording) for key, recording in recordings_in(real_data / "nuaa").items()}


def faults_of(cuts):
    return {(fault.kind, *key, fault.channel) for key, cut in cuts.items() for fault in cut.faults}


def compared(cuts):
    rows = {key: {"recorded_samples": cut.recorded_samples, **summarise(cut)} for key, cut in cuts.items()}
    frame = pd.DataFrame.from_dict(rows, orient="index").rename_axis(["cutter", "cut"])
    return {(fault.kind, fault.cutter, fault.cut, fault.channel) for fault in compare_recordings(frame)}


def test_nasa_loses_its_two_corrupt_cuts_and_reports_clipping(nasa):
    corrupt = {key for key, cut in nasa.items() if not cut.usable}
    assert corrupt == {("case02", 1), ("case12", 1)}
    assert {nasa[key].faults[-2].kind for key in corrupt} == {"corrupt"}
    others = [(kind, channel) for kind, *key, channel in faults_of(nasa) if tuple(key) not in corrupt]
    assert others == [("clipped", "smcDC")] * 44


def test_nasa_keeps_the_loaded_spindle_and_no_air(nasa, nasa_recordings):
    for key, cut in nasa.items():
        if cut.usable:
            current = nasa_recordings[key].values[cut.channels.index("smcDC")]
            idle, loaded = np.quantile(current, [0.005, 0.8])
            load = (current - idle) / (loaded - idle)
            kept = load[cut.start : cut.start + cut.values.shape[1]]
            assert kept[:250].mean() > 0.15 and kept[-250:].mean() > 0.15, key
            assert (kept > 0.8).sum() >= 0.99 * (load > 0.8).sum(), key
            assert np.isfinite(cut.values).all(), key


def test_nuaa_loses_nothing_and_reports_its_trailing_gap(nuaa):
    assert len(nuaa) == 116
    assert all(cut.values.shape[1] == cut.recorded_samples for cut in nuaa.values())
    assert faults_of(nuaa) == {("gap", "W2", 15, channel) for channel in ("moment_x", "moment_y", "torque")}
    assert sum(np.isnan(cut.values).sum() for cut in nuaa.values()) == 3 * 2_976


def test_comparison_finds_nasas_odd_length_and_flat_emission(nasa):
    assert compared(nasa) == {
        ("odd_length", "case12", 1, None),
        ("nearly_flat", "case06", 1, "AE_table"),
        ("nearly_flat", "case07", 4, "AE_table"),
    }


def test_comparison_finds_nuaas_lost_accelerometer(nuaa):
    lost = [("W5", cut) for cut in range(5, 9)] + [("W6", cut) for cut in range(1, 14)]
    assert compared(nuaa) == {("nearly_flat", *key, "vibration_1") for key in lost}


def test_comparison_is_quiet_on_phm(real_data):
    paths = sorted(real_data.glob("phm2010-summary/*/summary.csv"))
    summaries = pd.concat({path.parent.name: pd.read_csv(path, index_col="cut") for path in paths})
    assert len(summaries) == 6 * 315
    assert compare_recordings(summaries.rename_axis(["cutter", "cut"])) == []
