"""A tool's age, where its cut numbers or its cutting time cannot be that."""

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from toolwear_ml.records import UNCOUNTED_CUTS, UNSEEN_CUTS, Fault, Unseen
from toolwear_ml.tools import Tool
from toolwear_ml.verdict.doubts import Doubt

_LEAST_LEAP = 20
_NOTICE = 2
_LEAST_STALL, _USUAL_STALLS = 3, 2
_UNSEEN = {
    UNSEEN_CUTS: (
        "It may have made up to {} more cuts while its machine was not heard, which would bring it near its end. "
        "Measure it, or empty `may_hide_cuts` in gaps.csv if the machine stood still."
    ),
    UNCOUNTED_CUTS: (
        "It may have made up to {} more cuts than were found in its recordings, which would bring it near its end. "
        "Measure it. `toolwear check` says where they may be."
    ),
}


def believable_ages(ages: NDArray[np.int64], tool: Tool, oldest_cut: float) -> tuple[NDArray[np.int64], list[Doubt]]:
    """Return the ages to estimate by. From a leap longer than any life in training on, cuts are counted one by one."""
    steps = np.diff(ages, prepend=0)
    leaps = np.flatnonzero(steps > max(oldest_cut, _LEAST_LEAP))
    if not len(leaps):
        return ages, []
    first = int(leaps[0])
    cut, steps[first:] = tool.cut_at(ages[first]), 1
    leap = f"leaps from {tool.cut_at(ages[first - 1])} to {cut}" if first else f"starts at {cut}"
    reason = (
        f"The numbering of its cuts {leap}, further than any tool has lasted, so its age is unknown and its cuts are "
        f"counted one by one. If the tool went in new then, add the row {tool.cutter},{cut - 1},new to changes.csv. "
        "Number each cut one higher than the last."
    )
    return steps.cumsum(), [Doubt(slice(first, None), reason)]


def unseen_doubts(wear_um: pd.Series, rows: pd.DataFrame, faults: list[Fault]) -> list[Doubt]:
    """Doubt the estimate where the cuts that gaps may have hidden since the last measurement would use it up."""
    unseen, wording = pd.Series(0, wear_um.index), ""
    for fault in faults:
        if isinstance(fault, Unseen) and fault.cut in unseen.index:
            unseen[fault.cut] += fault.most
            wording = _UNSEEN[fault.kind]
    hidden = unseen.groupby(wear_um.notna().cumsum().to_numpy()).cumsum().to_numpy()
    left = rows["cuts_left_low"].fillna(rows["cuts_left"]).to_numpy(float)
    in_doubt = (hidden > 0) & (left <= hidden + _NOTICE)
    return [Doubt(np.flatnonzero(in_doubt & (hidden == most)), wording.format(most)) for most in set(hidden[in_doubt])]


def believable_minutes(minutes: pd.Series) -> tuple[pd.Series, list[Doubt]]:
    """Return the cutting time to estimate by. It is unknown while the count stands still, and once it has fallen."""
    known = pd.to_numeric(minutes, errors="coerce").reset_index(drop=True).dropna()
    steps = known.diff()
    stalls = steps.eq(0).groupby(steps.ne(0).cumsum()).cumsum()
    # A counter of whole minutes stands still for a while between its steps.
    usual = stalls.shift().where(steps.ne(0)).cummax().ffill().fillna(0)
    wrong = steps.lt(0).cummax() | ((stalls >= _LEAST_STALL) & (stalls > _USUAL_STALLS * usual))
    rows = known.index[wrong].to_numpy()
    reason = (
        "Its `minutes` in conditions.csv fall or stand still, so the estimate goes on by the count of cuts. "
        "Give the tool's whole cutting time so far, or record a tool change in changes.csv."
    )
    return minutes.mask(np.isin(np.arange(len(minutes)), rows)), [Doubt(rows, reason)]
