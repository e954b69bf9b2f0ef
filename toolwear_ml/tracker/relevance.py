"""Which statistics follow wear, so that the members can lean on those."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from toolwear_ml.tracker.constants import CONSTANTS
from toolwear_ml.tracker.cuts import Examples
from toolwear_ml.tracker.stored import Array, Indices, Stored


class Emphasis(Stored):
    """The most relevant statistics. Their `weights` have unit length, and are positive where wear raises them."""

    columns: Indices
    weights: Array

    @classmethod
    def of(cls, weights: Array) -> Self:
        columns = np.sort(np.argsort(-np.abs(weights), kind="stable")[: CONSTANTS.most_statistics])
        return cls(columns=columns, weights=weights[columns] / (np.linalg.norm(weights[columns]) + 1e-12))

    def __call__(self, values: Array) -> Array:
        return values[:, self.columns] * self.weights


@dataclass(frozen=True)
class Agreement:
    """Each statistic's correlation with wear: in `each` cutter that has three measurements, and `pooled`."""

    each: Array
    pooled: Array

    @classmethod
    def of(cls, values: Array, examples: Examples) -> Self:
        each = [
            _correlations(values[rows], examples.score[rows]) * np.sqrt(1 - 2 / len(rows))
            for rows in examples.cuts.by_cutter
            if len(rows) > 2
        ]
        return cls(np.reshape(each, (len(each), values.shape[1])), _correlations(values, examples.score))

    @property
    def within(self) -> Array:
        """Whether a statistic rises with wear over a life, whatever its gain on each cutter."""
        return self.each.mean(axis=0) if len(self.each) else self.pooled

    @property
    def precision(self) -> Array:
        """The signed ratio of signal to noise, which is large only where one line fits every cutter."""
        explained = np.maximum(self.within * self.pooled, 0)
        return np.sign(self.within) * np.sqrt(explained / (1.01 - explained))

    @property
    def consensus(self) -> float:
        """From -1 to 1: how alike two cutters are in the way their statistics move with wear."""
        count, squares = len(self.each), (self.each**2).sum()
        if count < 2:
            return np.nan
        # Faint correlations that happen to point the same way are no consensus.
        return float(((self.each.sum(axis=0) ** 2).sum() - squares) / (count - 1) / (squares + 0.1 * self.each.size))


def share_of_gains(examples: Examples, age_terms: Array) -> float:
    """Return how much of the cutters' differences in the relevant statistics was there in their first cuts.

    New cutters are about equally sharp, so such a difference is a gain, of the mounting or the workpiece.
    """
    terms, weights = np.c_[np.ones(len(age_terms)), age_terms], Agreement.of(examples.cuts.level, examples).within ** 4
    level, change = (
        ((values - terms @ np.linalg.lstsq(terms, values)[0]) ** 2).sum(axis=0) @ weights
        for values in (examples.cuts.level, examples.cuts.change)
    )
    return float(1 - (change + 1e-9) / (level + 1e-9))


def _correlations(values: Array, score: Array) -> Array:
    values, score = values - values.mean(axis=0), score - score.mean()
    return values.T @ score / np.sqrt((values**2).sum(axis=0) * (score @ score) + 1e-12)
