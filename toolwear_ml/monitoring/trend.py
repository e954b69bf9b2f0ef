"""How the size of a tool's signals has moved since it was new. It is shown, and no verdict rests on it."""

import numpy as np
import pandas as pd

from toolwear_ml.monitoring.inputs import like_conditions, sizes
from toolwear_ml.records import CutTable

_FIRST_CUTS = 3
_BEYOND_ANY_UNIT = 1e20


def relative_sizes(table: CutTable) -> pd.DataFrame:
    """Return each channel's size in each usable cut, in percent of its size in the tool's first like cuts."""
    if table.summaries.empty:
        return pd.DataFrame(index=table.summaries.index[:0], columns=list(table.rig.channels), dtype=float)
    levels = pd.DataFrame(sizes(table), table.summaries.index, list(table.rig.channels))
    levels, lanes = levels.where(levels.abs() < np.log(_BEYOND_ANY_UNIT)), like_conditions(table)
    first = levels.where(levels.notna().groupby(lanes).cumsum() <= _FIRST_CUTS).groupby(lanes).transform("median")
    return 100 * np.exp(levels - first)
