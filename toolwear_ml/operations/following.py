"""Places the cuts whose level training does not tell, by the same tool's earlier cuts alone."""

from collections import deque
from collections.abc import Mapping

import numpy as np
from numpy.typing import NDArray

from toolwear_ml.operations.level import Array, Level
from toolwear_ml.operations.names import UNNAMED

_RUN_IN_CUTS = 3
_LATEST_CUTS, _REMEMBERED_CUTS, _REMEMBERED_CHANGES = 3, 15, 15


def follow_tool(
    values: Array, names: NDArray[np.object_], carried: NDArray[np.object_], trained: Mapping[str, Level]
) -> tuple[Array, NDArray[np.bool_]]:
    """Return one tool's statistics at the common level, and which cuts could be brought there.

    `carried` is the operation last named. With no `trained` levels, the tool's first operation is the common one.
    """
    common, placed = values.copy(), np.isin(names, list(trained))
    for name, level in trained.items():
        common[names == name] = level.to_common(values[names == name])
    levels, own = dict(trained), _OwnLevels()
    previous = None
    for row in np.flatnonzero(~placed):
        name, earlier = carried[row], common[np.flatnonzero(placed[:row])[-_REMEMBERED_CUTS:]]
        is_named = names[row] != UNNAMED or (name == UNNAMED and not trained)
        if is_named and (previous != name or carried[row - 1] != name or name not in levels):
            if trained and len(earlier) < _RUN_IN_CUTS:
                continue
            levels[name], previous = own.entered(name, values[row], earlier), name
        if not is_named:
            name = name or (next(iter(levels)) if len(levels) == 1 else name)
            if name not in levels or _likeliest(values[row], earlier, levels) not in (name, None):
                continue
        common[row], placed[row] = levels[name].to_common(values[row]), True
        if row >= _RUN_IN_CUTS:
            own.settle(name, levels[name])
    return common, placed


class _OwnLevels:
    """Each operation's gains, from how far the signals moved whenever the tool took it up."""

    def __init__(self) -> None:
        self.changes: dict[str, deque[Array]] = {}

    def settle(self, name: str, level: Level) -> None:
        """A level counts from the end of run-in, while which a new edge's signals rise by themselves."""
        if name not in self.changes:
            self.changes[name] = deque([np.array(level.gain)], _REMEMBERED_CHANGES)

    def entered(self, name: str, values: Array, earlier: Array) -> Level:
        gain = _gain(values, earlier)
        if changes := self.changes.get(name):
            changes.append(gain)
            # Of an even number the newest waits, so that a chip at a change of operation cannot pass for its level.
            gain = np.median(list(changes)[: None if len(changes) % 2 else -1], axis=0)
        return Level.of_gains(gain)


def _gain(values: Array, earlier: Array) -> Array:
    """A statistic that changes sign has no gain that one cut could tell."""
    if not len(earlier):
        return np.ones_like(values)
    with np.errstate(all="ignore"):
        gain = values / earlier[-1]
        return np.where(np.isfinite(gain) & (gain > 0) & ~(values * earlier <= 0).any(axis=0), gain, 1)


def _likeliest(values: Array, earlier: Array, levels: Mapping[str, Level]) -> str | None:
    """Return the operation under which this cut is most like the latest ones, if there are any."""
    if not len(earlier):
        return None
    latest = earlier[-_LATEST_CUTS:]

    def distance(name: str) -> float:
        common = levels[name].to_common(values)
        return np.nansum(np.abs(common - latest) / (np.abs(common) + np.abs(latest) + 1e-300))

    return min(levels, key=distance)
