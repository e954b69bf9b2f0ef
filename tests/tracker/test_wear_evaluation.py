from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

from toolwear_ml.errors import InputError
from toolwear_ml.evaluation.wear import evaluate_tracker
from toolwear_ml.evaluation.wear_result import TrackerEvaluation
from toolwear_ml.evaluation.wear_scores import life_scores, wear_scores
from toolwear_ml.tracker import Tracker


def ratio(evaluation):
    return evaluation.metrics["mae_um"] / evaluation.metrics["no_sensor_mae_um"]


def test_evaluate_gives_what_fit_and_predict_give(table, tracker, running, measured_at):
    predicted = tracker.predict(measured_at(running, [10, 20, 30, 40]), risk=0.2)
    evaluated = evaluate_tracker(table, inspect_every=10, risk=0.2).predictions
    assert_frame_equal(evaluated[predicted.columns].head(40), predicted, check_exact=True)


@pytest.mark.parametrize("every", [None, 10])
def test_a_held_out_cutters_hidden_labels_and_later_cuts_change_none_of_its_predictions(make_table, every):
    table = make_table(cutters=4, conditions=True)
    labels, summaries = table.labels.copy(), table.summaries.copy()
    hidden = labels.eval("cutter == 't00'") & (labels.eval("cut % 10 > 0") if every else True)
    labels.loc[hidden, "wear_um"] *= 3
    later = labels.eval("cutter == 't00' and cut > 25")
    labels.loc[later, "minutes"] *= 2
    summaries[later] *= 5
    before, after = (
        evaluate_tracker(cuts, every).predictions.head(25).filter(regex="^(?!measured|true)")
        for cuts in (table, replace(table, labels=labels, summaries=summaries))
    )
    assert_frame_equal(before, after, rtol=1e-9)


@pytest.mark.parametrize("statistics", ["std|range", "mean|rms", "mean"])
def test_signals_that_follow_wear_beat_age_alone_whichever_statistics_are_logged(make_table, statistics):
    table = make_table(cutters=6)
    assert ratio(evaluate_tracker(replace(table, summaries=table.summaries.filter(regex=statistics)))) < 0.5


def test_levels_are_read_where_only_they_follow_wear(make_table):
    table, noise = make_table(cutters=6), make_table(cutters=6, signals="noise", seed=1)
    summaries = table.summaries.filter(like="mean").join(noise.summaries.filter(like="std"))
    assert ratio(evaluate_tracker(replace(table, summaries=summaries))) < 0.5


@pytest.mark.parametrize("signals", ["noise", "walk"])
@pytest.mark.parametrize(("cutters", "every"), [(3, None), (6, None), (5, 10)])
def test_signals_that_tell_nothing_cost_little(make_table, signals, cutters, every):
    assert ratio(evaluate_tracker(make_table(cutters, signals=signals, seed=cutters), every)) <= 1.15


def test_many_cutters_measured_twice_are_held_out_in_ten_groups(make_table, measured_at):
    groups = []
    evaluation = evaluate_tracker(measured_at(make_table(cutters=22, cuts=12), [4, 12]), classifier_stage=groups.append)
    assert [len(group) for group in groups] == [3, 3, *[2] * 8]
    assert ratio(evaluation) < 0.6
    assert 0.8 <= evaluation.metrics["coverage"] <= 0.98


def one_cut_cutter(table):
    labels, summaries = (frame.query("cutter != 't01' or cut == 1") for frame in (table.labels, table.summaries))
    return replace(table, labels=labels, summaries=summaries)


def with_labels(table, **columns):
    return replace(table, labels=table.labels.assign(**columns))


AWKWARD = {
    "two cutters": lambda t: t.of(["t00", "t01"]),
    "a one-cut cutter": one_cut_cutter,
    "a one-cut training set": lambda t: one_cut_cutter(t).of(["t00", "t01"]),
    "one label a cutter": lambda t: with_labels(t, wear_um=t.labels["wear_um"].where(t.labels.eval("cut == 7"))),
    "no wear at all": lambda t: with_labels(t, wear_um=0.0),
    "a dead channel": lambda t: replace(t, summaries=t.summaries.assign(force_std=np.nan, force_range=0.0)),
    "only dead channels": lambda t: replace(t, summaries=t.summaries * np.nan),
    "gaps in minutes": lambda t: with_labels(t, minutes=t.labels["minutes"].where(t.labels.eval("cut % 3 == 2"))),
    "a cutter without conditions": lambda t: with_labels(
        t, **t.labels[["minutes", "feed", "material"]].query("cutter != 't01'").reindex(t.labels.index)
    ),
    "conditions by cut": lambda t: with_labels(t, feed=np.arange(len(t.labels)) % 4 / 10),
}


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("name", AWKWARD)
def test_awkward_tables_give_finite_figures_for_every_usable_cut(make_table, name):
    table = AWKWARD[name](make_table(cutters=3, cuts=12, conditions=True))
    evaluation = evaluate_tracker(table, inspect_every=5)
    rows = evaluation.predictions
    assert pd.MultiIndex.from_frame(rows[["cutter", "cut"]]).equals(table.summaries.index)
    assert np.isfinite(rows[["wear_um", "low_um", "high_um", "cuts_left_high", "forest_um"]]).all(axis=None)
    assert np.isfinite([evaluation.metrics[key] for key in ("mae_um", "coverage", "stage_macro_f1")]).all()
    loaded = TrackerEvaluation.from_json(evaluation.to_json())
    assert_frame_equal(loaded.predictions, rows, check_exact=True)
    assert loaded.describe() == evaluation.describe()


def test_a_single_labelled_cutter_can_be_fitted_but_not_evaluated(running):
    rows = Tracker.fit(running).predict(running.with_wear_where(False))
    assert (rows["high_um"] > 1.3 * rows["wear_um"]).all()
    with pytest.raises(InputError, match="only one cutter"):
        evaluate_tracker(running)


@pytest.mark.parametrize("seed", range(2))
def test_signals_that_follow_only_age_with_a_gain_for_each_cutter_cost_little(make_table, with_gains, seed):
    table = make_table(cutters=4, seed=seed)
    ages = table.summaries.index.get_level_values("cut").to_numpy() / 40
    assert ratio(evaluate_tracker(with_gains(table, seed + 10, ages))) <= 1.1


def test_where_gains_rule_signals_count_from_the_cutters_own_first_cuts(make_table, with_gains):
    table = make_table(cutters=5)
    table = with_gains(table, seed=1, logs=table.labels["wear_um"].to_numpy() / 600)
    tracker = Tracker.from_json(Tracker.fit(table.of(table.labelled_cutters[1:])).to_json())
    running = table.of(["t00"]).with_wear_where(False)
    assert tracker.sensor_share > 0.5
    assert_frame_equal(tracker.predict(replace(running, summaries=1.2 * running.summaries)), tracker.predict(running))


def test_one_statistic_under_a_name_of_the_users_own_can_carry_the_estimate(make_table):
    table = make_table(cutters=5, signals="noise")
    summaries = table.summaries.assign(force_toothpass=100 + table.labels["wear_um"])
    evaluation = evaluate_tracker(replace(table, summaries=summaries))
    assert ratio(evaluation) < 0.4
    assert next(iter(evaluation.drivers)) == "force"


def test_a_cutter_that_far_outlives_the_rest_is_read_from_its_signals(make_table):
    short, long = make_table(cutters=7, cuts=5), make_table(cutters=1, cuts=60, seed=1)
    rows = Tracker.fit(short).predict(long.with_wear_where(False))
    assert np.abs(rows["wear_um"] - long.labels["wear_um"].to_numpy()).mean() < 25


@pytest.mark.parametrize("statistics", ["std", "^$"])
def test_wear_measured_only_at_removal_leaves_a_new_tool_unworn_and_is_reported(make_table, measured_at, statistics):
    table = measured_at(make_table(cutters=5, cuts=20), [20])
    table = replace(table, summaries=table.summaries.filter(regex=statistics))
    evaluation = evaluate_tracker(table)
    first = evaluation.predictions.query("cut == 1")
    assert set(first["verdict"]) == {"keep"}
    assert first["wear_um"].max() < 60
    assert "never measured early" in evaluation.answer()


def test_the_interval_score_and_alpha_lambda_follow_their_definitions():
    cuts = pd.DataFrame({"cutter": "a", "cut": [1, 2], "measured_um": [100, 125], "low_um": 90, "high_um": 120})
    cuts = cuts.assign(wear_um=100, no_sensor_um=100, forest_um=100, true_cuts_left=[50, 2])
    cuts = cuts.assign(cuts_left=[61, 3], no_sensor_cuts_left=[40, 1], cuts_left_low=0, cuts_left_high=99)
    assert wear_scores(cuts)["interval_score_um"] == pytest.approx(30 + 20 * 5 / 2)
    assert (life_scores(cuts)["alpha_lambda"], life_scores(cuts)["no_sensor_alpha_lambda"]) == (0.5, 1)
