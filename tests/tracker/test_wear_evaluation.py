from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

from toolwear_ml.errors import InputError
from toolwear_ml.evaluation.wear import evaluate_tracker
from toolwear_ml.evaluation.wear_result import TrackerEvaluation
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
def test_signals_that_follow_wear_beat_the_clock_whichever_statistics_are_logged(make_table, statistics):
    table = make_table(cutters=6)
    assert ratio(evaluate_tracker(replace(table, summaries=table.summaries.filter(regex=statistics)))) < 0.5


def test_levels_are_read_where_only_they_follow_wear(make_table):
    table, noise = make_table(cutters=6), make_table(cutters=6, signals="noise", seed=1)
    summaries = table.summaries.filter(like="mean").join(noise.summaries.filter(like="std"))
    assert ratio(evaluate_tracker(replace(table, summaries=summaries))) < 0.5


@pytest.mark.parametrize("signals", ["noise", "walk"])
@pytest.mark.parametrize(("cutters", "every"), [(3, None), (6, None), (5, 10)])
def test_signals_that_tell_nothing_cost_at_most_five_percent(make_table, signals, cutters, every):
    assert ratio(evaluate_tracker(make_table(cutters, signals=signals, seed=cutters), every)) <= 1.05


def test_many_cutters_measured_twice_are_held_out_in_ten_groups(make_table, measured_at):
    groups = []
    evaluation = evaluate_tracker(measured_at(make_table(cutters=30, cuts=12), [6, 12]), classifier_stage=groups.append)
    assert [len(group) for group in groups] == [3] * 10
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
    assert Tracker.fit(running).sensor_share == 0
    with pytest.raises(InputError, match="only one cutter"):
        evaluate_tracker(running)


def with_gains(table, seed, logs=None):
    """Each channel times a gain for each cutter; with `logs`, these stand in for the signals."""
    rng, summaries = np.random.default_rng(seed), table.summaries.copy()
    cutter, _ = summaries.index.get_level_values("cutter").factorize()
    for channel in table.rig.channels:
        own = summaries.filter(like=channel)
        if logs is not None:
            own = (0 * own).add(np.exp(logs + rng.normal(0, 0.03, len(own))), axis=0)
        summaries[own.columns] = own.mul(rng.lognormal(0, 0.3, cutter.max() + 1)[cutter], axis=0)
    return replace(table, summaries=summaries)


@pytest.mark.parametrize("seed", range(4))
def test_signals_that_follow_only_age_with_a_gain_for_each_cutter_cost_at_most_five_percent(make_table, seed):
    table = make_table(cutters=4, seed=seed)
    ages = table.summaries.index.get_level_values("cut").to_numpy() / 40
    assert ratio(evaluate_tracker(with_gains(table, seed + 10, ages))) <= 1.05


def test_where_gains_rule_signals_count_from_the_cutters_own_first_cuts(make_table, measured_at):
    table = with_gains(make_table(cutters=24), seed=1)
    tracker = Tracker.from_json(Tracker.fit(table.of(table.labelled_cutters[1:])).to_json())
    running = measured_at(table.of(["t00"]), [])
    rows = tracker.predict(running)
    assert tracker.sensor_share > 0.5
    assert_frame_equal(tracker.predict(replace(running, summaries=1.2 * running.summaries)), rows)
    first = replace(running, labels=running.labels.head(1), summaries=running.summaries.head(1))
    assert_frame_equal(tracker.predict(first), rows.head(1))
