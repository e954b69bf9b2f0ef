"""The smooth member: a Gaussian process over age, conditions and the emphasised statistics."""

from collections.abc import Iterator
from typing import Literal, Self

import numpy as np

from toolwear_ml.tracker.baseline import BaselineCurve
from toolwear_ml.tracker.constants import CONSTANTS
from toolwear_ml.tracker.cuts import Cuts, Examples
from toolwear_ml.tracker.least_squares import principal_axes
from toolwear_ml.tracker.relevance import Emphasis
from toolwear_ml.tracker.stored import Array, Stored

_COMPONENTS = 8
_CUTS_AT_ONCE = 2000


class Projection(Emphasis):
    """The leading principal components of the emphasised statistics."""

    centre: Array
    axes: Array

    @classmethod
    def fit(cls, values: Array, emphasis: Emphasis) -> Self:
        shown = emphasis(values)
        return cls(**dict(emphasis), centre=shown.mean(axis=0), axes=principal_axes(shown, _COMPONENTS).round(5))

    def __call__(self, values: Array) -> Array:
        return (super().__call__(values) - self.centre) @ self.axes


class GaussianProcess(Stored):
    """`seen` holds the training cuts' inputs, and `pulls` is `(kernels, training cuts)`."""

    kind: Literal["process"] = "process"
    level: Projection
    change: Projection
    seen: tuple[Array, ...]
    mean: float
    pulls: Array

    @classmethod
    def fit(cls, examples: Examples, baseline: BaselineCurve, level: Emphasis, change: Emphasis) -> Self:
        """Draw the kernels' scales about their usual values, and weight each draw by its held-out error.

        The likelihood would be a poor guide: it rewards following each training cutter's own smooth curve.
        """
        examples = examples.thinned(CONSTANTS.most_kernel_examples)
        cuts, mean = examples.cuts, examples.score.mean()
        levels, changes = Projection.fit(cuts.level, level), Projection.fit(cuts.change, change)
        seen = tuple(part.round(5) for part in _inputs(cuts, baseline, levels, changes))
        shared = list(_kernels(seen, seen))
        own = (cuts.cutter[:, None] == cuts.cutter) * (0.3 + shared[0])
        kernels = np.array([*shared, own, np.eye(len(own))])
        draws = np.random.default_rng(0).normal(size=(CONSTANTS.kernel_draws // 2, len(kernels)))
        variances = (np.array(CONSTANTS.kernel_scales) * np.exp(np.r_[draws, -draws])) ** 2
        pulls, misses = [], []
        for variance in variances:
            precision = np.linalg.inv(1 + np.tensordot(variance, kernels, 1))
            pulls.append(pull := precision @ (examples.score - mean))
            misses.append(
                np.concatenate([np.linalg.solve(precision[np.ix_(own, own)], pull[own]) for own in cuts.by_cutter])
            )
        weighted = examples.weights(np.array(misses))[:, None] * pulls
        return cls(
            level=levels,
            change=changes,
            seen=seen,
            mean=mean + weighted.sum(),
            pulls=variances[:, : len(shared)].T @ weighted,
        )

    def score(self, cuts: Cuts, baseline: BaselineCurve) -> Array:
        inputs = _inputs(cuts, baseline, self.level, self.change)
        score = np.full(len(cuts.age), self.mean)
        for first in range(0, len(score), _CUTS_AT_ONCE):
            rows = slice(first, first + _CUTS_AT_ONCE)
            for kernel, pull in zip(_kernels(tuple(part[rows] for part in inputs), self.seen), self.pulls, strict=True):
                score[rows] += kernel @ pull
        return score


def matern(distance: Array) -> Array:
    apart = np.sqrt(3) * np.abs(distance)
    return (1 + apart) * np.exp(-apart)


def _inputs(cuts: Cuts, baseline: BaselineCurve, level: Projection, change: Projection) -> tuple[Array, ...]:
    conditions = cuts.exposure / np.sqrt(max(cuts.exposure.shape[1], 1))
    return np.sqrt(baseline.terms.held(cuts.age))[:, None], conditions, level(cuts.level), change(cuts.change)


def _kernels(ours: tuple[Array, ...], theirs: tuple[Array, ...]) -> Iterator[Array]:
    """Yield the kernels in the order of `kernel_scales`, which ends with a cutter's own offset and noise."""
    age, conditions, level, change = (a @ b.T for a, b in zip(ours, theirs, strict=True))

    def near(part: int, product: Array, length: float) -> Array:
        squared = (ours[part] ** 2).sum(axis=1)[:, None] + (theirs[part] ** 2).sum(axis=1) - 2 * product
        return matern(np.sqrt(np.maximum(squared, 0)) / length)

    yield from (age, near(0, age, 0.6))
    yield from (age * conditions, age * near(1, conditions, 2))
    yield from (level, change, near(2, level, 2), age * level)
