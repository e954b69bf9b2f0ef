"""What the verdict asks of whatever estimates a tool's state."""

from typing import Protocol, Self

import pandas as pd

from toolwear_ml.records import CutTable
from toolwear_ml.rig import Rig

WEAR = ("wear_um", "low_um", "high_um")
CUTS_LEFT = ("cuts_left", "cuts_left_low", "cuts_left_high")


class Estimator(Protocol):
    @property
    def rig(self) -> Rig: ...

    @property
    def oldest_cut(self) -> float | None:
        """The most cuts that any tool is known to last."""

    @property
    def in_minutes(self) -> bool:
        """Whether it counts age by the `minutes` among the conditions."""

    def for_rig(self, rig: Rig) -> Self:
        """Return itself under that rig's wear limit, or raise InputError if it cannot judge that rig."""

    def follow(self, table: CutTable, risk: float, classifier_stage: pd.Series | None) -> pd.DataFrame:
        """Return a row for each of one tool's cuts, with `cutter`, `cut` and `verdict`.

        It adds those of `WEAR` and `CUTS_LEFT` that it claims, and may word its own `reason`.
        """
