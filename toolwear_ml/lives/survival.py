"""The no-sensor model: how long tools last under their conditions, from ended and censored lives."""

from itertools import product
from typing import Self

import numpy as np
from scipy.special import log_ndtr, softmax

from toolwear_ml.tracker.stored import Array, Mask, Stored

# The standard deviation of log life: the values tried, and the prior's median and its own spread in logs.
_SCATTERS = np.geomspace(0.03, 1.5, 20)
_USUAL_SCATTER, _SCATTER_DOUBT = 0.3, 0.7
# How far all the conditions together move log life, as the candidates' standard deviations.
_EFFECTS = (0.001, 0.3, 0.8)
_CENTRE_DOUBT = 2.0
_PRIOR_LIVES = 4
_NEWTON_STEPS = 12


class Survival(Stored):
    """A log-normal accelerated failure time model. Log life is linear in the conditions, with a `scatter`.

    `covariance` is that of the `coefficients`. With few `lives`, the prediction has the tails of Student's t.
    """

    coefficients: Array
    covariance: Array
    scatter: float
    lives: int

    @classmethod
    def fit(cls, age: Array, ended: Mask, exposure: Array) -> Self:
        """Each row is a tool. The candidates for scatter and effect are averaged by their posterior probability."""
        terms, count = _terms(exposure), exposure.shape[1]
        fits = [
            _posterior(np.log(age), ended, terms, scatter, np.r_[_CENTRE_DOUBT, [effect / (count or 1) ** 0.5] * count])
            for scatter, effect in product(_SCATTERS, _EFFECTS)
        ]
        means, covariances, evidence = map(np.array, zip(*fits, strict=True))
        scatters = np.repeat(_SCATTERS, len(_EFFECTS))
        weights = softmax(evidence - (np.log(scatters / _USUAL_SCATTER) / _SCATTER_DOUBT) ** 2 / 2)
        apart = means - weights @ means
        return cls(
            coefficients=weights @ means,
            covariance=np.tensordot(weights, covariances, 1) + (weights * apart.T) @ apart,
            scatter=weights @ scatters,
            lives=ended.sum(),
        )

    def log_density(self, life: Array, exposure: Array) -> Array:
        """Return it up to a constant in each row, for `life` of shape `(cuts, lives)`."""
        terms = _terms(exposure)
        spread = np.sqrt(self.scatter**2 + ((terms @ self.covariance) * terms).sum(axis=1))
        distance = (np.log(life) - (terms @ self.coefficients)[:, None]) / spread[:, None]
        return log_student(distance, self.lives + _PRIOR_LIVES) - np.log(life)


def log_student(distance: Array, freedom: float) -> Array:
    """Return the log density of Student's t, up to a constant."""
    return -(freedom + 1) / 2 * np.log1p(distance**2 / freedom)


def _terms(exposure: Array) -> Array:
    return np.c_[np.ones(len(exposure)), exposure]


def _posterior(logs: Array, ended: Mask, terms: Array, scatter: float, doubts: Array) -> tuple[Array, Array, float]:
    """Return the coefficients' mode and covariance, and the log evidence, by Laplace's approximation."""
    prior = np.r_[logs[ended].mean(), np.zeros(len(doubts) - 1)]
    mode = prior
    for _ in range(_NEWTON_STEPS):
        distance = (logs - terms @ mode) / scatter
        hazard = np.exp(-(distance**2) / 2 - log_ndtr(-distance)) / np.sqrt(2 * np.pi)
        pull, stiffness = np.where(ended, distance, hazard), np.where(ended, 1, hazard * (hazard - distance))
        precision = (terms.T * stiffness) @ terms / scatter**2 + np.diag(doubts**-2)
        mode = mode + np.linalg.solve(precision, terms.T @ pull / scatter - (mode - prior) / doubts**2)
    likelihood = np.where(ended, -(distance**2) / 2 - np.log(scatter), log_ndtr(-distance)).sum()
    penalty = (((mode - prior) / doubts) ** 2).sum() / 2 + np.log(doubts).sum() + np.linalg.slogdet(precision)[1] / 2
    return mode, np.linalg.inv(precision).astype(float), likelihood - penalty
