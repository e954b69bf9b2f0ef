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

        Its `operation` then tells apart only what is still unlike, which a cut's own level learnt in training is not.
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
        unlike = carried.mask(carried.isin(list(self.levels)), UNNAMED) if self.mixed else carried
        return replace(table, labels=table.labels.assign(**{OPERATION: unlike}), summaries=summaries[placed])

    def unknown(self, labels: pd.DataFrame) -> pd.Series:
        """Return the operation of each cut whose operation training did not have.

        A model that was told of none may have heard any, so it doubts them all once a tool has shown a second.
        """
        names = carried_on(operation_names(labels))
        names = names[names != UNNAMED]
        if self.levels:
            return names[~names.isin(list(self.levels))]
        return names[(names != names.groupby("cutter").transform("first")).groupby("cutter").cummax()]


def _finite(summaries: pd.DataFrame) -> Array:
    values = summaries.to_numpy(float)
    return np.where(np.abs(values) < 1e100, values, np.nan)
