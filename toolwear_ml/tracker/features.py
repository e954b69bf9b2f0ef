"""Every per-cut statistic, scaled and smoothed over past cuts only."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Self

import numpy as np
import pandas as pd
from pandas.api.typing import DataFrameGroupBy
from scipy.ndimage import median_filter

from toolwear_ml.errors import InputError
from toolwear_ml.monitoring.drift import drifted_channels
from toolwear_ml.monitoring.inputs import channel_columns
from toolwear_ml.records import CLASSIFIER_STAGE, CutTable
from toolwear_ml.tracker.constants import CONSTANTS
from toolwear_ml.tracker.course import latest
from toolwear_ml.tracker.cuts import cutter_numbers
from toolwear_ml.tracker.stored import Array, Mask, Stored

_SPREADS = {"std", "range", "var"}
_AMPLITUDES = {"std", "range", "rms"}
_MOVING_WITH_ZERO = {"mean", "rms", "max", "min", "peak", "mean_abs", *(f"band{number}" for number in range(1, 9))}
_FRAGILE = _MOVING_WITH_ZERO | {"skew", "kurtosis"}


class Statistic(Stored):
    """One column of a summary. It is read as a logarithm where it was positive throughout training.

    It is `secondary` where a sensor's zero or a spike can move it, and its channel also logs a spread.
    """

    channel: str
    statistic: str
    logged: bool
    secondary: bool = False
    centre: float = 0.0
    spread: float = 1.0

    @property
    def name(self) -> str:
        return f"{self.channel}_{self.statistic}" if self.channel else self.statistic

    @property
    def is_spread(self) -> bool:
        return self.statistic in _SPREADS

    def scaled(self, raw: Array) -> Array:
        values = np.log(np.where(raw > 0, raw, np.nan)) if self.logged else raw
        return (values - self.centre) / self.spread


class Features(Stored):
    """`expected` is each statistic's intercept and slope on the baseline's score, and fills its gaps.

    `zeroing` is how much of a cutter's first level is taken off, which cancels a gain of its own.
    """

    statistics: tuple[Statistic, ...]
    window: int
    expected: Array
    zeroing: float = 0.0

    @classmethod
    def fit(cls, table: CutTable, baseline: Array) -> Self:
        summaries = with_spreads(table)
        heard = table.labels.index.isin(summaries.index)
        window = int(summaries.groupby("cutter").size().median() * CONSTANTS.smoothing_share_of_life) | 1
        terms = np.c_[np.ones(heard.sum()), baseline[heard]]
        owned = channel_columns(replace(table, summaries=summaries))
        owners = {name: channel for channel, names in owned.items() for name in names}
        statistics, expected = [], []
        for name, column in summaries.items():
            raw, channel = column.to_numpy(float), owners.get(name, "")
            logged = not (raw < 0).any() and (raw == 0).mean() < 0.1 and name != CLASSIFIER_STAGE
            own = name.removeprefix(f"{channel}_")
            secondary = own in _FRAGILE and any(f"{channel}_{spread}" in table.summaries for spread in _SPREADS)
            plain = Statistic(channel=channel, statistic=own, logged=logged, secondary=secondary)
            values = plain.scaled(raw)
            known = ~np.isnan(values)
            low, centre, high = np.quantile(values[known], [0.1, 0.5, 0.9]) if known.any() else (0, 0, 0)
            if high - low > 1e-9 * max(abs(centre), logged):
                statistic = plain.model_copy(update={"centre": centre, "spread": (high - low) / 2.56})
                statistics.append(statistic)
                expected.append(np.linalg.lstsq(terms[known], _clipped(statistic.scaled(raw)[known]), rcond=1e-3)[0])
        return cls(statistics=tuple(statistics), window=window, expected=np.reshape(expected, (-1, 2)).T)

    @property
    def channels(self) -> list[str]:
        return list(dict.fromkeys(item.channel or item.name for item in self.statistics))

    @property
    def secondary(self) -> Mask:
        return np.array([item.secondary for item in self.statistics], bool)

    def read(self, table: CutTable) -> pd.DataFrame:
        """Return a row for each of `table.labels`: NaN where a statistic is absent, drifting or silent."""
        raw = with_spreads(table).reindex(columns=[item.name for item in self.statistics]).to_numpy(float)
        values = np.empty_like(raw)
        for number, item in enumerate(self.statistics):
            values[:, number] = item.scaled(raw[:, number])
        channels = np.array([item.channel for item in self.statistics], str)
        movable = np.array([item.statistic in _MOVING_WITH_ZERO for item in self.statistics], bool)
        if movable.any():
            for channel, drifted in zip(table.rig.channels, drifted_channels(table).T, strict=True):
                values[np.ix_(drifted, movable & (channels == channel))] = np.nan
        for item, column in zip(self.statistics, raw.T, strict=True):
            if item.logged and item.statistic in _AMPLITUDES:
                silent = column < CONSTANTS.silent_below * np.exp(item.centre - 2 * item.spread)
                values[np.ix_(silent, channels == item.channel)] = np.nan
        return pd.DataFrame(_clipped(values), table.summaries.index).reindex(table.labels.index)

    def views(self, values: pd.DataFrame, baseline: Array) -> tuple[Array, Array, Array, Array]:
        """Return the level, change, highest and lowest of each statistic, as `Cuts` holds them.

        A missing statistic keeps its last distance from what the baseline expects.
        """
        if not self.statistics:
            return (values.to_numpy(float),) * 4
        cutter, known = cutter_numbers(values), values.notna().to_numpy()

        def each(columns: Array | Mask) -> DataFrameGroupBy:
            return pd.DataFrame(columns).groupby(cutter)

        smooth = np.where(known, trailing_median(values, self.window), np.nan)
        expected = np.c_[np.ones_like(baseline), baseline] @ self.expected
        level = _clipped(expected + each(smooth - expected).ffill().fillna(0).to_numpy())
        count, most = each(known).cumsum().to_numpy(), max(2, self.window)
        first = each(np.where(known & (count <= most), level, 0)).cumsum().to_numpy() / np.clip(count, 1, most)
        change = np.where(count > 0, level - first, 0)
        rows = np.arange(len(cutter))
        start = latest(np.diff(cutter, prepend=-1) != 0)
        if self.zeroing:
            level = level - self.zeroing * np.where(count > 0, first, level[start])
        # An extreme counts once it has held for two cuts: wear stays, and a spike passes.
        before = level[np.maximum(rows - 1, start)]
        highest = np.maximum(each(np.minimum(level, before)).cummax().to_numpy(), level)
        lowest = np.minimum(each(np.maximum(level, before)).cummin().to_numpy(), level)
        return level, change, highest, lowest


def with_spreads(table: CutTable) -> pd.DataFrame:
    """Return the finite summaries, with each std and range that follows from a channel's other statistics."""
    summaries, derived = table.summaries.astype(float), {}
    summaries = summaries.where(summaries.abs() < 1e100)
    for channel in table.rig.channels:
        std, span, rms, mean, high, low = (
            f"{channel}_{name}" for name in ("std", "range", "rms", "mean", "max", "min")
        )
        if std not in summaries and rms in summaries and mean in summaries:
            derived[std] = (summaries[rms] ** 2 - summaries[mean] ** 2).clip(lower=0) ** 0.5
        if span not in summaries and high in summaries and low in summaries:
            derived[span] = summaries[high] - summaries[low]
    return pd.concat([summaries, pd.DataFrame(derived, summaries.index)], axis=1) if derived else summaries


def trailing_median(values: pd.DataFrame, window: int) -> pd.DataFrame:
    """Return the median of what is known in each cutter's last `window` rows, which is an odd number.

    SciPy's filter is several times quicker than pandas', but knows no gaps. So they are filled with infinities of
    alternating sign, which leave the middle where it is. Where one is left over, the two signs give the two middles.
    """
    if window == 1 or values.empty:
        return values
    at = np.arange(len(values)) + (cutter_numbers(values) + 1) * (window - 1)
    spaced = np.full((values.shape[1], at[-1] + 1), np.nan)
    spaced[:, at] = values.to_numpy(float).T
    line, middles = spaced.ravel(), []
    gaps = np.flatnonzero(~np.isfinite(line))
    for infinity in (np.inf, -np.inf):
        line[gaps[::2]], line[gaps[1::2]] = infinity, -infinity
        middles.append(median_filter(line, window).reshape(spaced.shape)[:, at - window // 2])
    with np.errstate(invalid="ignore"):
        return pd.DataFrame((middles[0] + middles[1]).T / 2, values.index, values.columns)


def require_statistics(table: CutTable, needed: Sequence[Statistic]) -> None:
    """Refuse a table that has usable cuts but lacks a column for one of these."""
    logged = with_spreads(table)
    if logged.notna().any(axis=None) and (missing := [item.name for item in needed if item.name not in logged]):
        raise InputError(
            f"summary.csv: the model uses {', '.join(missing)}, which these cuts lack. "
            "Log the same statistics as for the training cutters, or train on summaries like these."
        )


def _clipped(values: Array) -> Array:
    return np.clip(values, -CONSTANTS.clip_spreads, CONSTANTS.clip_spreads)
