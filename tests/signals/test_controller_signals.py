"""Signals as a machine's controller gives them: slow, coarse, commanded, and loudest outside the cut."""

from itertools import pairwise

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import toolwear_ml as tw
from toolwear_ml.data.check import check_path
from toolwear_ml.data.cuts import read_cut
from toolwear_ml.records import Recording
from toolwear_ml.settings import Settings
from toolwear_ml.signals.cleaning import clean
from toolwear_ml.signals.summary import summarise
from toolwear_ml.signals.windows import Imaging, Windowing

NAN = np.nan


def cleaned(*rows, rate=None):
    return clean(Recording(tuple("abcdefgh"[: len(rows)]), np.array(rows, np.float32), sample_rate_hz=rate))


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    ("load", "mean"),
    [
        ([23, 25], 24),
        ([23] * 600, 23),
        ([20, 21, NAN, NAN, NAN, 25, 26], 23),
        ([NAN, NAN, NAN, NAN, 22, 24], 23),
        ([23] * 38 + [24, 62], 24),
        ([*range(20, 40), *[40] * 190], 39),
    ],
)
def test_a_slow_load_gives_a_summary_and_no_window(load, mean):
    cut = cleaned(load, np.zeros(len(load)), rate=1)

    assert {fault.kind for fault in cut.faults} <= {"gap", "filled_gaps"}
    assert (summarise(cut)["a_mean"], summarise(cut)["b_mean"]) == (pytest.approx(mean), 0)
    if len(load) < 64:
        assert len(Windowing.of(Settings())(cut)) == len(Imaging.of(Settings(), cut.channels, 1, 900)(cut)) == 0


@pytest.mark.parametrize(
    ("load", "rate", "kind"), [([0] * 30, 1, "unusable"), ([NAN] * 30, 1, "unusable"), (range(30), 5_000, "too_short")]
)
def test_no_load_and_a_stump_of_a_fast_recording_are_still_set_aside(load, rate, kind):
    cut = cleaned(load, rate=rate)
    assert (cut.usable, cut.faults[-1].kind) == (False, kind)


@pytest.mark.filterwarnings("error")
@given(st.lists(st.floats(width=32), max_size=40))
def test_any_slow_floats_give_finite_samples_or_a_reason(load):
    cut = cleaned(load, rate=1)
    assert np.isfinite(summarise(cut)["a_mean"]) if cut.usable else cut.faults


def test_whole_percent_at_one_hertz_follows_wear_and_raises_no_false_doubt(tmp_path):
    rng = np.random.default_rng(0)
    settings = 'sample_rate_hz = 1\nwear_unit = "um"\nstage_limits = [100, 250]\nwear_limit = 300\n'
    (tmp_path / "toolwear.toml").write_text(settings)
    for name, life in {"A": 24, "B": 40, "C": 32, "D": 48, "new": 28}.items():
        (tmp_path / name).mkdir()
        wear = pd.Series(np.linspace(40, 320, life), range(1, life + 1), name="wear").rename_axis("cut")
        wear.to_csv(tmp_path / name / "wear.csv")
        for cut, um in wear.items():
            samples = rng.integers(12, 20)
            loads = np.c_[20 + um / 25 + rng.normal(0, 0.15, samples), rng.random(samples) < 0.03].round()
            loads[4 : 4 + 3 * (cut % 5 == 0)] = NAN
            frame = pd.DataFrame(loads, columns=["spindle", "axis"])
            frame.to_csv(tmp_path / name / f"{cut}.csv", index=False, na_rep="UNAVAILABLE")
    folder = tw.open_folder(tmp_path)

    model = tw.WearModel.fit(tw.load_table(folder.only("ABCD")))
    rows = model.predict(tw.load_table(folder.only(["new"]).without_wear()))

    assert {fault["kind"] for fault in check_path(tmp_path)["faults"]} == {"filled_gaps"}
    assert np.abs(rows["wear_um"] - wear.to_numpy()).mean() < 15
    assert set(rows["verdict"][:18]) == {"keep"}
    assert rows["verdict"].iloc[-1] == "replace"


@pytest.mark.parametrize(
    ("moves", "cutting"),
    [
        ([(0, 64)], (64, 4_000)),
        ([(0, 700)], (700, 4_000)),
        ([(300, 500)], (500, 4_000)),
        ([(0, 130), (3_800, 4_000)], (130, 3_800)),
    ],
)
def test_rapid_moves_are_left_out_and_the_cut_is_kept(moves, cutting):
    values = np.random.default_rng(0).normal(0, 1, (7, 4_000))
    for start, stop in moves:
        values[:6, start:stop] *= 20
    values[6] += 20

    cut = cleaned(*values)

    assert cutting[0] <= cut.start < cutting[0] + 32
    assert cutting[1] - 32 < cut.start + cut.values.shape[1] <= cutting[1]
    assert cut.faults == ()


def test_air_is_still_found_behind_a_rapid_move():
    values = np.random.default_rng(0).normal(0, 1, (3, 8_000))
    values[:, :256] *= 30
    values[:, 256:1_500] /= 20

    cut = cleaned(*values)

    assert 1_500 <= cut.start < 1_600
    assert cut.start + cut.values.shape[1] == 8_000


@pytest.mark.parametrize("rounding", [0, 1e-6, 1e-13])
@pytest.mark.parametrize(("samples", "held"), [(1_000, 2), (1_000, 5), (20_000, 5), (20_000, 400)])
def test_a_commanded_step_is_kept(rounding, samples, held):
    force, command = np.random.default_rng(0).normal(0, 1, (2, samples)) * [[1], [rounding]]
    command[20 : 20 + held] = 100

    cut = cleaned(force, command)

    assert cut.faults == ()
    np.testing.assert_array_equal(cut.values[1], command.astype(np.float32))


def test_the_shared_examples(real_data):
    rapid, step = (clean(read_cut(real_data / f"inputs/{name}_1.csv")) for name in ("rapid_then_cut", "command_step"))

    assert (rapid.start, rapid.values.shape[1], rapid.faults) == (64, 936, ())
    assert ((step.values[1] == 100).sum(), step.faults) == (5, ())


def test_a_production_lathes_tools_keep_the_cutting_that_its_controller_marks(real_data):
    flag, *signals, tool = read_cut(real_data / "formats/cnc_currents.mat").values
    kept = np.zeros(len(tool), bool)
    edges = [*np.flatnonzero(np.diff(tool)) + 1, len(tool)]
    for start, stop in pairwise(edges):
        cut = cleaned(*(signal[start:stop] for signal in signals))
        kept[start + cut.start :][: cut.values.shape[1]] = ~np.isnan(cut.values).all(axis=0)

    shares = [kept[start:stop][flag[start:stop] > 0].mean() for start, stop in pairwise(edges)]

    assert sum(share > 0.5 for share in shares) >= len(shares) - 1
