"""Tests of one channel's samples. Each is relative to the channel itself, so units hardly matter."""

import numpy as np
from numpy.typing import NDArray

from toolwear_ml.signals.gaps import runs_of

Signal = NDArray[np.float32]

_LARGEST_READING = 1e15
_SMALLEST_READING = 1e-20
_GARBAGE_RANGES = 1e6
_ROUNDING_NOISE = 1e-4
_SPIKE_RANGES = 25
_CLIPPED_SHARE = 0.01
_FEWEST_TURNS = 16
_GLANCE_SAMPLES = 4096


def rare_count(samples: int) -> int:
    """How many bad samples still count as isolated."""
    return max(3, samples // 1000)


def is_scrambled(signal: Signal) -> bool:
    """Whether neighbouring samples keep leaping dozens of decades, as bytes read out of step do."""
    size = np.abs(_glance(signal, keep_order=True))
    vanishing = (size > 0) & (size < _SMALLEST_READING)
    leaps = vanishing[:-1] & (size[1:] / 1e15 > size[:-1])
    return bool(np.count_nonzero(leaps) > 0.02 * len(leaps))


def misread_samples(values: NDArray[np.float32]) -> NDArray[np.bool_]:
    """Values too large or too small for any sensor."""
    size = np.abs(values)
    return (size > _LARGEST_READING) | ((size < _SMALLEST_READING) & (size > 0))


def impossible_samples(signal: Signal) -> NDArray[np.bool_]:
    """Infinite or astronomical values, and those above a million that are a million times the channel's usual size."""
    size = np.abs(signal)
    glance = _glance(size)
    glance = glance[(glance > 0) & (glance <= _LARGEST_READING)]
    usual = float(glance[len(glance) * 9 // 10]) if len(glance) else np.inf
    return size > min(_LARGEST_READING, _GARBAGE_RANGES * max(usual, 1))


def is_commanded(signal: Signal) -> bool:
    """Whether the channel rests at zero, to rounding, and leaves it in steps that last more than a sample."""
    if not len(glance := _glance(np.abs(signal))) or glance[len(glance) // 2] > _ROUNDING_NOISE:
        return False
    away = np.abs(signal) > glance[len(glance) // 2] / _ROUNDING_NOISE + _ROUNDING_NOISE
    return bool(2 * np.count_nonzero(away[1:] & away[:-1]) >= np.count_nonzero(away) > 0)


def spike_positions(signal: Signal, is_level: bool = False) -> NDArray[np.intp]:
    """The few samples that lie far outside the range of all the others. A level's range reaches down to zero."""
    nowhere = np.empty(0, np.intp)
    glance = _glance(signal)
    if len(glance) and np.nanmax(signal) - np.nanmin(signal) <= _SPIKE_RANGES * _bulk_range(glance):
        return nowhere
    ordered = np.sort(signal[~np.isnan(signal)])
    middle = ordered[len(ordered) // 2]
    reach = _SPIKE_RANGES * max(_bulk_range(ordered), abs(middle) if is_level else 0)
    if reach == 0:
        return nowhere
    return np.flatnonzero(np.abs(signal - middle) > reach)


def is_constant(signal: Signal) -> bool:
    """Whether all samples, but for a few glitches, hold one value."""
    glance = _glance(signal)
    if len(glance) and _bulk_range(glance) > 0:
        return False
    return _bulk_range(np.sort(signal[~np.isnan(signal)])) == 0


def frozen_runs(signal: Signal) -> NDArray[np.intp]:
    """`(runs, 2)`: where a channel that otherwise changes at most samples holds one value for long."""
    repeats = signal[1:] == signal[:-1]
    shortest = max(64, len(signal) // 20)
    if np.count_nonzero(repeats) < shortest:
        return np.empty((0, 2), np.intp)
    runs = runs_of(repeats)
    frozen = runs[runs[:, 1] - runs[:, 0] >= shortest]
    steps = np.diff(signal)
    changes = np.sign(steps[np.abs(steps) > 0])
    # A command ramps or steps to its value and holds it. A sensor keeps turning back.
    turning = np.count_nonzero(np.diff(changes)) >= max(_FEWEST_TURNS, len(changes) / 10)
    lively = len(changes) > np.count_nonzero(repeats) - int(np.diff(frozen).sum()) and turning
    return frozen + np.array([0, 1]) if lively else frozen[:0]


def clipping_levels(signal: Signal, in_cut: Signal) -> list[float]:
    """The extremes of `signal` at which samples of its in-cut stretch pile up.

    A slow staircase also rests on its extremes, but no longer than on the levels next to them.
    Zero is where a sensor rests, not where its range ends.
    """
    rails = []
    for rail, inward in ((np.nanmax(signal), slice(-9, -1)), (np.nanmin(signal), slice(1, 9))):
        count = np.count_nonzero(in_cut == rail)
        if rail != 0 and count >= max(8, _CLIPPED_SHARE * len(in_cut)):
            levels, counts = np.unique(signal[~np.isnan(signal)], return_counts=True)
            if len(levels) >= 16 and count > 4 * counts[inward].max():
                rails.append(float(rail))
    return rails


def _bulk_range(ordered: Signal) -> float:
    trim = min(rare_count(len(ordered)), len(ordered) // 20)
    return float(ordered[-1 - trim] - ordered[trim])


def _glance(signal: Signal, keep_order: bool = False) -> Signal:
    """An even sample of the signal, enough to clear a healthy channel without sorting all of it."""
    sample = signal[:: max(1, len(signal) // _GLANCE_SAMPLES)]
    return sample if keep_order else np.sort(sample[~np.isnan(sample)])
