"""The report and the comparison, each one self-contained page."""

from dataclasses import asdict
from typing import Any

import pandas as pd
from jinja2 import Environment, PackageLoader

from toolwear_ml.evaluation.comparison import Comparison
from toolwear_ml.evaluation.stages import CellResult
from toolwear_ml.evaluation.wear_result import TrackerEvaluation
from toolwear_ml.records import CutTable, Fault
from toolwear_ml.report.stage_section import stage_context
from toolwear_ml.report.tracker_section import tracker_context
from toolwear_ml.rig import Rig

_MOST_FAULTS = 300


def _render(template: str, **context: Any) -> str:
    pages = Environment(loader=PackageLoader("toolwear_ml.report"), autoescape=True)
    return pages.get_template(template).render(**context)


def report_html(
    evaluation: TrackerEvaluation,
    results: list[CellResult],
    table: CutTable,
    faults: list[Fault],
    quarantined: dict[str, str],
    missing: list[str],
    data: str,
    preset: str,
) -> str:
    """Return the report. `missing` are the recipes that have no results yet."""
    wear = table.labels["wear_um"].groupby("cutter")
    cutters = pd.DataFrame(
        {
            "cuts": wear.size(),
            "usable": table.summaries.groupby("cutter").size(),
            "measured": wear.count(),
            "worst wear, µm": wear.max().round(),
        }
    )
    return _render(
        "report.html",
        rig=table.rig,
        data=data,
        preset=preset,
        tracker=tracker_context(evaluation),
        stages=stage_context(results),
        cutters=cutters.fillna(0).astype(int),
        faults=[asdict(fault) for fault in faults[:_MOST_FAULTS]],
        fault_count=len(faults),
        quarantined=quarantined,
        missing=missing,
    )


def _sections(comparison: Comparison, rig: Rig) -> list[tuple[str, str, pd.DataFrame]]:
    sections = [
        (
            "Every recipe",
            "The paper's protocol leaks, and chooses nothing here: windows are scored on the very data trained on, "
            "and images on a random 30% of the one cutter trained on. Held-out figures are per cut, on whole cutters "
            "that nothing was fitted on, pooled over the folds and averaged over the seeds. "
            "The last two columns are the range of macro-F1.",
            comparison.overview(),
        ),
        (
            "Balancers × views: accuracy (the GAN paper's Tables 5 and 7)",
            "Each cell is the paper's protocol / held-out cutters, under the first seed.",
            comparison.balancers_by_view(),
        ),
        (
            "Balancers × views: recall (its Table 6)",
            f"Recall of the {', '.join(rig.stage_names)} stages, as the paper's protocol / held-out cutters.",
            comparison.recall_by_view(),
        ),
        (
            "Train on one cutter, test on each (the GASF paper's Table 6)",
            "Accuracy per image of undersample-gasf, trained on 70% of the row's images. "
            "The diagonal is the paper's protocol; the rest is held out.",
            comparison.cutter_matrix(),
        ),
        (
            "Warm-started retraining",
            "Each fold's last cutter is added to networks trained without it, beside training from scratch.",
            comparison.warm_start(),
        ),
        ("Failed cells", "Run the experiment again to retry them.", comparison.failed_cells()),
    ]
    return [section for section in sections if not section[2].empty]


def comparison_html(comparison: Comparison, rig: Rig, data: str, preset: str) -> str:
    sections = _sections(comparison, rig)
    return _render("comparison.html", rig=rig, data=data, preset=preset, answer=comparison.answer(), sections=sections)


def comparison_markdown(comparison: Comparison, rig: Rig) -> str:
    parts = [("SIMULATED cutters. " if rig.simulated else "") + comparison.answer()]
    for title, note, table in _sections(comparison, rig):
        escaped = table.rename(index=_without_bars, columns=_without_bars).map(_without_bars)
        parts += [f"### {title}", note, escaped.to_markdown(disable_numparse=True)]
    return "\n\n".join(parts)


def _without_bars(text: str) -> str:
    return text.replace("|", "\\|")
