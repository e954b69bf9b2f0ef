"""Cuts as the members read them, and the measured ones that they learn from."""

from dataclasses import dataclass, fields
from functools import cached_property
from typing import Self

import numpy as np
import pandas as pd

from toolwear_ml.tracker.constants import CONSTANTS
from toolwear_ml.tracker.scale import WearScale
from toolwear_ml.tracker.stored import Array, Indices


@dataclass(frozen=True)
class Cuts:
    """A row a cut, in order within each `cutter`. No row depends on a later one.

    `exposure` is `(cuts, conditions)`. The last four are `(cuts, statistics)`: each statistic's `level`, its
    `change` since the cutter's first cuts, and its `highest` and `lowest` level so far.
    """

    cutter: Indices
    age: Array
    exposure: Array
    level: Array
    change: Array
    highest: Array
    lowest: Array

    def __getitem__(self, rows: Indices) -> Self:
        return type(self)(*(getattr(self, field.name)[rows] for field in fields(self)))

    @cached_property
    def by_cutter(self) -> list[Indices]:
        return np.split(np.arange(len(self.cutter)), np.flatnonzero(np.diff(self.cutter)) + 1)


@dataclass(frozen=True)
class Examples:
    """Cuts with their wear as a `score`."""

    cuts: Cuts
    score: Array
    scale: WearScale

    def thinned(self, most: int) -> Self:
        """Return at most `most` measured cuts, spread over each life so that a long one does not rule the fit."""
        measured = [rows[~np.isnan(self.score[rows])] for rows in self.cuts.by_cutter]
        measured = [rows for rows in measured if len(rows)]
        each = max(most // len(measured), 4)
        cutters = evenly(np.arange(len(measured)), most // min(each, max(map(len, measured))))
        return self[np.concatenate([evenly(measured[number], each) for number in cutters])]

    def __getitem__(self, rows: Indices) -> Self:
        return type(self)(self.cuts[rows], self.score[rows], self.scale)

    def folds(self, most: int = CONSTANTS.most_folds) -> Indices:
        """Return each cut's fold. A fold holds whole cutters."""
        return np.unique(self.cuts.cutter, return_inverse=True)[1] % most

    def weights(self, misses: Array, at: Indices | slice = slice(None)) -> Array:
        """Return a weight for each candidate's row of held-out misses. More cutters favour the best one more."""
        errors = (
            np.abs(self.scale.to_um(self.score[at] - misses) - self.scale.to_um(self.score[at])).mean(axis=1) + 1e-9
        )
        weights = (errors.min() / errors) ** len(self.cuts.by_cutter)
        return weights / weights.sum()


def cutter_numbers(rows: pd.DataFrame) -> Indices:
    """Return each row's cutter, counted from 0. Grouping by these is much quicker than by name."""
    return pd.factorize(rows.index.codes[rows.index.names.index("cutter")])[0]


def evenly(rows: Indices, most: int) -> Indices:
    return rows[np.linspace(0, len(rows) - 1, min(most, len(rows))).round().astype(int)]
