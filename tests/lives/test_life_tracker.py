from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from lifelines import LogNormalFitter

from benchmarks.operations import mixed
from toolwear_ml.lives import LifeTracker, fit_tracker
from toolwear_ml.lives.survival import Survival
from toolwear_ml.serving.model import WearModel
from toolwear_ml.serving.requests import Request, answer
from toolwear_ml.tools import Change, Tools
from toolwear_ml.tracker import Tracker

LEFT = ["cuts_left_low", "cuts_left", "cuts_left_high"]


def error(tracker, tool, life):
    rows = tracker.predict(tool)
    return (rows["cuts_left"] - (life - rows["cut"])).abs().mean()


def until(table, cut):
    early = table.labels.index.get_level_values("cut") <= cut
    return replace(table, labels=table.labels[early], summaries=table.summaries[early])


def test_with_many_lives_the_survival_model_is_that_of_lifelines():
    rng = np.random.default_rng(0)
    lives, stops = rng.lognormal(0.2, 0.4, 400), rng.uniform(0.5, 2, 400)
    ours = Survival.fit(np.minimum(lives, stops), lives <= stops, np.empty((400, 0)))
    theirs = LogNormalFitter().fit(np.minimum(lives, stops), lives <= stops)

    assert ours.coefficients[0] == pytest.approx(theirs.mu_, abs=0.02)
    assert ours.scatter == pytest.approx(theirs.sigma_, rel=0.1)


def test_the_signals_tell_a_short_life_from_a_long_one(life_tracker, make_lives):
    blind = LifeTracker.fit(make_lives().without_signals())
    for life in (27, 52):
        tool = make_lives([life], seed=2)
        assert error(life_tracker, tool, life) < 0.5 * error(blind, tool, life)


def test_signals_that_are_noise_do_no_harm(make_lives):
    table, tools = (
        make_lives(signals=False),
        {life: make_lives([life], signals=False, seed=life) for life in (28, 38, 50)},
    )
    heard, blind = (
        sum(error(tracker, tool, life) for life, tool in tools.items())
        for tracker in map(LifeTracker.fit, (table, table.without_signals()))
    )

    assert heard <= 1.1 * blind


@pytest.mark.parametrize("reason", ["broke", "end of job", None])
def test_a_censored_tool_neither_shortens_lives_nor_is_ignored(make_lives, new_tool, reason):
    def first_estimate(*stops):
        table = make_lives([30, 34, 38, *[99] * len(stops)], {3 + at: (cut, reason) for at, cut in enumerate(stops)})
        return LifeTracker.fit(table.without_signals()).predict(new_tool)["cuts_left"][0]

    assert first_estimate(5, 5, 5) == pytest.approx(first_estimate(), abs=1)
    assert first_estimate(80, 80, 80) > 1.3 * first_estimate()


def test_conditions_that_shorten_lives_are_learnt(make_lives):
    table = make_lives([20, 60, 22, 55, 18, 64], material=["steel", "iron"] * 3).without_signals()
    rows = LifeTracker.fit(table).predict(make_lives([5, 5], material=["steel", "iron"]))

    assert rows.groupby("cutter")["cuts_left"].first().tolist() == pytest.approx([19, 57], rel=0.2)


def test_age_is_in_minutes_where_they_are_known(make_lives):
    def timed(table, minutes):
        pace = table.labels.index.get_level_values("cutter").map(lambda name: minutes[int(name[1:])])
        return replace(table, labels=table.labels.assign(minutes=table.labels.index.get_level_values("cut") * pace))

    tracker = LifeTracker.fit(timed(make_lives([30, 61, 20, 29]), [2, 1, 3, 2]).without_signals())
    row = tracker.predict(timed(make_lives([20]), [2])).iloc[-1]

    assert (row["cuts_left"], row["minutes_left"]) == pytest.approx((10, 20), rel=0.2)


def test_no_row_depends_on_a_later_cut_or_on_the_tools_removal(life_tracker, new_tool):
    removed = replace(new_tool, tools=Tools((Change("t0", 33, "worn"),)))

    pd.testing.assert_frame_equal(life_tracker.follow(until(new_tool, 15)), life_tracker.follow(removed)[:15])


def test_the_verdict_goes_from_keep_to_replace_and_claims_no_micrometres(make_lives, new_tool, tmp_path):
    WearModel.fit(make_lives()).save(tmp_path)
    model = WearModel.load(tmp_path)
    rows = model.predict(new_tool)

    assert rows["verdict"].drop_duplicates().tolist() == ["keep", "inspect", "replace"]
    assert (rows["verdict"][:15] == "keep").all()
    assert rows["verdict"].iloc[-1] == "replace"
    assert rows[["wear_um", "low_um", "high_um", "stage"]].isna().all(axis=None)
    assert not rows["reason"].str.contains("µm").any()

    *earlier, last = ({"cut": cut, "summary": row} for (_, cut), row in new_tool.summaries.to_dict("index").items())
    served = answer(model, Request(**last, earlier=earlier))
    assert [served[name] for name in LEFT] == rows[LEFT].iloc[-1].tolist()
    assert (served["wear_um"], served["stage"]) == (None, None)


def test_a_rig_needs_no_wear_limit(make_lives, new_tool, life_tracker):
    def unlimited(table):
        return replace(table, rig=table.rig.model_copy(update={"wear_limit_um": None, "stage_limits_um": ()}))

    rows = WearModel.fit(unlimited(make_lives())).predict(unlimited(new_tool))

    assert rows["cuts_left"].tolist() == life_tracker.follow(new_tool)["cuts_left"].tolist()


def test_a_tool_that_outlasts_all_others_is_never_kept(make_lives):
    rows = LifeTracker.fit(make_lives(signals=False)).predict(make_lives([400], signals=False))

    assert "keep" not in set(rows["verdict"][55:])


def test_where_lives_vary_widely_doubt_is_no_reason_to_replace(make_lives):
    table = make_lives([20, 24, 26, 30, 34, 150, 300, 400], signals=False)
    rows = LifeTracker.fit(table).predict(make_lives([60], signals=False), risk=0.02)

    assert set(rows["verdict"][25:]) == {"inspect"}


def test_unheard_cuts_count_down_from_the_last_reading(life_tracker, new_tool):
    rows = life_tracker.follow(replace(new_tool, summaries=new_tool.summaries[:15]))

    assert rows["cuts_left"][14] - rows["cuts_left"][24] == pytest.approx(10, abs=2)


def test_without_worn_changes_it_is_the_wear_tracker(make_lives):
    table = make_lives([30, 40], {0: (35, "other"), 1: (45, None)}, measured=[0, 1])

    assert fit_tracker(table).to_json() == Tracker.fit(replace(table, tools=Tools())).to_json()


def test_one_measured_tool_beside_lives_gives_micrometres_and_better_cuts_left(make_lives, new_tool):
    table = make_lives(measured=[3])
    both, rows = fit_tracker(table), Tracker.fit(table).predict(new_tool)

    assert both.predict(new_tool)["wear_um"].tolist() == rows["wear_um"].tolist()
    assert error(both, new_tool, 33) < error(Tracker.fit(table), new_tool, 33)


@pytest.mark.parametrize(("wear_um", "verdict"), [(60, "keep"), (230, "replace")])
def test_a_fresh_inspection_overrules_the_lives(make_lives, wear_um, verdict):
    tracker, tool = fit_tracker(make_lives(measured=[0, 3])), make_lives([33 if wear_um < 200 else 90], seed=1)
    tool = until(tool, 32)
    inspected = replace(tool, labels=tool.labels.assign(wear_um=[*[np.nan] * 31, wear_um]))

    assert tracker.follow(tool)["verdict"].iloc[-1] != verdict
    assert tracker.follow(inspected)["verdict"].iloc[-1] == verdict


@settings(max_examples=15, deadline=None, derandomize=True)
@given(st.lists(st.integers(1, 60), min_size=1, max_size=4), st.lists(st.integers(1, 200), max_size=3))
def test_any_lives_give_an_ordered_interval(make_lives, worn, censored):
    stops = {len(worn) + at: (cut, "other") for at, cut in enumerate(censored)}
    rows = LifeTracker.fit(make_lives([*worn, *censored], stops)).predict(make_lives([80], seed=1))

    assert (np.diff(np.c_[np.zeros(80), rows[LEFT]]) >= 0).all()


def test_a_mix_of_operations_gives_the_cuts_left_of_one(make_lives, life_tracker, new_tool):
    tracker = LifeTracker.fit(mixed(make_lives()))

    gaps = tracker.follow(mixed(new_tool, seed=1))["cuts_left"] - life_tracker.follow(new_tool)["cuts_left"]

    assert gaps.abs().mean() < 1
