"""What the report shows of the stage classifiers."""

from itertools import groupby
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from toolwear_ml.evaluation.comparison import shown
from toolwear_ml.evaluation.stages import CellResult, StageScore, pooled
from toolwear_ml.report.pictures import data_uri, png

_BASELINES = {"no sensor": "no_sensor", "majority stage": "majority"}
_MATRICES_A_ROW = 3

Scored = dict[str, tuple[StageScore, tuple[str, ...]]]


def stage_context(results: list[CellResult]) -> dict[str, Any] | None:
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
    return {
        "answer": _answer(scores, list(recipes)),
        "pooled": _table({name: _row(*scores[name], training.get(name)) for name in scores}),
        "folds": {
            name: _table({_held_out(cell): _fold_row(cell) for cell in cells}) for name, cells in recipes.items()
        },
        "lacking": [sentence for cell in first for sentence in _lacking(cell)],
        "matrices": data_uri(png(_confusion_matrices(scores))),
    }


def _answer(scores: Scored, recipes: list[str]) -> str:
    figures = ", ".join(f"{shown(scores[name][0].macro_f1)} for {name}" for name in recipes)
    return (
        f"For the wear stage of a cut, macro-F1 on unseen cutters is {figures}, "
        f"against {shown(scores['no sensor'][0].macro_f1)} with no sensor."
    )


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


def _confusion_matrices(scores: Scored) -> Figure:
    rows, columns = -(-len(scores) // _MATRICES_A_ROW), min(len(scores), _MATRICES_A_ROW)
    figure = Figure(figsize=(2.3 * columns, 2.9 * rows), layout="constrained")
    for number, (name, (score, stages)) in enumerate(scores.items(), 1):
        axes = figure.add_subplot(rows, columns, number)
        shares = score.confusion / np.maximum(score.confusion.sum(axis=1, keepdims=True), 1)
        axes.imshow(shares, cmap="Blues", vmin=0, vmax=1)
        for (true, predicted), count in np.ndenumerate(score.confusion):
            colour = "white" if shares[true, predicted] > 0.55 else "black"
            axes.text(predicted, true, str(count), ha="center", va="center", color=colour)
        is_first = number % _MATRICES_A_ROW == 1
        axes.set_xticks(range(len(stages)), stages, fontsize=8)
        axes.set_yticks(range(len(stages)), [stage if is_first else "" for stage in stages], fontsize=8)
        axes.set(xlabel="predicted", ylabel="measured" if is_first else "")
        axes.set_title(name.replace(":", "\n"), fontsize=10, parse_math=False)
    return figure
