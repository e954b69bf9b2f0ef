"""The report and the comparison, each one self-contained page."""

from dataclasses import asdict, dataclass
from typing import Any

import pandas as pd
from jinja2 import Environment, PackageLoader

from toolwear_ml.evaluation.comparison import Comparison
from toolwear_ml.evaluation.stages import CellResult
from toolwear_ml.evaluation.wear_result import TrackerEvaluation
from toolwear_ml.lives.history import tool_lives
from toolwear_ml.records import CutTable, Fault
from toolwear_ml.report.stage_section import stage_context
from toolwear_ml.report.tracker_section import lives_context, tracker_context
from toolwear_ml.rig import Rig

_MOST_FAULTS = 300


@dataclass(frozen=True)
class Heading:
    """What a page is of. `folder` is the way to it from the fleet page."""

    data: str
    preset: str
    simulated: bool
    folder: str = ""


@dataclass(frozen=True)
class Version:
    """A registered model: when it was registered, why it is or is not champion, and how it did on held-out cutters."""

    number: str
    date: str | None
    decision: str
    evaluation: TrackerEvaluation


@dataclass(frozen=True)
class Training:
    """The newest training that has been reported on. `version` is its number, once it has been registered.

    `sections` is the HTML of its stage classifiers and its data.
    """

    evaluation: TrackerEvaluation
    version: str | None
    stage_answer: str | None
    quarantined: dict[str, str]
    sections: str


def _render(template: str, **context: Any) -> str:
    pages = Environment(loader=PackageLoader("toolwear_ml.report"), autoescape=True)
    return pages.get_template(template).render(**context)


def report_html(
    heading: Heading, champion: Version | None, candidate: Version | None, training: Training | None
) -> str:
    """Return the report, which leads with the champion. `candidate` is the newest, unless that is the champion."""
    is_of_training = training is not None and (champion is None or champion.number == training.version)
    if not (lead := training if is_of_training else champion):
        raise ValueError("A report needs a champion or a training.")
    return _render(
        "report.html",
        heading=heading,
        champion=champion,
        candidate=candidate,
        training=training,
        is_of_training=is_of_training,
        answer=lead.evaluation.answer(),
        tracker=tracker_context(lead.evaluation),
        lives=lives_context(lead.evaluation),
    )


def training_html(
    evaluation: TrackerEvaluation, results: list[CellResult], table: CutTable, faults: list[Fault], missing: list[str]
) -> tuple[str, str | None]:
    """Return a training's sections, and its answer on stages. `missing` are the recipes that have no results yet."""
    wear = table.labels["wear_um"].groupby("cutter")
    cutters = pd.DataFrame(
        {
            "cuts": wear.size(),
            "usable": table.summaries.groupby("cutter").size(),
            "measured": wear.count(),
            "worst wear, µm": wear.max().round(),
        }
    )
    has_wear = cutters["measured"] > 0
    cutters = cutters.fillna(0).astype(int).astype(str)
    cutters.loc[~has_wear, "worst wear, µm"] = "–"
    cutters = cutters if has_wear.any() else cutters[["cuts", "usable"]]
    if evaluation.lives:
        lives = tool_lives(table)[["cut", "fate"]].rename(columns={"cut": "lasted, cuts"})
        cutters = cutters.join(lives.astype(str)).fillna("–")
    stages = stage_context(results, evaluation)
    sections = _render(
        "training.html",
        rig=table.rig,
        stages=stages,
        cutters=cutters,
        has_wear=has_wear.any(),
        faults=[asdict(fault) for fault in faults[:_MOST_FAULTS]],
        fault_count=len(faults),
        missing=missing,
    )
    return sections, stages["answer"] if stages else None


def _sections(comparison: Comparison) -> list[tuple[str, str, pd.DataFrame]]:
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
            "Each cell is the paper's protocol / held-out cutters. It is of the first seed alone, as are the report's "
            "figures, so it may differ from the average above.",
            comparison.balancers_by_view(),
        ),
        (
            "Balancers × views: recall (its Table 6)",
            "The share of each stage that is recognised, under the first seed.",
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


def comparison_tables_html(comparison: Comparison) -> str:
    return _render("comparison_tables.html", answer=comparison.answer(), sections=_sections(comparison))


def comparison_html(heading: Heading, tables: str | None) -> str:
    """Return the page around those tables. Without them, it says how to get them."""
    return _render("comparison.html", heading=heading, tables=tables)


def comparison_markdown(comparison: Comparison, rig: Rig) -> str:
    parts = [("SIMULATED cutters. " if rig.simulated else "") + comparison.answer()]
    for title, note, table in _sections(comparison):
        escaped = table.rename(index=_without_bars, columns=_without_bars).map(_without_bars)
        parts += [f"### {title}", note, escaped.to_markdown(disable_numparse=True)]
    return "\n\n".join(parts)


def _without_bars(text: str) -> str:
    return text.replace("|", "\\|")
