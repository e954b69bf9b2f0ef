"""Whether the signals follow wear at all."""

import numpy as np

from toolwear_ml.tracker.design import Columns

_CHANCE, _CONVINCING = 1.5, 2.5
_RANDOM_WALK_SPREAD = 0.75


def trust_in_signals(columns: Columns, channels: int) -> float:
    """0 where the cutters agree no more than by chance on how each signal moves with wear, 1 where they clearly do.

    With few cutters, a sensor model can win the inner folds by luck; signals that wander on their own
    rarely also rise and fall with wear in the same way on every cutter.
    """
    return float(np.clip((agreement(columns, channels) - _CHANCE) / (_CONVINCING - _CHANCE), 0, 1))


def agreement(columns: Columns, channels: int) -> float:
    """The product of two cutters' correlations with wear, over all pairs and signals, in standard errors."""
    fisher = np.zeros((len(columns.cutters), columns.signals.shape[1]))
    for own, rows in zip(fisher, columns.cutters, strict=True):
        for number, signal in enumerate(columns.signals[rows].T):
            pairs = np.c_[signal, columns.measured[rows]]
            pairs = pairs[~np.isnan(pairs).any(axis=1)]
            if len(pairs) > 2 and np.ptp(pairs, axis=0).all():
                correlation = np.clip(np.corrcoef(pairs.T)[0, 1], -0.99, 0.99)
                own[number] = np.arctanh(correlation) * np.sqrt(1 - 2.5 / len(pairs))
    counts = np.count_nonzero(fisher, axis=0)
    pair_count = (counts * (counts - 1)).sum() / 2
    if not pair_count:
        return 0.0
    products = (fisher.sum(axis=0) ** 2 - (fisher**2).sum(axis=0)).sum() / 2
    by_chance = min((fisher**2).sum() / counts.sum(), _RANDOM_WALK_SPREAD**2)
    # The statistics of one channel move together, so they count as one witness.
    standard_errors = products / by_chance / np.sqrt(pair_count * fisher.shape[1] / channels)
    return float(standard_errors)
