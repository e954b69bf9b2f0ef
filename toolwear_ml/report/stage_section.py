"""What the report shows of the stage classifiers."""

from itertools import groupby
from typing import Any

import numpy as np
import pandas as pd

from toolwear_ml.evaluation.comparison import shown
from toolwear_ml.evaluation.stages import CellResult, StageScore, pooled
from toolwear_ml.evaluation.wear_result import TrackerEvaluation

_BASELINES = {"no sensor": "no_sensor", "majority stage": "majority"}
_ALSO_IN_THE_TRACKERS_TABLE = {"none-tracker": ("", "the tracker"), "no sensor": ("no_sensor_", "no sensor")}
_SCORED_OTHERWISE = "it is a separate fit, which may group the cutters otherwise and counts stages that training lacks"

Scored = dict[str, tuple[StageScore, tuple[str, ...]]]


def stage_context(results: list[CellResult], tracker: TrackerEvaluation) -> dict[str, Any] | None:
    """`results` are held-out cells, recipe by recipe."""
    if not results:
        return None
    recipes = {name: list(cells) for name, cells in groupby(results, lambda cell: cell.recipe.name)}
    first = next(iter(recipes.values()))
    methods = {name: (cells, "predicted") for name, cells in recipes.items()}
    methods |= {name: (first, column) for name, column in _BASELINES.items()}
    scores: Scored = {
        name: (pooled(cell.score("held_out", column) for cell in cells), cells[0].rig.stage_names)
        for name, (cells, column) in methods.items()
    }
    training = {name: pooled(cell.score("training") for cell in cells) for name, cells in recipes.items()}
    differences = _differences(scores, len(first), tracker)
    return {
        "answer": f"{_answer(scores, list(recipes))} {differences}".strip(),
        "differences": differences,
        "pooled": _table({name: _row(*scores[name], training.get(name)) for name in scores}),
        "folds": {
            name: _table({_held_out(cell): _fold_row(cell) for cell in cells}) for name, cells in recipes.items()
        },
        "lacking": [sentence for cell in first for sentence in _lacking(cell)],
        "matrices": {name: _matrix(*scores[name]) for name in scores},
    }


def _answer(scores: Scored, recipes: list[str]) -> str:
    figures = ", ".join(f"{shown(scores[name][0].macro_f1)} for {name}" for name in recipes)
    return (
        f"For the wear stage of a cut, macro-F1 on unseen cutters is {figures}, "
        f"against {shown(scores['no sensor'][0].macro_f1)} with no sensor."
    )


def _differences(scores: Scored, folds: int, tracker: TrackerEvaluation) -> str:
    """Return why the tracker's own table gives another macro-F1 for the same method, where it does."""
    metrics, (score, stages) = tracker.metrics, scores["no sensor"]
    theirs = [
        f"{figure} for {called}"
        for name, (prefix, called) in _ALSO_IN_THE_TRACKERS_TABLE.items()
        if name in scores
        and (figure := shown(metrics.get(f"{prefix}stage_macro_f1", np.nan))) != shown(scores[name][0].macro_f1)
    ]
    if not theirs:
        return ""
    causes = {
        f"it holds the cutters out in {metrics['folds']:.0f} folds, and these figures in the networks' {folds}, so "
        "each fit learns from other cutters": metrics["folds"] != folds,
        f"it scores {metrics['cuts']:,.0f} cuts, and these figures the {score.cases:,} that the first recipe can "
        "read": metrics["cuts"] != score.cases,
        "these figures have a severe stage besides": stages != tracker.rig.stage_names,
        "its tracker also reads the classifiers' output": metrics["folds_using_classifier"] > 0,
    }
    why = "; ".join(cause for cause, holds in causes.items() if holds) or _SCORED_OTHERWISE
    return f"The tracker's own table has {' and '.join(theirs)}, because {why}."


def _table(rows: dict[str, dict[str, str]]) -> pd.DataFrame:
    return pd.DataFrame.from_dict(rows, orient="index").fillna("–")


def _row(score: StageScore, stages: tuple[str, ...], training: StageScore | None) -> dict[str, str]:
    def recall(stage: int) -> str:
        if not score.confusion[stage].sum():
            return "no such cut"
        return "not in training" if stage in score.untaught else shown(score.recall[stage])

    return {
        "cuts": str(score.cases),
        "accuracy": shown(score.accuracy),
        "macro-F1": shown(score.macro_f1),
        **{f"recall: {name}": recall(stage) for stage, name in enumerate(stages)},
        "training accuracy": shown(training.accuracy) if training else "–",
    }


def _fold_row(cell: CellResult) -> dict[str, str]:
    row = _row(cell.score("held_out"), cell.rig.stage_names, cell.score("training"))
    return row | {"no sensor: macro-F1": shown(cell.score("held_out", "no_sensor").macro_f1)}


def _held_out(cell: CellResult) -> str:
    cutters = cell.items.loc[cell.items["role"] == "held_out", "cutter"].unique()
    return ", ".join(cutters) if 0 < len(cutters) <= 5 else cell.fold


def _lacking(cell: CellResult) -> list[str]:
    score = cell.score("held_out")
    return [
        f"Without {_held_out(cell)}, training has no cut of the {name} stage."
        if stage in score.untaught
        else f"No measured cut of {_held_out(cell)} is in the {name} stage."
        for stage, name in enumerate(cell.rig.stage_names)
        if np.isnan(score.recall[stage])
    ]


def _matrix(score: StageScore, stages: tuple[str, ...]) -> dict[str, list[tuple[int, float]]]:
    """Return each measured stage's cuts by predicted stage, as a count and as a share."""
    shares = score.confusion / np.maximum(score.confusion.sum(axis=1, keepdims=True), 1)
    return {
        name: list(zip(counts, own, strict=True))
        for name, counts, own in zip(stages, score.confusion.tolist(), shares.round(2).tolist(), strict=True)
    }
