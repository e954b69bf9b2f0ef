"""The linear member: age, conditions and the emphasised statistics in one ridge regression."""

from itertools import product
from typing import Literal, Self

import numpy as np

from toolwear_ml.tracker.baseline import AgeTerms, BaselineCurve, curve_penalties
from toolwear_ml.tracker.constants import CONSTANTS
from toolwear_ml.tracker.cuts import Cuts, Examples
from toolwear_ml.tracker.least_squares import averaged_ridge
from toolwear_ml.tracker.relevance import Emphasis
from toolwear_ml.tracker.stored import Array, Stored


class Ridge(Stored):
    kind: Literal["ridge"] = "ridge"
    level: Emphasis
    change: Emphasis
    coefficients: Array

    @classmethod
    def fit(
        cls, examples: Examples, baseline: BaselineCurve, level: Emphasis, change: Emphasis, growth: bool = False
    ) -> Self:
        # Beside the signals age is shrunk harder, so that they can take over from it.
        age = CONSTANTS.age_penalty_alone if growth else CONSTANTS.age_penalty
        penalties = product(*curve_penalties(examples, age), CONSTANTS.signal_penalties)
        blocks = _blocks(examples.cuts, baseline.terms, level, change)
        return cls(level=level, change=change, coefficients=averaged_ridge(blocks, penalties, examples, growth))

    def score(self, cuts: Cuts, baseline: BaselineCurve) -> Array:
        blocks = _blocks(cuts, baseline.terms, self.level, self.change)
        return self.coefficients[0] + np.hstack(blocks) @ self.coefficients[1:]


def _blocks(cuts: Cuts, terms: AgeTerms, level: Emphasis, change: Emphasis) -> list[Array]:
    # Halfway to the most worn reading so far: a statistic may sink again, but wear does not.
    worn = (level(cuts.level) + np.maximum(level(cuts.highest), level(cuts.lowest))) / 2
    # The same signal means more on an old cutter, where cutters have had time to grow apart.
    ageing = worn * (np.sqrt(terms.held(cuts.age)) - terms.centre[1])[:, None]
    signals = np.c_[worn, CONSTANTS.change_weight * change(cuts.change), CONSTANTS.ageing_weight * ageing]
    return [*terms.blocks(cuts.age, cuts.exposure), signals]
