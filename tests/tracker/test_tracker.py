import subprocess
import sys
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

from toolwear_ml.errors import InputError
from toolwear_ml.records import stage_of
from toolwear_ml.tracker import Tracker


def width(predictions):
    return predictions["high_um"] - predictions["low_um"]


def error(predictions, table):
    return np.abs(predictions["wear_um"].to_numpy() - table.labels["wear_um"].to_numpy()).mean()


def up_to(table, last):
    labels, summaries = (frame.query(f"cut <= {last}") for frame in (table.labels, table.summaries))
    return replace(table, labels=labels, summaries=summaries)


def test_a_prediction_is_complete_and_agrees_with_itself(tracker, unmeasured):
    rows = tracker.predict(unmeasured)
    assert " ".join(rows) == (
        "cutter cut wear_um low_um high_um stage cuts_left cuts_left_low cuts_left_high verdict minutes_left"
    )
    assert np.isfinite(rows.select_dtypes("number")).all(axis=None)
    assert rows["wear_um"].between(rows["low_um"], rows["high_um"]).all()
    assert rows["cuts_left"].between(rows["cuts_left_low"], rows["cuts_left_high"]).all()
    assert list(rows["stage"]) == [tracker.rig.stage_names[i] for i in stage_of(rows["wear_um"], tracker.rig)]
    assert list(rows["verdict"].unique()) == ["keep", "inspect", "replace"]
    worn = rows[rows["wear_um"] > tracker.rig.wear_limit_um]
    assert set(zip(worn["cuts_left"], worn["verdict"], strict=True)) == {(0, "replace")}
    assert (rows["minutes_left"] / 2 - rows["cuts_left"]).between(0, 1).all()


@pytest.mark.parametrize("last", [1, 10, 23])
def test_later_cuts_change_no_prediction(tracker, running, measured_at, last):
    inspected = measured_at(running, [5, 10, 20, 30])
    assert_frame_equal(tracker.predict(up_to(inspected, last)), tracker.predict(inspected).head(last), rtol=1e-9)


def test_other_running_cutters_change_no_prediction(tracker, table, running):
    assert_frame_equal(tracker.predict(table).head(40), tracker.predict(running), rtol=1e-9)


def test_an_inspection_counts_from_the_next_cut_and_narrows_the_interval(tracker, running, unmeasured, measured_at):
    before, after = tracker.predict(unmeasured), tracker.predict(measured_at(running, [20]))
    assert_frame_equal(before.head(20), after.head(20))
    assert (width(after) < width(before))[20:26].all()
    assert after["wear_um"][20] == pytest.approx(running.labels["wear_um"].iloc[20], abs=6)


def test_an_inspection_counts_when_its_cut_has_no_usable_signal(tracker, unmeasured):
    labels = unmeasured.labels.copy()
    labels.loc[("t00", 10), "wear_um"] = 170
    rows = tracker.predict(replace(unmeasured, labels=labels, summaries=unmeasured.summaries.drop(("t00", 10))))
    rows = rows.set_index("cut")
    assert 10 not in rows.index
    assert (rows.loc[9, "verdict"], rows.loc[11, "verdict"]) == ("keep", "replace")
    assert rows.loc[11, "wear_um"] > 169


def test_an_offset_on_a_sensor_does_not_read_as_wear(tracker, unmeasured):
    drifted = unmeasured.summaries.copy()
    drifted.loc[drifted.index[15:25], "force_mean"] += 80
    drifted["force_rms"] = np.hypot(drifted["force_std"], drifted["force_mean"])
    assert tracker.sensor_share > 0.9
    moved = tracker.predict(replace(unmeasured, summaries=drifted))["wear_um"] - tracker.predict(unmeasured)["wear_um"]
    assert moved.abs().max() < 2


@pytest.mark.parametrize("gain", [np.nan, 1e-6])
def test_a_failed_or_unplugged_channel_costs_little(tracker, running, unmeasured, gain):
    failed = unmeasured.summaries.copy()
    failed.loc[failed.index[15:], failed.filter(like="force").columns] *= gain
    rows, healthy = tracker.predict(replace(unmeasured, summaries=failed)), tracker.predict(unmeasured)
    assert error(rows, running) < error(healthy, running) + 4
    assert width(rows)[20:].mean() > width(healthy)[20:].mean()


def test_a_lower_risk_replaces_sooner(tracker, unmeasured):
    replaced = [(tracker.predict(unmeasured, risk)["verdict"] == "replace").sum() for risk in (0.001, 0.1, 0.5)]
    assert replaced[0] > replaced[1] > replaced[2]


def test_wear_keeps_growing_past_the_oldest_training_cutter(table, running, measured_at):
    young = up_to(table.of(table.labelled_cutters[1:]), 15)
    rows = Tracker.fit(replace(young, summaries=young.summaries[[]])).predict(measured_at(running, []))
    assert rows["wear_um"][15:].diff().min() > 0.4
    assert width(rows)[15:].is_monotonic_increasing
    assert rows["verdict"].iloc[-1] == "replace"


@pytest.mark.parametrize("change", [{"material": "inconel"}, {"feed": 50.0}])
def test_untried_conditions_widen_the_interval_and_keep_the_estimate_sane(tracker, running, unmeasured, change):
    rows = tracker.predict(replace(unmeasured, labels=unmeasured.labels.assign(**change)))
    assert error(rows, running) < 20
    assert (width(rows) > 1.5 * width(tracker.predict(unmeasured))).all()


@pytest.mark.parametrize(
    ("change", "named"),
    [
        (
            lambda t: replace(t, rig=t.rig.model_copy(update={"channels": ("force", "sound")})),
            "sound.*vibration",
        ),
        (lambda t: replace(t, rig=t.rig.model_copy(update={"sample_rate_hz": 250})), "250 Hz.*1000 Hz"),
        (lambda t: replace(t, labels=t.labels.drop(columns=["minutes", "feed"])), "minutes, feed"),
        (lambda t: replace(t, labels=t.labels.assign(material=None)), "material, and t00"),
        (lambda t: replace(t, summaries=t.summaries.drop(columns="force_range")), "force_range"),
        (lambda t: replace(t, summaries=t.summaries.head(0)), "usable signal"),
    ],
)
def test_cuts_that_the_model_cannot_read_are_refused_by_name(tracker, unmeasured, change, named):
    with pytest.raises(InputError, match=named):
        tracker.predict(change(unmeasured))


def test_a_risk_outside_zero_to_one_is_refused(tracker, unmeasured):
    with pytest.raises(InputError, match="between 0 and 1"):
        tracker.predict(unmeasured, risk=10)


@pytest.mark.parametrize("statistics", ["std|range", "^$"])
def test_json_gives_identical_predictions(table, running, measured_at, statistics):
    tracker = Tracker.fit(replace(table, summaries=table.summaries.filter(regex=statistics)))
    inspected = measured_at(running, [10, 20])
    loaded = Tracker.from_json(tracker.to_json())
    assert_frame_equal(loaded.predict(inspected), tracker.predict(inspected), check_exact=True)


def test_predicting_imports_neither_sklearn_nor_torch(tracker, unmeasured, tmp_path):
    (tmp_path / "tracker.json").write_text(tracker.to_json())
    unmeasured.labels.join(unmeasured.summaries).to_csv(tmp_path / "cuts.csv")
    script = """
import pathlib, sys, pandas, toolwear_ml as tw
tracker = tw.Tracker.from_json(pathlib.Path("tracker.json").read_text())
cuts = pandas.read_csv("cuts.csv", index_col=[0, 1])
rows = tracker.predict(tw.CutTable(tracker.rig, cuts.iloc[:, :4], cuts.iloc[:, 4:]))
print(len(rows), {"sklearn", "torch"} & set(sys.modules))
"""
    assert subprocess.check_output([sys.executable, "-c", script], text=True, cwd=tmp_path).strip() == "40 set()"


def test_a_summary_may_lack_the_lesser_statistics_and_have_others(tracker, running, unmeasured):
    spreads = unmeasured.summaries.filter(regex="std|range").assign(force_new=1.0, note=2.0)
    rows = tracker.predict(replace(unmeasured, summaries=spreads))
    assert error(rows, running) < error(tracker.predict(unmeasured), running) + 2
    derived = tracker.predict(replace(unmeasured, summaries=unmeasured.summaries.drop(columns="force_std")))
    assert_frame_equal(derived, tracker.predict(unmeasured))


def test_the_oldest_cut_is_known_where_age_is_in_minutes_too(tracker):
    assert tracker.oldest_cut == 40


def test_the_classifier_is_kept_only_where_it_helps(make_table, measured_at):
    table = make_table(signals="noise")
    training, running = table.of(table.labelled_cutters[1:]), table.of(["t00"])
    limits = [70, 160]
    informed = sum(1 / (1 + np.exp((limit - table.labels["wear_um"]) / 20)) for limit in limits)
    informed = informed.iloc[3:].mask(lambda stages: np.arange(len(stages)) % 9 == 0)
    guessing = pd.Series(np.random.default_rng(0).uniform(0, 2, len(table.labels)), table.labels.index)
    assert not Tracker.fit(training, guessing).uses_classifier
    tracker = Tracker.from_json(Tracker.fit(training, informed).to_json())
    assert tracker.uses_classifier
    others = measured_at(table, [])
    assert error(tracker.predict(others, classifier_stage=informed), table) < 0.8 * error(
        tracker.predict(others), table
    )
    alone = measured_at(running, [])
    assert (width(tracker.predict(alone)) > width(tracker.predict(alone, classifier_stage=informed))).mean() > 0.5
