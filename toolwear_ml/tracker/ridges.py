"""An average of ridge regressions, weighted by how each does on training cutters that it has not seen."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from numpy.typing import NDArray

from toolwear_ml.tracker.design import Columns
from toolwear_ml.tracker.stored import Array

_MOST_FOLDS = 15
_CHANGE_SHARE_OF_LIFE = 0.1
_LEVEL_WEIGHT = 0.2


@dataclass(frozen=True)
class Examples:
    """A matrix, its targets and the weights of their errors for each inner fold of whole cutters.

    Coefficients are `(folds + 1, columns)`: fitted without each fold in turn, and last on all of them.
    """

    folds: list[tuple[Array, Array, Array]]
    blocks: NDArray[np.str_]
    cutters: int

    @classmethod
    def of(cls, columns: Columns, changes: bool) -> Self:
        """With `changes`, mostly the growth of wear between cuts: what matters once a level is measured."""
        count = min(len(columns.cutters), _MOST_FOLDS)
        folds: list[list[Array]] = [[] for _ in range(count)]
        for number, rows in enumerate(columns.cutters):
            rows = rows[~np.isnan(columns.measured[rows])]
            levels = np.c_[columns.matrix[rows], columns.measured[rows]]
            weight = columns.measured[rows] ** 2
            lag = max(1, round(len(rows) * _CHANGE_SHARE_OF_LIFE))
            own = [
                np.c_[2 * (levels[lag:] - levels[:-lag]), weight[lag:]],
                np.c_[2 * _LEVEL_WEIGHT * levels, weight],
            ]
            folds[number % count] += own if changes else [np.c_[levels, weight]]
        stacks = [np.vstack(fold) for fold in folds]
        return cls(
            [(rows[:, :-2], rows[:, -2], rows[:, -1]) for rows in stacks],
            columns.blocks,
            len(columns.cutters),
        )

    @cached_property
    def uses(self) -> Array:
        """Which folds each row of coefficients may learn from. A lone cutter has to stand for all."""
        count = len(self.folds)
        return np.vstack([1 - np.eye(count), np.ones(count)]) if count > 1 else np.ones((2, 1))

    def errors(self, coefficients: Array) -> Array:
        """Each fold's absolute error under the coefficients fitted without it."""
        pairs = zip(self.folds, coefficients[:-1], strict=True)
        return np.array([weight @ np.abs(target - matrix @ fitted) for (matrix, target, weight), fitted in pairs])

    def weights(self, candidates: Array) -> Array:
        """`(candidates, folds + 1)`, never from a fold's own errors; more cutters favour the best more."""
        errors = np.array([self.errors(coefficients) for coefficients in candidates]) @ self.uses.T + 1e-12
        weights = (errors.min(axis=0) / errors) ** (self.cutters - 1)
        return weights / weights.sum(axis=0)

    def average(self, members: list[dict[str, float]]) -> Array:
        """A member gives the ridge penalty of each block of columns that it uses."""
        shares = self.uses / (self.uses @ [len(target) for _, target, _ in self.folds])[:, None]
        gram = np.tensordot(shares, [matrix.T @ matrix for matrix, _, _ in self.folds], 1)
        moment = shares @ [matrix.T @ target for matrix, target, _ in self.folds]
        fitted = np.zeros((len(members), *moment.shape))
        for coefficients, penalties in zip(fitted, members, strict=True):
            used = np.flatnonzero(np.isin(self.blocks, list(penalties)))
            system = gram[:, used[:, None], used] + np.diag([penalties[block] for block in self.blocks[used]])
            coefficients[:, used] = np.linalg.solve(system, moment[:, used, None])[..., 0]
        return np.einsum("mf,mfc->fc", self.weights(fitted), fitted)
