"""How a cutter strays from its estimate, as a Kalman filter that each measurement corrects."""

from collections.abc import Sequence
from typing import Self

import numpy as np
from scipy.optimize import minimize

from toolwear_ml.tracker.constants import CONSTANTS
from toolwear_ml.tracker.course import Course, latest
from toolwear_ml.tracker.cuts import evenly
from toolwear_ml.tracker.process import matern
from toolwear_ml.tracker.stored import Array, Indices, Stored

_MOST_POINTS = 18


class InspectionFilter(Stored):
    """The `variances` of a residual's offset, slope, random walk, smooth bends, sensor lead and measuring noise.

    The state is the offset with its walk, the slope, the bend and its rate, and the lead's coefficient.
    """

    variances: Array

    @classmethod
    def fit(cls, cutters: Sequence[tuple[Course, Array]]) -> Self:
        """Return the most probable variances, given held-out courses and their measured scores."""
        prior = 2 * np.log(CONSTANTS.stray_spreads)
        samples = [(course, measured, _thinned(measured)) for course, measured in cutters]
        size = max((len(rows) for *_, rows in samples), default=0)
        if not size:
            return cls(variances=np.exp(prior))
        kernels = np.zeros((len(samples), len(prior), size, size))
        residuals, padding = np.zeros((len(samples), size)), np.tile(np.eye(size), (len(samples), 1, 1))
        for number, (course, measured, rows) in enumerate(samples):
            kernels[number, :, : len(rows), : len(rows)] = _kernels(course.progress[rows], course.lead[rows])
            residuals[number, : len(rows)] = (measured - course.trend)[rows]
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

    def straying(self, ahead: Array) -> Array:
        """Return the variance of the residual's change over some progress."""
        _, slope, walk, bends, _, _ = self.variances
        return slope * ahead**2 + walk * ahead + 2 * bends * (1 - matern(ahead / CONSTANTS.bend_length))

    def follow(self, course: Course, measured: Array) -> tuple[Array, Array]:
        """Return each cut's score and spread given the measurements of earlier cuts; NaN until there is one."""
        seen = np.flatnonzero(~np.isnan(measured))
        if not len(seen):
            return measured, measured
        ones = np.ones_like(measured)
        loads = np.c_[ones, course.progress, ones, 0 * ones, course.lead]
        means, covariances = self._states(course.progress[seen], loads[seen], (measured - course.trend)[seen])
        earlier = np.r_[-1, latest(~np.isnan(measured))[:-1]]
        state = np.searchsorted(seen, earlier)
        moves, noises = self._steps(np.maximum(course.progress - course.progress[earlier], 0))
        carried = np.einsum("ni,nij->nj", loads, moves)
        variance = np.einsum("ni,nij,nj->n", carried, covariances[state], carried) + self.variances[-1]
        variance += np.einsum("ni,nij,nj->n", loads, noises, loads)
        score = course.trend + (carried * means[state]).sum(axis=1)
        for row, following in zip(seen, [*seen[1:], len(score)], strict=True):
            since = slice(row + 1, following + 1)
            score[since] = np.maximum.accumulate(np.maximum(score[since], measured[row]))
        return np.where(earlier < 0, np.nan, score), np.where(earlier < 0, np.nan, np.sqrt(variance))

    def _states(self, progress: Array, loads: Array, residuals: Array) -> tuple[Array, Array]:
        """Return the state's mean and covariance just after each measurement."""
        offset, slope, _, _, lead, noise = self.variances
        mean, covariance = np.zeros(5), np.diag([offset, slope, *self._bend_variances, lead])
        means, covariances = np.empty((len(loads), 5)), np.empty((len(loads), 5, 5))
        steps = zip(*self._steps(np.diff(progress, prepend=0)), loads, residuals, strict=True)
        for number, (move, step_noise, load, residual) in enumerate(steps):
            mean, covariance = move @ mean, move @ covariance @ move.T + step_noise
            shared = covariance @ load
            variance = load @ shared + noise
            means[number] = mean = mean + shared * (residual - load @ mean) / variance
            covariances[number] = covariance = covariance - np.outer(shared, shared) / variance
        return means, covariances

    def _steps(self, ahead: Array) -> tuple[Array, Array]:
        """Return the state's transition, and the covariance that it gains, over each stretch of progress."""
        scaled = np.sqrt(3) * ahead / CONSTANTS.bend_length
        bend = np.exp(-scaled)[:, None, None] * (np.eye(2) + scaled[:, None, None] * np.array([[1, 1], [-1, -1]]))
        moves, noises = np.tile(np.eye(5), (len(ahead), 1, 1)), np.zeros((len(ahead), 5, 5))
        steady = np.diag(self._bend_variances)
        moves[:, 2:4, 2:4] = bend
        noises[:, 2:4, 2:4] = steady - bend @ steady @ bend.transpose(0, 2, 1)
        noises[:, 0, 0] = self.variances[2] * ahead
        return moves, noises

    @property
    def _bend_variances(self) -> Array:
        return np.full(2, self.variances[3])


def _kernels(progress: Array, lead: Array) -> Array:
    """Return the covariance that each variance brings: the filter's model, written out for a few cuts."""
    a, b = progress[:, None], progress
    bends = matern((a - b) / CONSTANTS.bend_length)
    return np.stack([np.ones_like(bends), a * b, np.minimum(a, b), bends, np.outer(lead, lead), np.eye(len(lead))])


def _thinned(measured: Array) -> Indices:
    """Return measured rows spread over the life, with some neighbours to tell noise from a walk."""
    rows = np.flatnonzero(~np.isnan(measured))
    spaced = evenly(np.arange(len(rows)), _MOST_POINTS)
    return rows[np.union1d(spaced, np.minimum(spaced[1::3] + 1, len(rows) - 1))]
