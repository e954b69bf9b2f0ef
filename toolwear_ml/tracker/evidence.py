"""Whether the signals follow wear at all, and which of them do."""

import numpy as np
import pandas as pd

from toolwear_ml.tracker.stored import Array

_RANDOM_WALK_SPREAD = 0.75
_AGREEMENT_BY_CHANCE = 2.0
_GAIN_BY_CHANCE = 2.5
_FEWEST_FOLDS = 5
_HARMLESS_HEAD_START, _RULING_HEAD_START = 0.3, 0.6


def correlations(signals: pd.DataFrame, wear: Array) -> Array:
    """Fisher's z of each signal with wear in each cutter, shrunk towards zero where few cuts are measured."""
    cutters, values = signals.groupby("cutter").indices.values(), signals.to_numpy(float)
    fisher = np.zeros((len(cutters), signals.shape[1]))
    for own, rows in zip(fisher, cutters, strict=True):
        for number, signal in enumerate(values[rows].T):
            pairs = np.c_[signal, wear[rows]]
            pairs = pairs[~np.isnan(pairs).any(axis=1)]
            if len(pairs) > 2 and (np.ptp(pairs, axis=0) > 1e-9).all():
                correlation = np.clip(np.corrcoef(pairs.T)[0, 1], -0.99, 0.99)
                own[number] = np.arctanh(correlation) * np.sqrt(1 - 2.5 / len(pairs))
    return fisher


def emphasis(fisher: Array) -> Array:
    """A scale for each signal, so that the ridge shrinks least the ones that follow wear on every cutter."""
    strength = np.tanh(fisher).mean(axis=0) ** 2 + 0.02
    return np.sqrt(strength / strength.sum())


def trust_from_agreement(fisher: Array, channels: int) -> float:
    """From 0 to 1: how clearly the cutters agree on the way that each signal moves with wear.

    With few cutters a sensor model can win the inner folds by luck, but signals that wander on their own
    rarely also rise and fall with wear in the same way on each cutter.
    """
    counts = np.count_nonzero(fisher, axis=0)
    pairs = (counts * (counts - 1)).sum() / 2
    if not pairs:
        return 0.0
    products = (fisher.sum(axis=0) ** 2 - (fisher**2).sum(axis=0)).sum() / 2
    by_chance = min((fisher**2).sum() / counts.sum(), _RANDOM_WALK_SPREAD**2)
    # The statistics of one channel move together, so they count as one witness.
    standard_errors = products / by_chance / np.sqrt(pairs * fisher.shape[1] / channels)
    return float(np.clip(standard_errors - _AGREEMENT_BY_CHANCE, 0, 1))


def trust_from_first_cuts(level: pd.DataFrame, age_terms: Array, first: int) -> float:
    """From 0 to 1: whether the cutters' signals grow apart as they wear, or were apart from the start.

    New cutters are about equally sharp, so a difference in their `first` cuts is a gain: of the mounting,
    the workpiece or the conditions. A regression on few cutters would read it as wear.
    """
    later = level.groupby("cutter").cumcount().to_numpy() >= first
    if level.empty or not later.any():
        return 1.0

    def beyond_age(signals: pd.DataFrame) -> pd.DataFrame:
        return signals - age_terms @ np.linalg.lstsq(age_terms, signals.to_numpy(float), rcond=None)[0]

    apart = beyond_age(level)
    grown = beyond_age(apart - apart[~later].groupby("cutter").median().reindex(apart.index, level="cutter"))
    head_start = 1 - (grown[later] ** 2).sum().sum() / ((apart[later] ** 2).sum().sum() + 1e-12)
    return float(np.interp(head_start, [_HARMLESS_HEAD_START, _RULING_HEAD_START], [1, 0]))


def trust_from_gains(gains: Array) -> float:
    """The same from a t-test of the inner folds' gains, which needs many cutters but few labels on each."""
    if len(gains) < _FEWEST_FOLDS:
        return 0.0
    standard_errors = gains.mean() / (gains.std(ddof=1) + 1e-12) * np.sqrt(len(gains))
    return float(np.clip(standard_errors - _GAIN_BY_CHANCE, 0, 1))
