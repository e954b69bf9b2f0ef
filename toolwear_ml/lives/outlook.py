"""From the chance of each length of life to cuts left, its interval and a verdict."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray
from scipy.special import softmax

from toolwear_ml.tracker.constants import CONSTANTS, COVERAGE
from toolwear_ml.tracker.stored import Array

_STEPS_AHEAD, _STEPS_BACK = 200, 40
_SHORTEST_SHARE = 0.02
# The share of its age that a tool may still be expected to last, when it is as old as any before it.
_OVERTIME = 0.15
_NOTICES_LEFT = 3


@dataclass(frozen=True)
class Outlook:
    """Tools' `age` and `pace` at some cuts. `oldest` is the greatest age in training, and `oldest_cut` its number."""

    age: Array
    pace: Array
    oldest: float
    oldest_cut: float

    @cached_property
    def lives(self) -> Array:
        """`(cuts, lives)`: the lives that are weighed. The first ones are shorter than the tool's age."""
        return np.c_[self._lived[:, None] * self._back, self._lived[:, None] + self._ahead * self.pace[:, None]]

    def columns(self, log_density: Array, risk: float) -> dict[str, NDArray]:
        """Return cuts left, given that the tool is still in, and the verdict, from the log density of `lives`."""
        widths = np.gradient(self.lives, axis=1)
        widths[:, _STEPS_BACK:] = np.gradient(self._ahead) * self.pace[:, None]
        logs = log_density + np.log(widths)
        chances, ahead = softmax(logs[:, _STEPS_BACK:], axis=1), self._ahead
        below = chances.cumsum(axis=1)
        low, high, safe = (
            ahead[(below < level).sum(axis=1).clip(max=len(ahead) - 1)]
            for level in (0.5 - COVERAGE / 2, 0.5 + COVERAGE / 2, risk)
        )
        # Nothing is known of lives longer than any in training, so the estimate does not count on one.
        most = np.maximum(self.oldest - self.age, _OVERTIME * self.age) / self.pace
        expected = np.expm1((chances * np.log1p(np.minimum(ahead, most[:, None]))).sum(axis=1)).round()
        notice = np.maximum(CONSTANTS.notice_share_of_life * self.age / self.pace, 1)
        # A tool may be still in only because nobody has looked at it, so this chance does not assume that it is good.
        soon = self.lives <= (self._lived + 2 * notice * self.pace)[:, None]
        is_due = (softmax(logs, axis=1) * soon).sum(axis=1) > risk
        is_due |= self.age > self.oldest
        # Where lives vary widely, an early end is never unlikely. That calls for a look, and not for a new tool.
        is_spent = (safe < notice) & (expected < _NOTICES_LEFT * notice)
        return {
            "cuts_left": expected,
            "cuts_left_low": np.minimum(low, expected),
            "cuts_left_high": np.maximum(high, expected),
            "verdict": np.select([is_spent, is_due], ["replace", "inspect"], "keep"),
        }

    @cached_property
    def _lived(self) -> Array:
        return np.maximum(self.age, self.pace / 2)

    @cached_property
    def _back(self) -> Array:
        return np.geomspace(_SHORTEST_SHARE, 1, _STEPS_BACK, endpoint=False)

    @cached_property
    def _ahead(self) -> Array:
        return np.unique(np.geomspace(1, CONSTANTS.horizon_lives * self.oldest_cut + 1, _STEPS_AHEAD).round()) - 1
