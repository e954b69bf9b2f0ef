"""Scoring wear stages."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

from toolwear_ml.recipes import Recipe
from toolwear_ml.rig import Rig
from toolwear_ml.samples import UNMEASURED


@dataclass(frozen=True)
class StageScore:
    """`confusion[true, predicted]`. A stage with no true case, or in `untaught`, has NaN for recall and F1."""

    confusion: NDArray[np.int64]
    untaught: tuple[int, ...] = ()

    @classmethod
    def of(cls, true: ArrayLike, predicted: ArrayLike, stages: int, untaught: tuple[int, ...] = ()) -> Self:
        cells = np.asarray(true, np.int64) * stages + np.asarray(predicted, np.int64)
        return cls(np.bincount(cells, minlength=stages * stages).reshape(stages, stages), untaught)

    @property
    def cases(self) -> int:
        return int(self.confusion.sum())

    @property
    def accuracy(self) -> float:
        return float(self.confusion.trace() / self.cases) if self.cases else np.nan

    @property
    def recall(self) -> NDArray[np.float64]:
        return self.confusion.diagonal() / self._true_counts()

    @property
    def macro_f1(self) -> float:
        f1 = 2 * self.confusion.diagonal() / (self._true_counts() + self.confusion.sum(axis=0))
        return np.nan if np.isnan(f1).all() else float(np.nanmean(f1))

    def _true_counts(self) -> NDArray[np.float64]:
        counts = self.confusion.sum(axis=1).astype(float)
        counts[list(self.untaught)] = 0
        return np.where(counts > 0, counts, np.nan)


@dataclass(frozen=True)
class CellResult:
    """One recipe on one fold. `items` has a row a window or image: `cutter, cut, stage, role`, the chances
    `p0, p1, ...`, `offer` for the tracker, and the baselines' stages `majority` and `no_sensor`."""

    recipe: Recipe
    fold: str
    within_one_cutter: bool
    rig: Rig
    items: pd.DataFrame
    seconds: dict[str, float]

    @cached_property
    def by_item(self) -> pd.DataFrame:
        return _decided(self.items[self.items["stage"] != UNMEASURED])

    @cached_property
    def by_cut(self) -> pd.DataFrame:
        """A cut takes the mean of its items' chances."""
        keys = ["cutter", "cut", "stage", "role", "majority", "no_sensor"]
        return _decided(self.by_item.groupby(keys, as_index=False).mean(numeric_only=True))

    @property
    def untaught(self) -> tuple[int, ...]:
        """Stages that no training item has."""
        taught = set(self.by_item.loc[self.by_item["role"] == "training", "stage"])
        return tuple(stage for stage in range(len(self.rig.stage_names)) if stage not in taught)

    @property
    def offer(self) -> pd.Series:
        return self.items.groupby(["cutter", "cut"])["offer"].mean()

    def score(self, role: str, by: str = "predicted", per_cut: bool = True) -> StageScore:
        rows = self.by_cut if per_cut else self.by_item
        rows = rows[rows["role"] == role]
        return StageScore.of(rows["stage"], rows[by], len(self.rig.stage_names), self.untaught)

    def figures(self) -> dict[str, float]:
        """Per cut; a figure with no cuts behind it is left out."""
        scores = {
            "training": self.score("training"),
            "held_out": self.score("held_out"),
            "no_sensor": self.score("held_out", "no_sensor"),
            "majority": self.score("held_out", "majority"),
        }
        return _figures(scores)


def held_out_figures(cells: list[CellResult]) -> dict[str, float]:
    """Return one recipe's figures over the held-out cuts of all its folds, beside the baselines'."""
    columns = {"held_out": "predicted", "no_sensor": "no_sensor", "majority": "majority"}
    return _figures({name: pooled(cell.score("held_out", by) for cell in cells) for name, by in columns.items()})


def _figures(scores: dict[str, StageScore]) -> dict[str, float]:
    figures = {
        f"{name}_{measure}": getattr(score, measure)
        for name, score in scores.items()
        for measure in ("accuracy", "macro_f1")
    }
    return {name: value for name, value in figures.items() if not np.isnan(value)}


def pooled(scores: Iterable[StageScore]) -> StageScore:
    """A stage that only some folds were not taught still counts: its cuts there are real errors."""
    first, *rest = scores
    untaught = set(first.untaught).intersection(*(score.untaught for score in rest))
    return StageScore(sum((score.confusion for score in rest), first.confusion), tuple(untaught))


def _decided(rows: pd.DataFrame) -> pd.DataFrame:
    return rows.assign(predicted=rows.filter(regex=r"^p\d+$").to_numpy().argmax(axis=1))
