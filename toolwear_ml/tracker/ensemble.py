"""The members that read the sensors, and their median."""

from collections.abc import Callable
from typing import Annotated, Self

import numpy as np
from pydantic import Field

from toolwear_ml.plugins import Plugin, by_name
from toolwear_ml.tracker.baseline import BaselineCurve
from toolwear_ml.tracker.constants import CONSTANTS
from toolwear_ml.tracker.cuts import Cuts, Examples
from toolwear_ml.tracker.plugged import PluggedMember
from toolwear_ml.tracker.process import GaussianProcess
from toolwear_ml.tracker.relevance import Agreement, Emphasis
from toolwear_ml.tracker.ridge import Ridge
from toolwear_ml.tracker.stored import Array, Mask, Stored
from toolwear_ml.tracker.trees import Trees

# A member has `fit(examples, baseline, level, change)` and `score(cuts, baseline)`.
Member = Annotated[Ridge | GaussianProcess | Trees | PluggedMember, Field(discriminator="kind")]


def _broad(agreement: Agreement, secondary: Mask) -> Array:
    return agreement.within * ~secondary


def _selective(agreement: Agreement, secondary: Mask) -> Array:
    return agreement.within * np.abs(agreement.within) * np.where(secondary, CONSTANTS.secondary_weight, 1)


def _precise(agreement: Agreement, secondary: Mask) -> Array:
    return agreement.precision * np.where(secondary, CONSTANTS.secondary_weight, 1)


MEMBERS: tuple[tuple[type[Ridge | GaussianProcess | Trees], Callable[[Agreement, Mask], Array]], ...] = (
    (Ridge, _broad),
    (Ridge, _selective),
    (Ridge, _precise),
    (GaussianProcess, _selective),
    (Trees, _selective),
)


class Ensemble(Stored):
    """The `members` estimate wear. `growth` estimates how it grows, for use between inspections."""

    members: tuple[Member, ...]
    growth: Ridge

    @classmethod
    def fit(cls, examples: Examples, baseline: BaselineCurve, secondary: Mask) -> Self:
        level, change = (Agreement.of(values, examples) for values in (examples.cuts.level, examples.cuts.change))

        def emphases(rule: Callable[[Agreement, Mask], Array]) -> tuple[Emphasis, Emphasis]:
            return Emphasis.of(rule(level, secondary)), Emphasis.of(rule(change, secondary))

        own = [kind.fit(examples, baseline, *emphases(rule)) for kind, rule in MEMBERS]
        selected = (examples, baseline, *emphases(_selective))
        added = [PluggedMember.fit(plugin, *selected) for plugin in by_name("member").values()]
        return cls(members=(*own, *added), growth=Ridge.fit(*selected, growth=True))

    @property
    def plugins(self) -> tuple[Plugin, ...]:
        return tuple(member.plugin for member in self.members if isinstance(member, PluggedMember))

    def scores(self, cuts: Cuts, baseline: BaselineCurve) -> Array:
        """Return `(2, cuts)`: the estimate, and the trend that inspections correct.

        The estimate is the members' median, which one member that extrapolates badly cannot move.
        """
        median = np.median([member.score(cuts, baseline) for member in self.members], axis=0)
        return np.array([median, (median + self.growth.score(cuts, baseline)) / 2])

    def reliance(self, statistics: int) -> Array:
        """Return each statistic's share of the members' emphasis."""
        shares = np.full(statistics, 1e-12)
        for member in self.members:
            shares[member.level.columns] += member.level.weights**2
        return shares / shares.sum()
