"""What rules for replacing a cutter would have made of its true life."""

import numpy as np
import pandas as pd

PHM_RANGE_UM = (66, 165)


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
