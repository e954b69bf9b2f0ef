"""Finds sudden changes in the size of a tool's signals: a chipped edge, a snapped tool or a sensor that has failed."""

import warnings
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from toolwear_ml.monitoring.inputs import channel_columns, like_conditions, sizes
from toolwear_ml.records import CutTable

Array = NDArray[np.float64]

_LEAST_STEP = np.log(1.7)
_USUAL_STEPS = 3
_SELDOM, _FEW_LEAPS = 0.01, 8
_LATEST_CUTS, _RECENT_CUTS, _REMEMBERED_CUTS = 3, 7, 15
_SHARE_OF_CHANNELS = 0.15
_STEADY_LIMIT = np.log(1.1)


@dataclass
class Step:
    """From row `first` on, some channels are `ratios` times their size in row `before`.

    It lasts until row `end`, where the signals came back or, if `explained`, the tool was measured.
    """

    before: int
    first: int
    end: int
    ratios: dict[str, float]
    explained: bool = False


def step_limits(table: CutTable) -> dict[str, float]:
    """Return the change of log size from one cut to the next that each channel seldom exceeds."""
    steps = pd.DataFrame(sizes(table), columns=table.rig.channels).groupby(like_conditions(table)).diff().abs()
    # Some channels are steady but for a leap now and then. A few leaps may have been real faults, though.
    seldom = steps.quantile(np.clip(1 - _FEW_LEAPS / max(len(steps), 1), 0.5, 1 - _SELDOM))
    return np.maximum(_USUAL_STEPS * steps.median(), seldom).dropna().to_dict()


def sudden_steps(
    table: CutTable, limits: Mapping[str, float], unsound: NDArray[np.bool_], measured: NDArray[np.bool_], run_in: int
) -> list[Step]:
    """Return the steps among one tool's usable cuts, each found from that cut and earlier ones.

    `limits` are the training cutters' `step_limits`. `unsound` is `(cuts, channels)`: such a value can be a step, but
    later cuts are not compared with it. `measured` marks the cuts after which the tool's wear was measured.
    A rise within the first `run_in` cuts is a new edge losing its sharpness.
    """
    channels, levels, lanes = table.rig.channels, sizes(table), like_conditions(table)
    needed = min(2, len(channels))
    trained = np.array([limits.get(name, np.nan) for name in channels])
    sound = np.where(unsound, np.nan, levels)
    steps: list[Step] = []
    since = 0
    with warnings.catch_warnings(action="ignore", category=RuntimeWarning):
        for row in _candidates(levels, lanes, needed):
            if steps and row <= steps[-1].end:
                continue
            earlier = [at for at in range(max(since, row - _REMEMBERED_CUTS), row) if lanes[at] == lanes[row]]
            if not earlier:
                continue
            offset, longer = (
                levels[row] - np.nanmedian(sound[earlier[-cuts:]], axis=0) for cuts in (_LATEST_CUTS, _RECENT_CUTS)
            )
            # A median lags behind fast wear, so a rise counts from the cut before.
            offset = np.where(offset > 0, np.fmin(offset, (levels[row] - sound[earlier[-1]]).clip(0)), offset)
            settled = [at for at in earlier if at >= run_in]
            own = np.nanmedian(np.abs(np.diff(sound[settled], axis=0)), axis=0) if len(settled) > 2 else np.nan
            moved = np.abs(offset) > np.fmax(_LEAST_STEP, np.fmax(trained, _USUAL_STEPS * own))
            # Coming back to where it stood a few cuts ago is no step.
            moved &= longer / offset > 0.5
            moved &= (offset < 0) | (row >= run_in)
            moved &= np.sign(offset) == (1 if (offset[moved] > 0).sum() > (offset[moved] < 0).sum() else -1)
            # Among many channels two leap together by chance, unless they are otherwise very steady.
            is_wide = moved.sum() >= max(needed, _SHARE_OF_CHANNELS * len(channels))
            if is_wide or (moved & (trained < _STEADY_LIMIT)).sum() >= needed:
                alike = np.where((lanes == lanes[row])[:, None], levels[:, moved], np.nan)
                end, explained = _end(alike, row, offset[moved], needed, measured)
                ratios = dict(zip(np.array(channels)[moved].tolist(), np.exp(offset[moved]).tolist(), strict=True))
                steps.append(Step(earlier[-1], row, end, ratios, explained))
                sound[row:end] = np.nan
                since = end if explained else since
    return steps


def _candidates(levels: Array, lanes: NDArray[np.intp], needed: int) -> list[int]:
    """Rows far enough from some recent cut to be worth a closer look."""
    by_lane = pd.DataFrame(levels).groupby(lanes)
    gaps = [by_lane.diff(back).abs().to_numpy() for back in range(1, _LATEST_CUTS + 1)]
    return np.flatnonzero((np.fmax.reduce(gaps) > _LEAST_STEP).sum(axis=1) >= needed).tolist()


def _end(levels: Array, first: int, offset: Array, needed: int, measured: NDArray[np.bool_]) -> tuple[int, bool]:
    """Return the row at which a step is over, and whether a measurement ended it.

    Wear raises signals by itself, so a fall is undone only by a step back, however high they creep.
    """
    after = pd.DataFrame(levels[first:]).ffill()
    lately = after.rolling(_LATEST_CUTS, min_periods=1).median().shift()
    left = np.where(offset < 0, lately, levels[first])
    back = (left - after.to_numpy()) / offset > 0.5
    back = np.where(offset < 0, np.logical_or.accumulate(back), back)
    over = (~back).sum(axis=1) < needed
    ends = np.flatnonzero(over | measured[first:])
    return (first + int(ends[0]), not over[ends[0]]) if len(ends) else (len(levels), False)


def bridged(summaries: pd.DataFrame, table: CutTable, steps: list[Step]) -> pd.DataFrame:
    """Return the summaries with each explained step of `table` taken out, so that wear goes on from the measurement."""
    summaries, columns = summaries.copy(), channel_columns(table)
    for step in (step for step in steps if step.explained):
        for channel, ratio in step.ratios.items():
            at = summaries.columns.get_indexer(columns[channel])
            factors = (table.summaries.iloc[step.before, at] / table.summaries.iloc[step.first, at]).to_numpy()
            # A statistic follows the signal's size, its square, or neither.
            summaries.iloc[step.end :, at] *= np.clip(
                np.where(factors > 0, factors, 1), min(1, ratio**-2), max(1, ratio**-2)
            )
    return summaries
