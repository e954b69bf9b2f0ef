"""Each cutter's true life, and what rules for replacing it would have made of that life."""

import numpy as np
import pandas as pd

from toolwear_ml.records import CutTable

PHM_RANGE_UM = (66, 165)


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


def fixed_interval(lives: pd.DataFrame, risk: float) -> float:
    """The longest age that at most `risk` of these cutters fail to reach, by Kaplan and Meier's estimate."""
    ordered = lives.sort_values(["age", "passed"], ascending=[True, False])
    failed = 1 - (1 - ordered["passed"] / np.arange(len(ordered), 0, -1)).cumprod()
    beyond = ordered["age"][failed > risk + 1e-9]
    return float(beyond.iloc[0] if len(beyond) else ordered["age"].iloc[-1])


def last_cuts_at(history: pd.DataFrame, intervals: pd.Series) -> pd.Series:
    """The last cut that each cutter makes within its interval."""
    cuts = history.reset_index()
    within = cuts[cuts["age"] <= cuts["cutter"].map(intervals)]
    return within.groupby("cutter")["cut"].max().reindex(intervals.index, fill_value=0)


def rule_outcome(last_cuts: pd.Series, lives: pd.DataFrame) -> dict[str, float]:
    """What stopping each cutter after its `last_cuts` costs, over the cutters that pass the limit."""
    life = lives.loc[lives["passed"], "cut"]
    made = last_cuts[life.index]
    return {
        "life_used": np.minimum(made, life).sum() / max(life.sum(), 1),
        "cuts_past_limit": (made - life).clip(lower=0).sum(),
        "cutters_past_limit": (made > life).sum(),
        "censored_stopped_early": (last_cuts.reindex(lives.index) < lives["cut"])[~lives["passed"]].sum(),
    }


def phm_score(measured: pd.Series, estimated: pd.Series) -> float:
    """PHM 2010's penalty for one cutter, from wear by cut; overestimating its life costs more."""
    limits = np.arange(PHM_RANGE_UM[0], PHM_RANGE_UM[1] + 1)

    def cuts_before(wear: pd.Series) -> np.ndarray:
        return np.append(wear.index - 1, wear.index[-1])[np.searchsorted(wear.cummax(), limits, side="right")]

    late = cuts_before(estimated) - cuts_before(measured)
    return float(np.expm1(np.minimum(np.where(late > 0, late / 4.5, -late / 10), 80)).sum())
