"""What to assume of early life where wear is measured only late, as at a tool's removal."""

import numpy as np
import pandas as pd

from toolwear_ml.tracker.constants import CONSTANTS
from toolwear_ml.tracker.cuts import Cuts, evenly
from toolwear_ml.tracker.stored import Array

_ASSUMED_CUTS = 4


def early_life_is_measured(labels: pd.DataFrame) -> bool:
    """Return whether at least a quarter of the measured cutters have a measurement early in their life."""
    cuts = labels["wear_um"].dropna().reset_index().groupby("cutter")["cut"]
    return bool((cuts.min() - 1 <= CONSTANTS.early_share_of_life * cuts.max()).mean() >= 0.25)


def with_assumed_early_wear(cuts: Cuts, wear_um: Array) -> Array:
    """Return the wear with a few values before each cutter's first measurement, rising from an unworn edge."""
    assumed = wear_um.copy()
    for rows in cuts.by_cutter:
        first = rows[np.argmax(~np.isnan(wear_um[rows]))]
        early = evenly(np.arange(rows[0], first + 1), _ASSUMED_CUTS + 1)[:-1]
        assumed[early] = wear_um[first] * (cuts.age[early] / max(cuts.age[first], 1e-9)) ** CONSTANTS.early_growth_power
    return assumed
