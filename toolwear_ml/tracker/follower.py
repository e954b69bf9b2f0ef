"""What the wear tracker and the life tracker share: running along a tool's cuts."""

from abc import abstractmethod
from typing import Self

import pandas as pd

from toolwear_ml.errors import InputError
from toolwear_ml.operations import Operations
from toolwear_ml.records import CutTable
from toolwear_ml.rig import Rig
from toolwear_ml.tracker.stored import Stored
from toolwear_ml.tracker.usage import Usage


class Follower(Stored):
    rig: Rig
    usage: Usage
    operations: Operations | None = None

    @property
    def uses_classifier(self) -> bool:
        return False

    @property
    def oldest_cut(self) -> float | None:
        """The largest cut number of any training cutter, where it is known."""
        return self.usage.oldest_cut

    @property
    def in_minutes(self) -> bool:
        return self.usage.in_minutes

    def for_rig(self, rig: Rig) -> Self:
        """Return the tracker under that rig's wear limit, if it has one. Another rig's cuts are refused."""
        self.rig.require_same(rig)
        limit = {"wear_limit_um": rig.wear_limit_um or self.rig.wear_limit_um}
        return self.model_copy(update={"rig": self.rig.model_copy(update=limit)})

    def predict(self, table: CutTable, risk: float = 0.1, classifier_stage: pd.Series | None = None) -> pd.DataFrame:
        """Return a row for each usable cut. Each measured wear in the table is known from the next cut on."""
        self._require(table, risk)
        if table.summaries.index.empty:
            raise InputError("None of these cuts has a usable signal. `toolwear check` says what is wrong with them.")
        rows = self.rows(table.of(table.summaries.index.unique("cutter")), risk, classifier_stage, at_once=False)
        return rows[rows.index.isin(table.summaries.index)].reset_index()

    def follow(self, table: CutTable, risk: float = 0.1, classifier_stage: pd.Series | None = None) -> pd.DataFrame:
        """Return the state after every cut, heard or not, with that cut's own measurement."""
        self._require(table, risk)
        if table.labels.empty:
            raise InputError("There is no cut to follow. `toolwear check` says what it finds in the data folder.")
        return self.rows(table, risk, classifier_stage, at_once=True).reset_index()

    @abstractmethod
    def rows(self, table: CutTable, risk: float, classifier_stage: pd.Series | None, at_once: bool) -> pd.DataFrame:
        """Return a row for each of `table.labels`. With `at_once`, a measurement corrects its own row."""

    def to_json(self) -> str:
        return self.model_dump_json()

    @classmethod
    def from_json(cls, text: str) -> Self:
        return cls.model_validate_json(text)

    def _levelled(self, table: CutTable) -> CutTable:
        return self.operations.levelled(table) if self.operations else table

    def _require(self, table: CutTable, risk: float) -> None:
        self.rig.require_same(table.rig)
        if not 0 < risk < 1:
            raise InputError(f"The risk is a probability between 0 and 1, such as 0.1, not {risk}.")
