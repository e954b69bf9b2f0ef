from dataclasses import replace

import jinja2

from toolwear_ml.evaluation.wear import evaluate_tracker
from toolwear_ml.report.tracker_section import tracker_context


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
    assert page.count("data:image/png") == 2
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
