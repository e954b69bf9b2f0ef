"""What a model knows of its tools' operations, and a table as if they had all been one."""

from dataclasses import replace
from typing import Self

import numpy as np
import pandas as pd
from pydantic import BaseModel, ConfigDict

from toolwear_ml.operations.following import follow_tool
from toolwear_ml.operations.learning import learn_levels, trusted_names
from toolwear_ml.operations.level import Array, Level
from toolwear_ml.operations.names import OPERATION, UNNAMED, carried_on, operation_names
from toolwear_ml.records import CutTable


class Operations(BaseModel):
    """The `levels` of these `statistics`, by operation. Without any, each tool's own earlier cuts tell them.

    `mixed` is whether some training tool did more than one. `implied` are the conditions that the operation settles.
    """

    model_config = ConfigDict(frozen=True, extra="forbid")

    statistics: tuple[str, ...] = ()
    levels: dict[str, Level] = {}
    mixed: bool = True
    implied: tuple[str, ...] = ()

    @classmethod
    def fit(cls, table: CutTable) -> Self:
        """Give it the training cutters alone. It needs no measured wear."""
        if OPERATION not in table.labels:
            return cls()
        names = trusted_names(operation_names(table.labels)).reindex(table.summaries.index)
        if not names.dropna().ne(UNNAMED).any():
            return cls()
        mixed = bool(names.groupby("cutter").nunique().max() > 1)
        conditions = table.labels.drop(columns=["wear_um", "minutes", OPERATION], errors="ignore").reindex(names.index)
        cutters = names.index.get_level_values("cutter")
        in_tool, in_operation = (conditions.groupby(by).nunique().max() > 1 for by in (cutters, [cutters, names]))
        return cls(
            statistics=tuple(table.summaries.columns),
            levels=learn_levels(_finite(table.summaries), names),
            mixed=mixed,
            implied=tuple(conditions.columns[in_tool & ~in_operation]),
        )

    def levelled(self, table: CutTable) -> CutTable:
        """Return the table at the common level, without the summaries of cuts that cannot be brought there.

        Where tools mix operations, `operation` then names only each batch of one that has no learnt level. A few cuts
        tell its size well and its zero badly, so drift is judged within such a batch.
        """
        if OPERATION not in table.labels and not self.levels:
            return table
        names = operation_names(table.labels)
        carried = carried_on(names)
        columns = list(self.statistics if self.levels else table.summaries)
        values = _finite(table.summaries.reindex(columns=columns))
        given, last = (each.reindex(table.summaries.index).to_numpy() for each in (names, carried))
        placed = np.ones(len(values), bool)
        if columns:
            for rows in table.summaries.groupby("cutter").indices.values():
                values[rows], placed[rows] = follow_tool(values[rows], given[rows], last[rows], self.levels)
        common = pd.DataFrame(values, table.summaries.index, columns)
        summaries = common.reindex(columns=table.summaries.columns).fillna(table.summaries)
        unlike = carried
        if self.mixed:
            is_unlearnt = ~carried.isin([*self.levels, UNNAMED]) & carried.index.isin(summaries.index)
            unlike = _batches(carried).where(is_unlearnt, UNNAMED)
        return replace(table, labels=table.labels.assign(**{OPERATION: unlike}), summaries=summaries[placed])

    def unknown(self, labels: pd.DataFrame) -> pd.Series:
        """Return the operation of each cut whose operation training did not have.

        A model that was told of none may have heard any, so it doubts them all once a tool has shown a second.
        """
        names = carried_on(operation_names(labels))
        names = names[names != UNNAMED]
        if self.levels:
            return names[~names.isin(list(self.levels))]
        has_changed = (names != names.groupby("cutter").transform("first")).groupby("cutter").cummax()
        return names[has_changed]


def _batches(names: pd.Series) -> pd.Series:
    """Return a name for each unbroken stretch of one operation."""
    number = (names != names.groupby("cutter").shift()).groupby("cutter").cumsum()
    return names + ", batch " + number.astype(str)


def _finite(summaries: pd.DataFrame) -> Array:
    values = summaries.to_numpy(float)
    return np.where(np.abs(values) < 1e100, values, np.nan)
