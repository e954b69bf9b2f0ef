"""The life of a cutter whose wear was measured: its last cut within the limit."""

import numpy as np
import pandas as pd

from toolwear_ml.records import CutTable


def cut_history(table: CutTable) -> pd.DataFrame:
    """`wear_um` and `age` of each cut up to the last measured one, interpolated where a cut lacks them.

    Age is in minutes where the table has them, else in cuts.
    """
    histories = {}
    for cutter, own in table.labels.groupby("cutter"):
        own = own.droplevel("cutter")
        wear = own["wear_um"].dropna()
        cuts = np.arange(own.index.min(), wear.index.max() + 1)
        age = own["minutes"].dropna() if "minutes" in own else own.index.to_series()
        histories[cutter] = pd.DataFrame(
            {
                "wear_um": np.interp(cuts, wear.index, wear, left=np.nan),
                "age": np.interp(cuts, age.index, age),
            },
            pd.Index(cuts, name="cut"),
        )
    return pd.concat(histories, names=["cutter"])


def true_lives(history: pd.DataFrame, limit_um: float) -> pd.DataFrame:
    """A row a cutter: the last `cut` within the limit and its `age`; `passed` is false if censored."""
    lives = {}
    for cutter, own in history.groupby("cutter"):
        own = own.droplevel("cutter")
        past = own.index[own["wear_um"] > limit_um]
        last = past[0] - 1 if len(past) else own.index[-1]
        lives[cutter] = {"cut": last, "age": own["age"].get(last, 0.0), "passed": len(past) > 0}
    return pd.DataFrame.from_dict(lives, orient="index")
