"""The no-sensor model: wear from a cutter's age and the conditions that it has cut under."""

from itertools import product
from typing import Self

import numpy as np

from toolwear_ml.tracker.constants import CONSTANTS
from toolwear_ml.tracker.cuts import Examples
from toolwear_ml.tracker.least_squares import averaged_ridge
from toolwear_ml.tracker.scale import WearScale
from toolwear_ml.tracker.stored import Array, Stored

BENDS = 8


class AgeTerms(Stored):
    """Regressors for run-in, steady wear and late acceleration. Age is held at the `oldest` training cutter's."""

    oldest: float
    centre: Array
    spread: Array

    @classmethod
    def fit(cls, age: Array) -> Self:
        oldest = max(age.max(), 1e-6)
        curve = _curve(age, oldest)
        return cls(oldest=oldest, centre=curve.mean(axis=0), spread=np.maximum(curve.std(axis=0), 0.01))

    def held(self, age: Array) -> Array:
        return np.minimum(age, self.oldest)

    def blocks(self, age: Array, exposure: Array) -> list[Array]:
        """Return the smooth curve, its local bends, and the conditions' effect on the rate."""
        age = self.held(age)
        bends = np.tanh(BENDS * age[..., None] / self.oldest - np.arange(BENDS) - 0.5)
        return [(_curve(age, self.oldest) - self.centre) / self.spread, bends, exposure * np.sqrt(age)[..., None]]


class BaselineCurve(Stored):
    terms: AgeTerms
    scale: WearScale
    coefficients: Array

    @classmethod
    def fit(cls, examples: Examples) -> Self:
        terms = AgeTerms.fit(examples.cuts.age)
        blocks = terms.blocks(examples.cuts.age, examples.cuts.exposure)
        penalties = product(*curve_penalties(examples, CONSTANTS.age_penalty_alone))
        return cls(terms=terms, scale=examples.scale, coefficients=averaged_ridge(blocks, penalties, examples))

    def score(self, age: Array, exposure: Array) -> Array:
        """Return the score that the curve gives, which stays level past the oldest training cutter."""
        return self.coefficients[0] + np.concatenate(self.terms.blocks(age, exposure), axis=-1) @ self.coefficients[1:]

    def overtime(self, age: Array) -> Array:
        """Return the logarithm of how many times older than every training cutter a cutter is, or zero."""
        return np.log(np.maximum(age / self.terms.oldest, 1))

    def path(self, age: Array, exposure: Array) -> Array:
        """Return a score that never falls along the last axis.

        A cutter that outlives all the others is wearing more slowly than they did, so its wear grows ever less.
        """
        wear_um = self.scale.to_um(self.score(age, exposure)) * (1 + CONSTANTS.overtime_growth * self.overtime(age))
        return np.maximum.accumulate(self.scale.to_score(wear_um), axis=-1)

    def progress(self, age: Array, path: Array) -> Array:
        """Return how far through a life a cutter is. Age alone misleads where conditions make it wear faster."""
        lived = self.terms.held(age) + self.terms.oldest * self.overtime(age)
        return 0.5 * lived + 0.35 * self.scale.to_um(path) / self.scale.typical_um


def curve_penalties(examples: Examples, age_penalty: float) -> list[tuple[float, ...]]:
    """Return the candidate penalties of each of `AgeTerms.blocks`. More cutters can tell a finer curve."""
    cutters = len(examples.cuts.by_cutter)
    # With under three cutters, none can be held out to show what a condition does.
    conditions = CONSTANTS.condition_penalties if examples.cuts.exposure.shape[1] and cutters > 2 else (1.0,)
    return [(age_penalty / cutters,), (CONSTANTS.bend_penalty / cutters,), conditions]


def _curve(age: Array, oldest: float) -> Array:
    return np.stack([np.log(age + 0.01), np.sqrt(age), age, (age / oldest) ** 3], axis=-1)
