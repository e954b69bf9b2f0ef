"""The parts of a `CutTable` that the monitors read, as a row a usable cut."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from toolwear_ml.records import CutTable
from toolwear_ml.rig import Rig, is_slow

_SPREADS, _LEVELS = ("std", "range"), ("rms", "mean_abs", "peak", "max", "mean", "min")
_SAME_CONDITION_RATIO = 1.1
_LEAST_SIZE, _LEAST_WHOLE_SIZE = 1e-30, 2


def statistic(table: CutTable, channels: Sequence[str], name: str) -> NDArray[np.float64]:
    """`(cuts, channels)`, NaN where the statistic is unknown or was never logged."""
    values = table.summaries.reindex(columns=[f"{channel}_{name}" for channel in channels]).to_numpy(float)
    return np.where(np.isfinite(values), values, np.nan)


def size_names(rig: Rig) -> tuple[str, ...]:
    """Return the statistics that tell a signal's size, best first: a waveform's spread, or a slow signal's level."""
    return _LEVELS + _SPREADS if is_slow(rig.sample_rate_hz) else _SPREADS + _LEVELS


def is_coarse(table: CutTable, channels: Sequence[str]) -> NDArray[np.bool_]:
    """`(cuts, channels)`: where a slow signal stands still or moves in whole numbers, as a controller's load does."""
    high, low = statistic(table, channels, "max"), statistic(table, channels, "min")
    return ((high == low) | (high % 1 == 0) & (low % 1 == 0)) & is_slow(table.rig.sample_rate_hz)


def least_sizes(table: CutTable, channels: Sequence[str]) -> NDArray[np.float64]:
    """`(cuts, channels)`: the size below which signals cannot be told apart. Whole numbers resolve a few units."""
    whole = is_coarse(table, channels) & (statistic(table, channels, "max") % 1 == 0)
    return np.where(whole, _LEAST_WHOLE_SIZE, _LEAST_SIZE)


def conditions(table: CutTable) -> pd.DataFrame:
    """Cutting time is a cutter's age, which is meant to change, so it is no condition here."""
    return table.labels.drop(columns=["wear_um", "minutes"], errors="ignore").reindex(table.summaries.index)


def like_conditions(table: CutTable) -> NDArray[np.intp]:
    """Number each cutter's cuts under like conditions alike: a deeper cut moves the signals for a good reason.

    A condition that is not given is taken to be as it last was.
    """
    keys = [table.summaries.index.get_level_values("cutter").to_numpy()]
    for _, values in conditions(table).groupby("cutter").ffill().items():
        if pd.api.types.is_numeric_dtype(values):
            values = (np.log(values.abs().where(values != 0)) / np.log(_SAME_CONDITION_RATIO)).round()
        keys.append(values.to_numpy())
    return table.summaries.groupby(keys, dropna=False, sort=False).ngroup().to_numpy()


def channel_columns(table: CutTable) -> dict[str, list[str]]:
    """Return each channel's statistics. A column that two names fit belongs to the longer."""
    columns: dict[str, list[str]] = {channel: [] for channel in table.rig.channels}
    for column in table.summaries.columns:
        if owners := [channel for channel in columns if column.startswith(f"{channel}_")]:
            columns[max(owners, key=len)].append(column)
    return columns


def sizes(table: CutTable) -> NDArray[np.float64]:
    """Return each signal's log size, `(cuts, channels)`: from the first size that is logged, else from all."""
    found = []
    for channel, columns in channel_columns(table).items():
        known = [column for name in size_names(table.rig) if (column := f"{channel}_{name}") in columns]
        logs = np.log(np.maximum(np.abs(table.summaries[known[:1] or columns].to_numpy(float)), _LEAST_SIZE))
        found.append(logs[:, 0] if known else pd.DataFrame(logs).median(axis=1))
    return np.maximum(np.column_stack(found).astype(float), np.log(least_sizes(table, table.rig.channels)))
