"""Places the cuts whose level training does not tell, by the same tool's earlier cuts alone."""

from collections import defaultdict, deque
from collections.abc import Mapping

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from toolwear_ml.operations.level import Array, Level
from toolwear_ml.operations.names import UNNAMED

_RUN_IN_CUTS = 3
_AS_LIKELY = 1.1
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
    own, earlier = _OwnLevels(trained), deque[int](maxlen=_REMEMBERED_CUTS)
    for row, name in enumerate(carried):
        if not placed[row]:
            if names[row] == UNNAMED and (name != UNNAMED or trained):
                found = own.of_unnamed(name, values[row], common[list(earlier)])
            else:
                found = own.of_named(name, name != carried[row - 1], values[row], common[list(earlier)])
            if found is None:
                continue
            common[row], placed[row] = found.to_common(values[row]), True
        earlier.append(row)
    return common, placed


class _OwnLevels:
    """The trained levels, and those that one tool shows each time it takes up another operation.

    `earlier` are always its latest cuts at the common level.
    """

    def __init__(self, trained: Mapping[str, Level]) -> None:
        self.levels, self.fixed, self.is_trained = dict(trained), set(trained), bool(trained)
        self.changes: dict[str, list[tuple[Array, Array]]] = defaultdict(list)

    def of_named(self, name: str, is_change: bool, values: Array, earlier: Array) -> Level | None:
        if name not in self.levels or (is_change and name not in self.fixed):
            if self.is_trained and len(earlier) < _RUN_IN_CUTS:
                return None
            # A new edge's signals rise by themselves, so a level from its first cuts serves only until the next change.
            changes = self.changes[name] if len(earlier) > _RUN_IN_CUTS else []
            changes.append((values, _newest(earlier) if len(earlier) else values))
            if len(changes) in _FEW_CHANGES + _MANY_CHANGES:
                self.levels[name] = _level(changes, earlier)
        if not self.fixed and len(earlier) >= _RUN_IN_CUTS:
            self.fixed.add(name)
        return self.levels[name]

    def of_unnamed(self, last_named: str, values: Array, earlier: Array) -> Level | None:
        """Return the level of the operation last named, unless the cut looks like another's. A chip may look so too."""
        if last_named == UNNAMED and len(self.levels) == 1:
            (last_named,) = self.levels
        if last_named not in self.levels:
            return None
        gaps = {name: _gap(level.to_common(values), earlier[-_LATEST_CUTS:]) for name, level in self.levels.items()}
        return self.levels[last_named] if gaps[last_named] <= _AS_LIKELY * min(gaps.values()) else None


def _level(changes: list[tuple[Array, Array]], earlier: Array) -> Level:
    """Return the level that these pairs of an operation's cut and the cut before it tell."""
    own, common = np.swapaxes(changes, 0, 1)
    seen = np.r_[own, earlier]
    if len(changes) in _MANY_CHANGES:
        return Level.fit(own, common, len(changes), np.asarray(~(seen < 0).any(axis=0)))
    with np.errstate(all="ignore"):
        gain = pd.DataFrame(own / common).median().to_numpy()
    # A statistic that changes sign has no gain that so few cuts could tell.
    both_signs = (seen < 0).any(axis=0) & (seen > 0).any(axis=0)
    return Level.of_gains(np.where(np.isfinite(gain) & (gain > 0) & ~both_signs, gain, 1))


def _newest(earlier: Array) -> Array:
    """Return each statistic's newest known value."""
    return earlier[-1 - np.isfinite(earlier[::-1]).argmax(axis=0), np.arange(earlier.shape[1])]


def _gap(values: Array, latest: Array) -> float:
    return np.nansum(np.abs(values - latest) / (np.abs(values) + np.abs(latest) + np.finfo(float).tiny))
