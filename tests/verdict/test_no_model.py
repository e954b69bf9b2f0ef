"""Verdicts before anything has been learnt, on made-up statistics. The limit is 200 µm."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from toolwear_ml.data.folder import open_folder
from toolwear_ml.errors import InputError
from toolwear_ml.monitoring.trend import relative_sizes
from toolwear_ml.verdict.no_model import NoModel

LIMITS = 'wear_unit = "um"\nstage_limits = [100]\nwear_limit = 200\n'


def statistics(cuts):
    noise = np.random.default_rng(0).normal(1, 0.01, (200, 6))[:cuts]
    columns = [f"{channel}_{name}" for channel in ("force", "load") for name in ("mean", "std", "max")]
    return pd.DataFrame(noise, pd.RangeIndex(1, cuts + 1, name="cut"), columns)


@pytest.fixture(scope="module")
def opened(tmp_path_factory):
    def write(rows, life=None, wear=(), **tables):
        (root := tmp_path_factory.mktemp("data")).joinpath("T").mkdir()
        rows.to_csv(root / "T" / "summary.csv")
        (root / "toolwear.toml").write_text(LIMITS * bool(wear) + (f"nominal_life = {life}" if life else ""))
        if wear:
            pd.Series(wear, name="wear").rename_axis("cut").to_csv(root / "T" / "wear.csv")
        for name, text in tables.items():
            (root / f"{name}.csv").write_text(text)
        return open_folder(root)

    return write


@pytest.fixture(scope="module")
def said(opened):
    def assess(*arguments, **tables):
        model = NoModel.of(folder := opened(*arguments, **tables))
        return model.assess(model.read(folder)).rows.set_index("cut")

    return assess


def spans(rows):
    return {verdict: (own.index[0], own.index[-1]) for verdict, own in rows.groupby("verdict")}


@pytest.mark.parametrize(("cuts", "life"), [(1, None), (30, "{ another = 100 }")])
def test_without_a_nominal_life_nothing_is_claimed(said, cuts, life):
    rows = said(statistics(cuts), life)
    assert spans(rows) == {"inspect": (1, cuts)}
    assert rows["reason"].str.contains("no model yet and no nominal life").all()
    assert rows.drop(columns=["cutter", "verdict", "reason", "faults"]).isna().all(axis=None)


@pytest.mark.parametrize("life", [100, "100.0", "{ T = 100, another = 7 }"])
def test_a_nominal_life_counts_down_and_is_marked_as_not_learnt(said, life):
    rows = said(statistics(105), life)
    assert spans(rows) == {"keep": (1, 89), "inspect": (90, 99), "replace": (100, 105)}
    assert rows.loc[[1, 99, 105], "cuts_left"].tolist() == [99, 1, 0]
    assert rows["reason"].str.endswith("rests on the nominal life alone, which is not learnt.").all()
    assert rows[["wear_um", "stage", "cuts_left_low", "cuts_left_high"]].isna().all(axis=None)


@pytest.mark.parametrize("life", ["0", "2.5", "true", '"200"', "inf", "[200]", "{ T = -1 }", "{ simulated = 1 }"])
def test_a_nominal_life_that_is_no_count_of_cuts_is_refused(opened, life):
    with pytest.raises(InputError, match=r"toolwear\.toml: nominal_life = .*Write it like nominal_life = 200"):
        opened(statistics(1), life)


def test_a_tool_change_starts_the_age_again(said):
    rows = said(statistics(70), 50, changes="cutter,cut,reason\nT,55,planned\n")
    assert rows.loc[[55, 56, 70], ["verdict", "cuts_left"]].to_numpy().tolist() == [
        ["replace", 0],
        ["keep", 49],
        ["keep", 35],
    ]


@pytest.mark.parametrize(("reason", "last_keep"), [("worn", 89), ("broke", 139)])
def test_a_tool_that_wore_out_early_shortens_the_keep_of_the_next(said, reason, last_keep):
    rows = said(statistics(145), 100, changes=f"cutter,cut,reason\nT,50,{reason}\n")
    assert spans(rows)["keep"] == (1, last_keep)
    assert ("worn out after 50" in rows.loc[145, "reason"]) == (reason == "worn")


@pytest.mark.parametrize("life", [None, 100])
def test_a_measurement_past_the_limit_gives_replace(said, life):
    rows = said(statistics(30), life, {20: 210})
    assert spans(rows)["replace"] == (20, 30)
    assert "measured as 210 µm at cut 20" in rows.loc[30, "reason"]
    assert not rows.loc[30, "cuts_left"] > 0


def test_wear_that_outruns_the_nominal_life_ends_the_keep_until_it_is_measured_again(said):
    rows = said(statistics(50), 100, {10: 80, 30: 90})
    assert spans(rows)["inspect"] == (15, 29)
    assert "last measured as 80 µm" in rows.loc[29, "reason"] and np.isnan(rows.loc[29, "cuts_left"])
    assert rows.loc[50, ["verdict", "cuts_left"]].tolist() == ["keep", 50]


@pytest.mark.parametrize(("one_flute", "verdict"), [(195, "inspect"), (20, "keep")])
def test_one_measured_flute_is_a_lower_bound(said, one_flute, verdict):
    wear = f"cut,flute_1,flute_2\n30,40,41\n40,{one_flute},\n"
    assert said(statistics(45), 100, {30: 41}, **{"T/wear": wear}).loc[45, "verdict"] == verdict


@pytest.mark.parametrize("life", [None, 100])
@pytest.mark.parametrize(
    ("spoil", "words"),
    [
        (lambda rows: rows * 3, "suddenly rose"),
        (lambda rows: rows * 0.2, "suddenly fell"),
        (lambda rows: rows.assign(load_mean=np.nan, load_std=np.nan, load_max=np.nan), "no signal from load"),
        (lambda rows: rows * 0 + 1, "repeat the cut before"),
    ],
)
def test_signals_in_doubt_give_inspect(said, life, spoil, words):
    rows = statistics(30)
    rows.loc[20:] = spoil(rows.loc[20:])
    last = said(rows, life).loc[30]
    assert last["verdict"] == "inspect" and words in last["reason"]
    assert life or "estimate" not in last["reason"]


def test_a_deeper_cut_is_no_alarm_and_no_rise_in_the_signals(said, opened):
    rows = statistics(30)
    rows.loc[20:] *= 3
    depths = "cutter,cut,depth\n" + "".join(f"T,{cut},{1 if cut < 20 else 3}\n" for cut in rows.index)
    folder = opened(rows, conditions=depths)

    assert spans(said(rows, 100, conditions=depths)) == {"keep": (1, 30)}
    np.testing.assert_allclose(relative_sizes(NoModel.of(folder).read(folder)), 100, rtol=0.06)
    np.testing.assert_allclose(relative_sizes(NoModel.of(folder).read(opened(rows))).iloc[-1], 300, rtol=0.06)


@pytest.mark.parametrize("names", [("rough", "finish", "drill"), (10, 20, 21)])
def test_a_change_of_operation_is_no_alarm_but_a_chip_among_them_is(said, names):
    chosen = np.random.default_rng(0).integers(3, size=60)
    rows = statistics(60).mul(np.array([1, 3, 0.3])[chosen], axis=0)
    rows.loc[50:] *= 3
    operations = "cutter,cut,operation\n" + "".join(f"T,{cut},{names[each]}\n" for cut, each in enumerate(chosen, 1))

    assert spans(said(rows, 100, conditions=operations)) == {"keep": (1, 49), "inspect": (50, 60)}


@settings(max_examples=15)
@given(st.integers(1, 60), st.integers(1, 40), st.floats(20, 190))
def test_keep_stays_within_the_nominal_life_and_sees_no_later_cut(said, life, cut, wear):
    whole, early = said(statistics(50), life, {cut: wear}), said(statistics(cut), life, {cut: wear})
    assert (whole.index[whole["verdict"] == "keep"] < life - 1).all()
    assert whole.loc[:cut, "reason"].tolist() == early["reason"].tolist()
