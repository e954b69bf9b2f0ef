from dataclasses import replace

import pandas as pd
import pytest

from benchmarks.lives import reduced_to_changes
from toolwear_ml.data.folder import open_folder
from toolwear_ml.data.table import load_table
from toolwear_ml.evaluation.age_alone import cuts_left_by_age
from toolwear_ml.evaluation.folds import TooLittleToLearn, life_groups
from toolwear_ml.evaluation.wear import evaluate_tracker
from toolwear_ml.evaluation.wear_result import TrackerEvaluation
from toolwear_ml.promotion.decision import decide
from toolwear_ml.promotion.evidence import Record
from toolwear_ml.report.page import Heading, Version, report_html
from toolwear_ml.tools import Change, Tools

LIVES, STOPPED = [30, 42, 36, 55, 48, 25], {3: (20, "broke"), 4: (40, "other"), 5: (10, None)}


@pytest.fixture(scope="module")
def by_measured(make_lives):
    """The same tools, by how many of them were measured."""
    return [evaluate_tracker(make_lives(LIVES, STOPPED, measured=range(count))) for count in range(3)]


def record(evaluation, **columns):
    return Record(evaluation.rig, evaluation.predictions.assign(**columns))


def test_the_survival_baseline_counts_censored_tools():
    lives = pd.DataFrame({"cut": [10, 20, 30, 40], "ended": [True, False, True, True]})
    found = cuts_left_by_age(lives, pd.Series([0, 15, 40, 50]))

    # A quarter end at 10, and the rest in equal parts at 30 and 40.
    assert found["survival_cuts_left"].tolist() == [round(10 / 4 + 35 * 3 / 4), 20, 0, 0]
    assert found["median_life_cuts_left"].tolist() == [30, 15, 0, 0]


def test_lives_alone_are_scored_without_micrometres(by_measured):
    evaluation = TrackerEvaluation.from_json(by_measured[0].to_json())
    metrics, rows = evaluation.metrics, evaluation.predictions.set_index(["cutter", "cut"])

    assert [metrics[name] for name in ("lives", "broke", "removed_good", "running")] == [3, 1, 1, 1]
    assert metrics["scored_cuts"] == 30 + 42 + 36
    assert (rows.loc[("t1", 2), "true_cuts_left"], rows.loc[("t3", 2), "least_cuts_left"]) == (40, 18)
    assert metrics["cuts_left_mae"] == (rows["cuts_left"] - rows["true_cuts_left"]).abs().mean()
    assert metrics["cuts_left_mae"] < 0.75 * metrics["survival_cuts_left_mae"]
    assert "1 broke, 1 came out still good, 1 still running" in evaluation.describe()
    assert "µm" not in evaluation.describe()
    assert not [name for name in metrics if name.endswith("_um")]


def test_a_held_out_tools_own_removal_does_not_move_its_estimates(make_lives, by_measured):
    table = make_lives(LIVES, STOPPED)
    changed = replace(table, tools=Tools((Change("t0", 30, "other"), *table.tools.changes[1:])))
    ours, theirs = (each.predictions.query("cutter == 't0'") for each in (by_measured[0], evaluate_tracker(changed)))

    pd.testing.assert_frame_equal(
        ours.filter(regex="^cuts_left|^survival"), theirs.filter(regex="^cuts_left|^survival")
    )


def test_wear_is_scored_too_once_two_tools_are_measured(make_lives, by_measured):
    _, one, two = by_measured
    alone = evaluate_tracker(replace(make_lives(LIVES, STOPPED, measured=[0, 1]), tools=Tools()))

    assert "one measured cutter" in one.answer()
    assert "mae_um" not in one.metrics
    assert (two.metrics["mae_um"], two.metrics["lives"]) == (alone.metrics["mae_um"], 3)
    assert "Kaplan–Meier" in two.describe()
    assert "wear error, µm" in two.describe()


def test_one_worn_tool_is_too_few_and_the_message_names_both_remedies(make_lives):
    with pytest.raises(TooLittleToLearn, match=r"wear table.*one more tool as worn out in changes\.csv"):
        evaluate_tracker(make_lives([30, 40], {1: (20, "broke")}))


def test_two_worn_tools_among_many_are_never_held_out_together():
    lives = pd.DataFrame({"ended": [number in (0, 10) for number in range(30)]}, [f"t{n:02}" for n in range(30)])
    groups = life_groups(lives, measured=["t10", "t20"])

    assert sorted(name for group in groups for name in group) == list(lives.index)
    assert not [group for group in groups if {"t00", "t10"} <= set(group) or {"t10", "t20"} <= set(group)]


@pytest.mark.parametrize("measured", [0, 1, 2])
def test_a_candidate_with_worse_cuts_left_is_refused(by_measured, measured):
    champion = record(evaluation := by_measured[measured])
    worse = decide(record(evaluation, cuts_left=lambda rows: rows["cuts_left"] + 9), champion, 0.05)

    assert decide(champion, champion, 0.05).promote
    assert not worse.promote
    assert "cuts against the champion's" in worse.reason


def test_measurements_may_be_added_to_lives_but_not_lost(by_measured):
    lives, _, both = by_measured

    assert decide(record(both), record(lives), margin=1).promote
    assert "no measured cut in common" in decide(record(lives), record(both), margin=1).reason


def test_first_micrometres_that_are_worse_than_no_sensor_come_with_a_warning(by_measured):
    lives, _, both = by_measured
    decision = decide(record(both, wear_um=lambda rows: rows["wear_um"] + 500), record(lives), margin=1)

    assert decision.promote
    assert "Be wary of it" in decision.reason


def test_a_candidate_that_has_lost_a_life_is_refused(by_measured):
    champion = record(by_measured[0])

    assert (
        "it has lost 42 of"
        in decide(Record(champion.rig, champion.predictions.query("cutter != 't1'")), champion, 1).reason
    )


@pytest.mark.filterwarnings("error::FutureWarning")
@pytest.mark.parametrize("measured", [0, 2])
def test_the_report_shows_micrometres_only_where_they_were_scored(by_measured, page, measured):
    champion, candidate = (Version(number, None, "", by_measured[measured]) for number in "12")
    page.set_content(report_html(Heading("shop", "quick", False, ""), champion, candidate, None))

    assert page.get_by_role("img", name="True and estimated cuts left").count() == 3
    assert "1 broke" in page.inner_text("body")
    assert ("µm" in page.inner_text("body")) == bool(measured)


@pytest.mark.parametrize(("name", "share"), [("vicomtech", 0.75), ("phm2010-summary", 1.05), ("shoplathe", 1.05)])
@pytest.mark.system
def test_real_lives_against_age_alone(real_data, name, share):
    table = load_table(open_folder(real_data / name))
    if table.labelled_cutters:
        table = reduced_to_changes(table)
    metrics = evaluate_tracker(table).metrics

    assert metrics["cuts_left_mae"] <= share * min(metrics[f"{by}_cuts_left_mae"] for by in ("survival", "median_life"))
    assert metrics["cuts_left_coverage"] >= 0.75
