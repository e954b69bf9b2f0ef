"""The per-cut statistics that the tracker reads, smoothed over past cuts only."""

from collections.abc import Sequence
from typing import Self

import numpy as np
import pandas as pd

from toolwear_ml.errors import InputError
from toolwear_ml.records import CutTable
from toolwear_ml.tracker.stored import Array, Stored

# A sensor's offset moves its mean, RMS, peak and mean absolute value, but not these.
OFFSET_FREE = ("std", "range")
LEVELS = ("rms", "mean_abs", "mean")

_SMOOTHING_SHARE_OF_LIFE = 0.03
_CLIP = 6.0
_DEAD_BELOW = -10.0


class Signal(Stored):
    channel: str
    statistic: str
    logged: bool
    centre: float = 0.0
    spread: float = 1.0

    @property
    def name(self) -> str:
        return f"{self.channel}_{self.statistic}"


class Signals(Stored):
    """`expected` maps clock terms to scaled signals, and stands in for a channel that has failed.

    `zeroed` signals are measured from the cutter's own `first_cuts`, which cancels its gain.
    """

    columns: tuple[Signal, ...]
    window: int
    expected: Array
    zeroed: bool = False

    @classmethod
    def fit(cls, table: CutTable, clock_terms: Array, statistics: tuple[str, ...]) -> Self:
        """Takes `statistics` of each channel, or whichever it has if it has none of them."""
        window = int(table.summaries.groupby("cutter").size().median() * _SMOOTHING_SHARE_OF_LIFE) | 1
        candidates = _candidates(table, statistics)
        columns, expected = [], []
        for signal, values in zip(candidates, _read(table, candidates, window).to_numpy().T, strict=True):
            terms, known = clock_terms[~np.isnan(values)], values[~np.isnan(values)]
            low, centre, high = np.quantile(known, [0.1, 0.5, 0.9]) if len(known) else (0, 0, 0)
            if high - low > 1e-9 * max(abs(centre), signal.logged):
                spread = (high - low) / 2.56
                columns.append(signal.model_copy(update={"centre": centre, "spread": spread}))
                scaled = np.clip((known - centre) / spread, -_CLIP, _CLIP)
                penalty = 0.1 * len(known) * np.diag(np.arange(terms.shape[1]) > 0)
                expected.append(np.linalg.solve(terms.T @ terms + penalty, terms.T @ scaled))
        return cls(columns=tuple(columns), window=window, expected=np.reshape(expected, (-1, clock_terms.shape[1])).T)

    @property
    def channels(self) -> list[str]:
        return list(dict.fromkeys(signal.channel for signal in self.columns))

    @property
    def first_cuts(self) -> int:
        return max(2, self.window)

    def scaled(self, table: CutTable) -> pd.DataFrame:
        """A row for each of `table.labels`, NaN where the cut lacks the signal or its sensor fell silent."""
        values = _read(table, self.columns, self.window)
        return values.where(values > _DEAD_BELOW).clip(-_CLIP, _CLIP)

    def filled(self, scaled: pd.DataFrame, clock_terms: Array) -> pd.DataFrame:
        """A missing signal keeps its last distance from what the clock expects."""
        expected = clock_terms @ self.expected
        apart = scaled - expected
        if self.zeroed:
            first = apart.where(apart.notna().groupby("cutter").cumsum() <= self.first_cuts)
            apart -= first.groupby("cutter").expanding().median().droplevel(0)
        return expected + apart.groupby("cutter").ffill().fillna(0)


def _statistics(table: CutTable, channel: str) -> dict[str, pd.Series]:
    """The channel's logged statistics, and the offset-free ones that follow from them."""
    longer = tuple(f"{other}_" for other in table.rig.channels if other.startswith(f"{channel}_"))
    names = [name for name in table.summaries if name.startswith(f"{channel}_") and not name.startswith(longer)]
    found = {name.removeprefix(f"{channel}_"): table.summaries[name] for name in names}
    if "std" not in found and {"rms", "mean"} <= found.keys():
        found["std"] = (found["rms"] ** 2 - found["mean"] ** 2).clip(lower=0) ** 0.5
    if "range" not in found and {"max", "min"} <= found.keys():
        found["range"] = found["max"] - found["min"]
    return found


def _candidates(table: CutTable, statistics: tuple[str, ...]) -> list[Signal]:
    candidates = []
    for channel in table.rig.channels:
        found = _statistics(table, channel)
        for name in [name for name in statistics if name in found] or found:
            candidates.append(Signal(channel=channel, statistic=name, logged=not (found[name] < 0).any()))
    return candidates


def _read(table: CutTable, signals: Sequence[Signal], window: int) -> pd.DataFrame:
    found = {channel: _statistics(table, channel) for channel in {signal.channel for signal in signals}}
    if missing := [signal.name for signal in signals if signal.statistic not in found[signal.channel]]:
        raise InputError(
            f"summary.csv: the model uses {', '.join(missing)}, which these cuts lack. "
            "Log the same statistics as for the training cutters, or train on summaries like these."
        )
    values = np.empty((len(table.summaries), len(signals)))
    for column, signal in zip(values.T, signals, strict=True):
        raw = found[signal.channel][signal.statistic].to_numpy(float)
        column[:] = ((np.log(np.where(raw > 0, raw, np.nan)) if signal.logged else raw) - signal.centre) / signal.spread
    frame = pd.DataFrame(np.where(np.isfinite(values), values, np.nan), table.summaries.index)
    if window > 1 and signals:
        frame = frame.groupby("cutter").rolling(window, min_periods=1).median().droplevel(0)
    return frame.reindex(table.labels.index)
