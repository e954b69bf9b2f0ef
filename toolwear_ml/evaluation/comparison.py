"""The papers' tables, each under the paper's own protocol and on held-out cutters."""

from collections import defaultdict
from collections.abc import Callable
from functools import cached_property
from itertools import product

import numpy as np
import pandas as pd

from toolwear_ml.evaluation.stages import CellResult, StageScore, pooled
from toolwear_ml.experiment import CHALLENGER, GAN_PAPER, GASF_PAPER, unseeded
from toolwear_ml.recipes import BALANCERS, VIEWS, added_balancers, added_views

_BLANK = "–"


def shown(value: float) -> str:
    return _BLANK if np.isnan(value) else f"{value:.2f}"


def _spread(values: list[float]) -> str:
    known = [value for value in values if not np.isnan(value)]
    return f"{min(known):.2f} to {max(known):.2f}" if len(known) > 1 else _BLANK


class Comparison:
    """`failures` has a reason for each failed `(recipe, fold)`; `folds` names the held-out folds.

    A recipe is scored on held-out cutters only when every fold is in, as folds differ too much to skip one.
    """

    def __init__(self, results: list[CellResult], failures: dict[tuple[str, str], str], folds: list[str]) -> None:
        self.failures, self.folds = failures, folds
        self._cells: dict[str, dict[str, CellResult]] = defaultdict(dict)
        for result in results:
            self._cells[result.recipe.name][result.fold] = result

    @cached_property
    def recipes(self) -> list[str]:
        return list(dict.fromkeys(map(unseeded, [*self._cells, *(recipe for recipe, _ in self.failures)])))

    def macro_f1(self, recipe: str) -> float:
        """Held out, per cut, pooled over the folds, then averaged over the seeds."""
        return self._over_seeds(recipe, lambda score: score.macro_f1)

    def answer(self) -> str:
        papers = {name: score for name in (GAN_PAPER, GASF_PAPER) if not np.isnan(score := self.macro_f1(name))}
        sentences = [
            f"{name} scores {self.paper_score(name).accuracy:.0%} accuracy under its paper's protocol and "
            f"{self._over_seeds(name, lambda score: score.accuracy):.0%} on held-out cutters (macro-F1 {score:.2f})."
            for name, score in papers.items()
            if self.paper_score(name).cases
        ]
        if papers and not np.isnan(challenger := self.macro_f1(CHALLENGER)):
            best, blind = max(papers, key=papers.__getitem__), _pooled(self._seeds(CHALLENGER)[0], "no_sensor")
            sentences.append(
                f"{CHALLENGER}, named beforehand, has a held-out macro-F1 of {challenger:.2f}: "
                f"{challenger - papers[best]:+.2f} against {best}. "
                f"Age and conditions alone, with no sensor, have {blind.macro_f1:.2f}."
            )
        if GAN_PAPER in papers and not np.isnan(weights := self.macro_f1("weights-ensemble")):
            sentences.append(f"With class weights in place of the GAN, the ensemble has {weights:.2f}.")
        return " ".join(sentences) or "The tables compare the recipes that have been run."

    def paper_score(self, recipe: str) -> StageScore:
        """Per window on the training data itself; or, for images, on the other 30% of the training cutter's."""
        scores = [
            cell.score("same_cutter" if cell.within_one_cutter else "training", per_cut=False)
            for cell in self._cells.get(recipe, {}).values()
            if (cell.within_one_cutter if cell.recipe.reads_images else cell.fold == "all")
        ]
        return pooled(scores) if scores else StageScore.of([], [], 1)

    def overview(self) -> pd.DataFrame:
        rows = {recipe: self._overview_row(recipe) for recipe in self.recipes}
        complete = next(
            (
                cells
                for recipe in self.recipes
                for cells in self._seeds(recipe)
                if not cells[0].recipe.settings.severe_stage
            ),
            None,
        )
        for name, column in {"no sensor": "no_sensor", "majority stage": "majority"}.items() if complete else ():
            folds = [cell.score("held_out", column) for cell in complete or ()]
            rows[name] = {
                "held out: accuracy": shown(pooled(folds).accuracy),
                "held out: macro-F1": shown(pooled(folds).macro_f1),
                "over folds": _spread([score.macro_f1 for score in folds]),
            }
        return pd.DataFrame.from_dict(rows, orient="index").fillna(_BLANK)

    def balancers_by_view(self) -> pd.DataFrame:
        """The GAN paper's Tables 5 and 7: accuracy as `paper's protocol / held out`."""
        rows: dict[str, dict[str, str]] = defaultdict(dict)
        for balancer, view, recipe in self._grid():
            accuracies = (shown(score.accuracy) if score else _BLANK for score in self._both_scores(recipe).values())
            rows[balancer][view] = "failed" if self._has_failed(recipe) else " / ".join(accuracies)
        return pd.DataFrame.from_dict(rows, orient="index").reindex(list(rows)).fillna(_BLANK)

    def recall_by_view(self) -> pd.DataFrame:
        """Its Table 6: a row for each recipe, and a column for each protocol and stage."""
        rows = {}
        for _, _, recipe in self._grid():
            if not self._has_failed(recipe) and (cells := self._cells.get(recipe)):
                rows[recipe] = {
                    f"{protocol}: {name}": shown(score.recall[stage]) if score else _BLANK
                    for protocol, score in reversed(self._both_scores(recipe).items())
                    for stage, name in enumerate(next(iter(cells.values())).rig.stage_names)
                }
        return pd.DataFrame.from_dict(rows, orient="index")

    def cutter_matrix(self) -> pd.DataFrame:
        """The GASF paper's Table 6: accuracy per image, trained on the row's cutter and tested on the column's."""
        rows = {}
        for cell in self._cells.get(GASF_PAPER, {}).values():
            if cell.within_one_cutter:
                tested = cell.by_item[cell.by_item["role"] != "training"]
                own = cell.by_item.loc[cell.by_item["role"] == "training", "cutter"].iloc[0]
                rows[own] = (tested["stage"] == tested["predicted"]).groupby(tested["cutter"]).mean()
        return pd.DataFrame(rows).T.sort_index().map(shown)

    def warm_start(self) -> pd.DataFrame:
        """Adding each fold's last cutter: the seconds are those of the retraining alone."""
        rows = {}
        for warm in (name for name in self.recipes if ":warm_start=true" in name):
            for name in (warm.replace(":warm_start=true", ""), warm):
                if seeds := self._seeds(name):
                    seconds = [sum(cell.seconds[kind] for kind in cell.recipe.members) for cell in seeds[0]]
                    rows[name] = {
                        "seconds a fold": f"{np.mean(seconds):.1f}",
                        "held out: macro-F1": shown(_pooled(seeds[0]).macro_f1),
                    }
        return pd.DataFrame.from_dict(rows, orient="index")

    def failed_cells(self) -> pd.DataFrame:
        return pd.DataFrame(
            {"reason": {f"{recipe}, fold {fold}": why for (recipe, fold), why in self.failures.items()}}
        )

    def _seeds(self, recipe: str) -> list[list[CellResult]]:
        """The held-out cells of each seed that has them all."""
        seeds = [cells for name, cells in self._cells.items() if unseeded(name) == recipe]
        return [[cells[fold] for fold in self.folds] for cells in seeds if set(self.folds) <= cells.keys()]

    def _over_seeds(self, recipe: str, measure: Callable[[StageScore], float]) -> float:
        values = [measure(_pooled(cells)) for cells in self._seeds(recipe)]
        return float(np.mean(values)) if values else np.nan

    def _overview_row(self, recipe: str) -> dict[str, str]:
        seeds, paper = self._seeds(recipe), self.paper_score(recipe)
        failed = sum(unseeded(name) == recipe for name, _ in self.failures)
        done = len(self._cells.get(recipe, {}).keys() & self.folds)
        missing = f"{failed} failed" if failed else f"{done} of {len(self.folds)} folds run"
        return {
            "paper's protocol: accuracy": shown(paper.accuracy),
            "paper's protocol: macro-F1": shown(paper.macro_f1),
            "held out: accuracy": shown(self._over_seeds(recipe, lambda score: score.accuracy)),
            "held out: macro-F1": shown(self.macro_f1(recipe)) if seeds else missing,
            "over folds": _spread([cell.score("held_out").macro_f1 for cell in seeds[0]]) if seeds else _BLANK,
            "over seeds": _spread([_pooled(cells).macro_f1 for cells in seeds]),
        }

    def _grid(self) -> list[tuple[str, str, str]]:
        """Return the balancer, the view and the name of each such recipe that has been run."""
        pairs = product((*BALANCERS, *added_balancers()), (*VIEWS, *added_views(), "ensemble"))
        return [(balancer, view, name) for balancer, view in pairs if (name := f"{balancer}-{view}") in self.recipes]

    def _both_scores(self, recipe: str) -> dict[str, StageScore | None]:
        paper, seeds = self.paper_score(recipe), self._seeds(recipe)
        return {"paper's protocol": paper if paper.cases else None, "held out": _pooled(seeds[0]) if seeds else None}

    def _has_failed(self, recipe: str) -> bool:
        return any(name == recipe for name, _ in self.failures)


def _pooled(cells: list[CellResult], by: str = "predicted") -> StageScore:
    return pooled(cell.score("held_out", by) for cell in cells)
