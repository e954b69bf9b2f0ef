"""A tool's age in cuts, where its cut numbers cannot be that."""

import numpy as np
from numpy.typing import NDArray

from toolwear_ml.tools import Tool
from toolwear_ml.verdict.doubts import Doubt

_LEAST_LEAP = 20


def believable_ages(ages: NDArray[np.int64], tool: Tool, oldest_cut: float) -> tuple[NDArray[np.int64], list[Doubt]]:
    """Return the ages to estimate by. From a leap longer than any life in training on, cuts are counted one by one."""
    steps = np.diff(ages, prepend=0)
    leaps = np.flatnonzero(steps > max(oldest_cut, _LEAST_LEAP))
    if not len(leaps):
        return ages, []
    first = int(leaps[0])
    cut, steps[first:] = ages[first] + tool.offset, 1
    leap = f"leaps from {ages[first - 1] + tool.offset} to {cut}" if first else f"starts at {cut}"
    reason = (
        f"The numbering of its cuts {leap}, further than any tool has lasted, so its age is unknown and its cuts are "
        f"counted one by one. If the tool went in new then, add the row {tool.cutter},{cut - 1},new to changes.csv. "
        "Number each cut one higher than the last."
    )
    return steps.cumsum(), [Doubt(slice(first, None), reason)]
