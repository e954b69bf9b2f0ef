"""Finds a sensor whose zero has moved: a channel's mean leaves its course and its spread does not follow."""

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from toolwear_ml.monitoring.inputs import like_conditions, statistic
from toolwear_ml.records import CutTable, Fault

Array = NDArray[np.float64]

_REMEMBERED_CUTS = 15
_FEWEST_CUTS = 6
_USUAL_STEPS = 12
_DRIFT_IN_SPREADS = 0.25
_JUMP_IN_SPREADS = 0.75
_JUMP_SHARE_OF_OFFSET = 0.6
_RECOVERED_SHARE_OF_PEAK = 0.25
_LEAST_SPREAD_OF_LEVEL = 0.25


def drift_faults(table: CutTable) -> list[Fault]:
    """A fault for each affected cut and channel, from that cut and its cutter's earlier cuts alone."""
    offsets, jumps = _offsets(table)
    rows, columns = np.nonzero(offsets)
    return [
        _fault(cutter, int(cut), table.rig.channels[column], offsets[row, column], jumps[row, column])
        for (cutter, cut), row, column in zip(table.summaries.index[rows], rows, columns, strict=True)
    ]


def drifted_channels(table: CutTable) -> NDArray[np.bool_]:
    """Return `(usable cuts, channels)`, true wherever `drift_faults` finds a fault."""
    return _offsets(table)[0] != 0


def _offsets(table: CutTable) -> tuple[Array, NDArray[np.bool_]]:
    shape = len(table.summaries), len(table.rig.channels)
    offsets, jumps = np.zeros(shape), np.zeros(shape, bool)
    if not table.summaries.empty:
        level, spread = _levels_and_spreads(table)
        rows, columns = known = np.nonzero(~np.isnan(level))
        lanes = like_conditions(table)[rows] * shape[1] + columns
        offsets[known], jumps[known] = _follow(lanes, level[known], spread[known])
    return offsets, jumps


def _levels_and_spreads(table: CutTable) -> tuple[Array, Array]:
    """An edge device may log no std: then its rms gives the spread, if that is logged."""
    level, spread, rms = (statistic(table, table.rig.channels, name) for name in ("mean", "std", "rms"))
    return level, np.where(np.isnan(spread), np.sqrt(np.maximum(rms**2 - level**2, 0)), spread)


def _follow(lanes: NDArray[np.intp], levels: Array, spreads: Array) -> tuple[Array, NDArray[np.bool_]]:
    """Steps along all lanes (one channel of one history) at once. The offset of a sound reading is zero."""
    offsets, jumps = np.zeros(len(lanes)), np.zeros(len(lanes), bool)
    memory = _Memory(lanes.max(initial=0) + 1)
    position = pd.Series(lanes).groupby(lanes).cumcount()
    for _, at in sorted(position.groupby(position).indices.items()):
        offsets[at], jumps[at] = memory.judge(lanes[at], levels[at], spreads[at])
    return offsets, jumps


class _Memory:
    """Each lane's latest sound readings (level, spread, step), and the fault that it is in, if any."""

    def __init__(self, lanes: int) -> None:
        self.sound = np.full((3, lanes, _REMEMBERED_CUTS), np.nan)
        self.sound_count, self.faulty_count = np.zeros((2, lanes), int)
        self.previous = np.full(lanes, np.nan)
        self.peak, self.largest_step = np.zeros((2, lanes))

    def judge(self, lanes: NDArray[np.intp], level: Array, spread: Array) -> tuple[Array, NDArray[np.bool_]]:
        sound = self.sound[:, lanes]
        usual_level, usual_spread, usual_step = _median(sound)
        step, offset = np.abs(level - self.previous[lanes]), level - usual_level
        unexplained = np.abs(offset) - _explained(offset, usual_level, spread, usual_spread)
        largest_step = np.fmax.reduce(np.c_[step, self.largest_step[lanes], sound[2]], axis=1)
        jump = largest_step >= _JUMP_SHARE_OF_OFFSET * np.abs(offset)
        size = np.fmax(np.fmax(spread, usual_spread), _LEAST_SPREAD_OF_LEVEL * np.abs(usual_level))
        faulty = (
            (self.sound_count[lanes] >= _FEWEST_CUTS)
            & (unexplained > np.where(jump, _JUMP_IN_SPREADS, _DRIFT_IN_SPREADS) * size)
            # The sound level may have moved on while the fault hid it.
            & (unexplained > (_USUAL_STEPS + self.faulty_count[lanes]) * usual_step)
            & (unexplained > _RECOVERED_SHARE_OF_PEAK * self.peak[lanes])
        )
        self._remember(lanes[~faulty], np.array([level, spread, step])[:, ~faulty])
        self.faulty_count[lanes] = np.where(faulty, self.faulty_count[lanes] + 1, 0)
        self.peak[lanes] = np.where(faulty, np.maximum(self.peak[lanes], unexplained), 0)
        self.largest_step[lanes] = np.where(faulty, largest_step, 0)
        self.previous[lanes] = level
        return np.where(faulty, offset, 0), jump

    def _remember(self, lanes: NDArray[np.intp], readings: Array) -> None:
        """After a fault the levels from before it are stale, and the step back is no usual one."""
        recovered = self.faulty_count[lanes] > 0
        self.sound[:2, lanes[recovered]] = readings[2, recovered] = np.nan
        self.sound[:, lanes, self.sound_count[lanes] % _REMEMBERED_CUTS] = readings
        self.sound_count[lanes] += 1


def _explained(offset: Array, usual_level: Array, spread: Array, usual_spread: Array) -> Array:
    """Wear and load, unlike a moved zero, change the spread: the mean may follow by ratio or by amount."""
    growth = spread - usual_spread
    in_proportion = usual_level * growth / np.where(usual_spread > 0, usual_spread, np.nan)
    return np.nan_to_num(np.fmax(np.sign(offset) * in_proportion, np.abs(growth)))


def _median(values: Array) -> Array:
    """Over the last axis, without its NaNs: many times quicker than `np.nanmedian` on short rows."""
    middle = np.maximum((~np.isnan(values)).sum(axis=-1, keepdims=True) - 1, 0) / 2
    both = np.concatenate([np.floor(middle), np.ceil(middle)], axis=-1).astype(int)
    return np.take_along_axis(np.sort(values), both, axis=-1).mean(axis=-1)


def _fault(cutter: str, cut: int, channel: str, offset: float, jump: bool) -> Fault:
    message = (
        f"The mean of {channel} has {'jumped' if jump else 'drifted'} by {offset:+.3g} from its course, "
        "and its spread does not explain it. Zero the sensor and check its cable and mounting."
    )
    return Fault("jump" if jump else "drift", message, cutter, cut, channel)
