"""How a new cutter strays from the regression: a Gaussian process that inspections pin down."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray
from scipy.linalg import cholesky, solve_triangular
from scipy.optimize import minimize

from toolwear_ml.tracker.stored import Array, Stored

# Offset, slope, random walk, smooth bends, trust in the sensors, and measuring noise.
_PRIOR_SPREADS = np.array([0.05, 0.04, 0.04, 0.04, 0.3, 0.01])
_BEND_LENGTH = 0.4
_MOST_POINTS = 24
_MOST_CUTTERS = 40


@dataclass(frozen=True)
class Track:
    """One cutter's cuts in order.

    `lead` is how far the sensors move the estimate from the clock's; `residual` is NaN where unmeasured.
    """

    progress: Array
    lead: Array
    residual: Array

    @property
    def measured(self) -> NDArray[np.intp]:
        return np.flatnonzero(~np.isnan(self.residual))

    def kernels(self, rows: NDArray[np.intp], columns: NDArray[np.intp]) -> Array:
        a, b = self.progress[rows, None], self.progress[None, columns]
        lead = np.outer(self.lead[rows], self.lead[columns])
        same = rows[:, None] == columns
        return np.stack([np.ones_like(lead), a * b, np.minimum(a, b), _matern(a - b), lead, same])


class Process(Stored):
    variances: Array

    @classmethod
    def fit(cls, tracks: list[Track]) -> Self:
        """The most probable variances given out-of-fold residuals; the prior alone where there are none."""
        samples = [(track, _thinned(track.measured)) for track in tracks[:_MOST_CUTTERS]]
        size = max((len(rows) for _, rows in samples), default=0)
        prior = 2 * np.log(_PRIOR_SPREADS)
        if not size:
            return cls(variances=np.exp(prior))
        kernels = np.zeros((len(samples), len(prior), size, size))
        residuals, padding = np.zeros((len(samples), size)), np.tile(np.eye(size), (len(samples), 1, 1))
        for number, (track, rows) in enumerate(samples):
            kernels[number, :, : len(rows), : len(rows)] = track.kernels(rows, rows)
            residuals[number, : len(rows)] = track.residual[rows]
            padding[number, : len(rows)] = 0

        def cost(logs: Array) -> tuple[float, Array]:
            covariance = np.einsum("k,nkij->nij", np.exp(logs), kernels) + padding
            precision = np.linalg.inv(covariance)
            pull = np.einsum("nij,nj->ni", precision, residuals)
            value = np.linalg.slogdet(covariance)[1].sum() + (pull * residuals).sum()
            slope = np.einsum("nij,nkij->k", precision - pull[:, :, None] * pull[:, None], kernels)
            return value + ((logs - prior) ** 2).sum() / 2, slope * np.exp(logs) + logs - prior

        bounds = [(centre - 6, centre + 6) for centre in prior]
        return cls(variances=np.exp(minimize(cost, prior, jac=True, method="L-BFGS-B", bounds=bounds).x))

    def widened(self, factor: float, unseen: float) -> Self:
        """All spreads times `factor`, and `unseen` more in the offset and the slope."""
        return type(self)(variances=self.variances * factor**2 + unseen**2 * np.array([1, 1, 0, 0, 0, 0]))

    def spread(self, track: Track) -> Array:
        """Before any inspection."""
        ones = np.ones_like(track.progress)
        return np.sqrt(self.variances @ [ones, track.progress**2, track.progress, ones, track.lead**2, ones])

    def growth(self, ahead: Array) -> Array:
        """The variance of the residual's change over some progress."""
        _, slope, walk, bends, _, _ = self.variances
        return slope * ahead**2 + walk * ahead + 2 * bends * (1 - _matern(ahead))

    def follow(self, track: Track) -> tuple[Array, Array]:
        """Mean and spread of each cut's residual, given the measurements of earlier cuts alone."""
        seen, cuts, spread = track.measured, np.arange(len(track.progress)), self.spread(track)
        if not len(seen):
            return np.zeros_like(spread), spread
        covariance = np.tensordot(self.variances, track.kernels(seen, cuts), 1)
        # Row i of a Cholesky solve depends only on measurements up to i, so a mask gives every past at once.
        root = cholesky(covariance[:, seen], lower=True)
        gain = solve_triangular(root, covariance, lower=True) * (seen[:, None] < cuts)
        surprise = solve_triangular(root, track.residual[seen], lower=True)
        return surprise @ gain, np.sqrt(spread**2 - (gain**2).sum(axis=0))


def _matern(distance: Array) -> Array:
    apart = np.sqrt(3) * np.abs(distance) / _BEND_LENGTH
    return (1 + apart) * np.exp(-apart)


def _thinned(rows: NDArray[np.intp]) -> NDArray[np.intp]:
    """Spread over the life, with some neighbours to tell noise from a walk."""
    if len(rows) <= _MOST_POINTS:
        return rows
    spaced = np.linspace(0, len(rows) - 2, _MOST_POINTS * 3 // 4).round().astype(int)
    return rows[np.union1d(spaced, spaced[1::3] + 1)]
