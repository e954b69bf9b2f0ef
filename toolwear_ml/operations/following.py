"""Places the cuts whose level training does not tell, by the same tool's earlier cuts alone."""

from collections import defaultdict
from collections.abc import Mapping

import numpy as np
from numpy.typing import NDArray

from toolwear_ml.operations.level import Array, Level
from toolwear_ml.operations.names import UNNAMED

_RUN_IN_CUTS = 3
_LATEST_CUTS, _REMEMBERED_CUTS = 3, 15
# A level is worked out anew when the tool has taken its operation up so many times. With two, a chip at either
# change would pass for half of the level.
_FEW_CHANGES, _MANY_CHANGES = (1, 3), (5, 8, 12, 20, 30, 50, 100, 200)


def follow_tool(
    values: Array, names: NDArray[np.object_], carried: NDArray[np.object_], trained: Mapping[str, Level]
) -> tuple[Array, NDArray[np.bool_]]:
    """Return one tool's statistics at the common level, and which cuts could be brought there.

    `carried` is the operation last named. With no `trained` levels, the one at the end of run-in is the common one.
    """
    common, placed = values.copy(), np.isin(names, list(trained))
    for name, level in trained.items():
        common[names == name] = level.to_common(values[names == name])
    levels, fixed = dict(trained), set(trained)
    changes: dict[str, list[tuple[Array, Array]]] = defaultdict(list)
    for row in np.flatnonzero(~placed):
        name, earlier = carried[row], common[np.flatnonzero(placed[:row])[-_REMEMBERED_CUTS:]]
        if names[row] == UNNAMED and (name != UNNAMED or trained):
            if name == UNNAMED and len(levels) == 1:
                (name,) = levels
            if name not in levels or _likeliest(values[row], earlier, levels) not in (name, None):
                continue
        elif name not in levels or (name != carried[row - 1] and name not in fixed):
            if trained and len(earlier) < _RUN_IN_CUTS:
                continue
            # A new edge's signals rise by themselves, so a level from its first cuts serves only until the next change.
            own = changes[name] if row > _RUN_IN_CUTS else []
            own.append((values[row], earlier[-1] if len(earlier) else values[row]))
            levels[name] = _level(own, earlier) or levels[name]
        common[row], placed[row] = levels[name].to_common(values[row]), True
        if not fixed and row >= _RUN_IN_CUTS:
            fixed.add(name)
    return common, placed


def _level(changes: list[tuple[Array, Array]], earlier: Array) -> Level | None:
    """Return the level that these pairs of an operation's cut and the cut before it tell, if one is due."""
    own, common = np.swapaxes(changes, 0, 1)
    if len(changes) in _MANY_CHANGES:
        return Level.fit(own, common, len(changes), np.asarray(~(np.r_[own, earlier] < 0).any(axis=0)))
    if len(changes) not in _FEW_CHANGES:
        return None
    with np.errstate(all="ignore"):
        gain = np.median(own / common, axis=0)
    # A statistic that changes sign has no gain that so few cuts could tell.
    one_sign = ~(np.r_[own, earlier] * own[0] <= 0).any(axis=0)
    return Level.of_gains(np.where(one_sign & np.isfinite(gain) & (gain > 0), gain, 1))


def _likeliest(values: Array, earlier: Array, levels: Mapping[str, Level]) -> str | None:
    """Return the operation under which this cut is most like the latest ones, if there are any."""
    if not len(earlier):
        return None
    latest = earlier[-_LATEST_CUTS:]

    def distance(name: str) -> float:
        common = levels[name].to_common(values)
        return np.nansum(np.abs(common - latest) / (np.abs(common) + np.abs(latest) + 1e-300))

    return min(levels, key=distance)
