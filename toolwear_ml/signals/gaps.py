"""Runs of missing samples, and which of them may be filled."""

import numpy as np
from numpy.typing import NDArray


def runs_of(mask: NDArray[np.bool_]) -> NDArray[np.intp]:
    """`(runs, 2)`: the start and stop of each run of True."""
    padded = np.zeros(len(mask) + 2, bool)
    padded[1:-1] = mask
    return (padded[1:] != padded[:-1]).nonzero()[0].reshape(-1, 2)


def longest_fillable_gap(samples: int) -> int:
    """1% of the recording, within bounds: a straight line of many samples would pass for signal."""
    return min(max(samples // 100, 4), 100)


def fill_gaps(signal: NDArray[np.float32], longest: int) -> NDArray[np.float32]:
    """A copy with each interior gap of at most `longest` samples filled linearly."""
    missing = np.isnan(signal)
    filled = signal.copy()
    if missing.all() or not missing.any():
        return filled
    starts, stops = runs_of(missing).T
    fillable = (starts > 0) & (stops < len(signal)) & (stops - starts <= longest)
    holes = np.flatnonzero(missing)[np.repeat(fillable, stops - starts)]
    filled[holes] = np.interp(holes, np.flatnonzero(~missing), signal[~missing])
    return filled
