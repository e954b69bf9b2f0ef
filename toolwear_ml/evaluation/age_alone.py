"""The baselines for cuts left that know only a tool's age and the other tools' lives."""

import numpy as np
import pandas as pd


def cuts_left_by_age(lives: pd.DataFrame, cuts: pd.Series) -> pd.DataFrame:
    """Return Kaplan and Meier's mean residual life up to the longest life, and the median worn life less the age."""
    # Imported here, because it takes a second and only an evaluation of lives needs it.
    from lifelines import KaplanMeierFitter

    curve = KaplanMeierFitter().fit(lives["cut"], lives["ended"]).survival_function_.iloc[:, 0]
    ages, surviving = curve.index.to_numpy(), curve.to_numpy()
    area = np.r_[0, (np.diff(ages) * surviving[:-1]).cumsum()]
    # A tool that has just made a cut has outlived those that ended before it, but may end with it.
    still_in = np.r_[1, surviving][np.searchsorted(ages, cuts)]
    return pd.DataFrame(
        {
            "survival_cuts_left": (area[-1] - np.interp(cuts, ages, area)) / np.maximum(still_in, 1e-9),
            "median_life_cuts_left": (lives.loc[lives["ended"], "cut"].median() - cuts).clip(lower=0),
        }
    ).round()
