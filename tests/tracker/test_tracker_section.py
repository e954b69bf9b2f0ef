from dataclasses import replace

import jinja2
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from toolwear_ml.evaluation.comparison import Comparison
from toolwear_ml.evaluation.stages import CellResult
from toolwear_ml.evaluation.wear import evaluate_tracker
from toolwear_ml.evaluation.wear_scores import wear_scores
from toolwear_ml.evaluation.wording import percent
from toolwear_ml.recipes import Recipe
from toolwear_ml.report.stage_section import stage_context
from toolwear_ml.report.tracker_section import tracker_context
from toolwear_ml.settings import Settings


def render(evaluation):
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("toolwear_ml.report"), autoescape=True, undefined=jinja2.StrictUndefined
    )
    return environment.get_template("tracker.html").render(tracker=tracker_context(evaluation))


def test_the_section_shows_the_figures_and_keeps_names_as_text(make_table):
    table, name = make_table(cutters=4, conditions=True), r"z<b>$\nosuch$"
    rig = table.rig.model_copy(update={"simulated": True, "stage_limits_um": (66, 165), "wear_limit_um": 165})
    labels, summaries = (frame.rename({"t03": name}) for frame in (table.labels, table.summaries))
    evaluation = evaluate_tracker(replace(table, rig=rig, labels=labels, summaries=summaries))
    page = render(evaluation)
    assert page.startswith("<h2>")
    assert "<b>" not in page
    assert (page.count('<svg class="chart"'), page.count('<dl class="bars"')) == (4, 1)
    for shown in (
        "z&lt;b&gt;",
        "simulated",
        "random forest",
        "minutes left",
        "interval score",
        "within 20%",
        "PHM 2010 score",
        "tool life used",
    ):
        assert shown in page
    assert f"{evaluation.metrics['no_sensor_mae_um']:.1f} µm with no sensor" in evaluation.answer()
    assert evaluation.describe().startswith("SIMULATED")


def test_the_section_says_when_no_cutter_passes_the_limit_and_no_signal_counts(make_table):
    table = make_table(cutters=2).without_signals()
    page = render(evaluate_tracker(replace(table, rig=table.rig.model_copy(update={"wear_limit_um": 900}))))
    assert "all are censored" in page
    assert "no clear sign" in page
    assert "When to replace" not in page
    assert "PHM" not in page


def test_a_high_coverage_names_the_cutters_that_it_hides_and_few_cutters_are_said_to_be_few(make_table):
    evaluation = evaluate_tracker(make_table(cutters=5).without_signals())
    rows = evaluation.predictions.assign(low_um=0, high_um=1e4)
    is_missed = rows["cutter"].isin(["t00", "t01"])
    missed = rows[is_missed].groupby("cutter").head(1).assign(high_um=0)
    rows = pd.concat([missed, *[rows[~is_missed]] * 20], ignore_index=True)
    lopsided = replace(evaluation, predictions=rows, metrics=evaluation.metrics | wear_scores(rows))

    assert lopsided.metrics["coverage"] == pytest.approx(1, abs=0.005)
    for text in (lopsided.answer(), render(lopsided)):
        assert "on 99% of" in text and "is far lower on 2 of the 5: down to 0%" in text
    assert "With only 5 cutters" in evaluation.answer() and "one new cutter in 6" in evaluation.answer()
    assert "With only" not in replace(evaluation, metrics=evaluation.metrics | {"cutters": 16}).answer()


@given(st.floats(0, 1))
def test_only_all_is_100_percent_and_only_none_is_0(share):
    assert (percent(share) == "100%", percent(share) == "0%") == (share == 1, share == 0)
    assert float(percent(share)[:-1]) == pytest.approx(100 * share, abs=1)


def cell(recipe, rig):
    """One fold, which is right on every training cut and on one of the two held-out cuts of each stage."""
    stages = len(rig.stage_names)
    kinds = [("training", 0), ("held_out", 0), ("held_out", 1)]
    rows = [
        {"cutter": role, "cut": 2 * stage + miss, "stage": stage, "role": role, "majority": 0, "no_sensor": 0}
        | {f"p{each}": float(each == (stage + miss) % stages) for each in range(stages)}
        for role, miss in kinds
        for stage in range(stages)
    ]
    return CellResult(Recipe.parse(recipe, Settings()), "a", False, rig, pd.DataFrame(rows), {})


def test_a_macro_f1_that_differs_from_the_trackers_table_says_why(make_table):
    evaluation = evaluate_tracker(make_table(cutters=3).without_signals())
    cells, metrics = [cell("none-tracker", evaluation.rig)], evaluation.metrics

    answer = stage_context(cells, evaluation)["answer"]
    blind = cells[0].score("held_out", "no_sensor").macro_f1
    agreeing = replace(evaluation, metrics=metrics | {"stage_macro_f1": 0.5, "no_sensor_stage_macro_f1": blind})

    assert (
        "0.50 for none-tracker" in answer and f"own table has {metrics['stage_macro_f1']:.2f} for the tracker" in answer
    )
    assert "in 3 folds, and these figures in the networks' 1" in answer
    assert "own table" not in stage_context(cells, agreeing)["answer"]


def test_each_recall_has_a_cell_that_names_its_stage_and_protocol(make_table):
    held_out = cell("smote-fft", rig := make_table(cutters=2).rig)

    recall = Comparison([held_out, replace(held_out, fold="all")], {}, ["a"]).recall_by_view()

    assert recall.loc["smote-fft"].to_dict() == {
        f"{protocol}: {stage}": figure
        for protocol, figure in (("held out", "0.50"), ("paper's protocol", "1.00"))
        for stage in rig.stage_names
    }
