"""The parts of a `CutTable` that the monitors read, as a row a usable cut."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from toolwear_ml.records import CutTable


def statistic(table: CutTable, channels: Sequence[str], name: str) -> NDArray[np.float64]:
    """`(cuts, channels)`, NaN where the statistic is unknown or was never logged."""
    values = table.summaries.reindex(columns=[f"{channel}_{name}" for channel in channels]).to_numpy(float)
    return np.where(np.isfinite(values), values, np.nan)


def conditions(table: CutTable) -> pd.DataFrame:
    """Cutting time is a cutter's age, which is meant to change, so it is no condition here."""
    return table.labels.drop(columns=["wear_um", "minutes"], errors="ignore").reindex(table.summaries.index)
