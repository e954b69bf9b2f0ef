"""Ridge regression, averaged over penalties by how each does on training cutters that it has not seen."""

from collections.abc import Iterable, Sequence

import numpy as np
from scipy.linalg import block_diag

from toolwear_ml.tracker.constants import CONSTANTS
from toolwear_ml.tracker.cuts import Examples
from toolwear_ml.tracker.stored import Array, Indices


def averaged_ridge(
    blocks: Sequence[Array], penalties: Iterable[Sequence[float]], examples: Examples, growth: bool = False
) -> Array:
    """Return an intercept, then a coefficient for each column of `blocks`.

    Each of `penalties` is a candidate, with a number for each block. With `growth`, the fit is mostly to how wear
    grows between cuts, which is what matters once its level has been measured.
    """
    axes = [principal_axes(block, CONSTANTS.most_components) for block in blocks]
    reduced = np.hstack([block @ own for block, own in zip(blocks, axes, strict=True)])
    rows, at = np.c_[np.ones(len(reduced)), reduced, examples.score], np.arange(len(reduced))
    if growth:
        rows, at = _growth(rows, examples)
    # The level of a worn tool scatters most, even on the root scale; its growth matters most.
    weights, folds = examples.score[at] ** (2 if growth else -2), examples.folds()[at]
    weighted = rows * np.sqrt(weights / weights.mean())[:, None]
    parts = [weighted[folds == fold] for fold in range(folds.max() + 1)]
    # A row for each fold left out, and a last one for none. A lone cutter has to stand for all.
    uses = np.vstack([1 - np.eye(len(parts)), np.ones(len(parts))]) if len(parts) > 1 else np.ones((2, 1))
    moments = np.tensordot(uses / (uses @ np.bincount(folds))[:, None], [part.T @ part for part in parts], 1)
    fits = []
    for candidate in penalties:
        penalty = np.diag(np.r_[0, np.repeat(candidate, [own.shape[1] for own in axes])])
        fits.append(np.linalg.solve(moments[:, :-1, :-1] + penalty, moments[:, :-1, -1:])[..., 0])
    misses = np.array([rows[:, -1] - (rows[:, :-1] * fit[folds]).sum(axis=1) for fit in fits])
    return block_diag(1, *axes) @ (examples.weights(misses, at) @ np.array(fits)[:, -1])


def _growth(rows: Array, examples: Examples) -> tuple[Array, Indices]:
    """Return the rows, faintly, then their changes over a short stretch of life; and the example of each."""
    lags = [(own, max(1, round(len(own) * CONSTANTS.growth_share_of_life))) for own in examples.cuts.by_cutter]
    earlier = np.concatenate([own[:-lag] for own, lag in lags])
    later = np.concatenate([own[lag:] for own, lag in lags])
    stacked = np.r_[CONSTANTS.growth_level_weight * rows, rows[later] - rows[earlier]]
    return 2 * stacked, np.r_[np.arange(len(rows)), later]


def principal_axes(values: Array, most: int) -> Array:
    """Return `(columns, at most most)` orthonormal directions that hold the most variance."""
    if values.shape[1] <= most:
        return np.eye(values.shape[1])
    centred = values - values.mean(axis=0)
    return np.linalg.eigh(centred.T @ centred)[1][:, -most:]
