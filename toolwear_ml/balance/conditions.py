"""What the conditioned GAN is told about a window: its stage and its cut's conditions, as numbers."""

import numpy as np
import pandas as pd
import torch
from torch import Tensor

_NOT_CONDITIONS = ["wear_um", "minutes"]
_MOST_CATEGORIES = 16


class ConditionCoder:
    """Numbers run from -1 to 1 over the training range, and text is one-hot. Anything unknown is the mean."""

    def __init__(self, rows: pd.DataFrame, labels: pd.DataFrame, stages: int) -> None:
        self.stages = stages
        seen = _conditions_of(rows, labels.drop(columns=_NOT_CONDITIONS, errors="ignore"))
        seen = seen.loc[:, seen.nunique() > 1]
        self.numeric = list(seen.select_dtypes("number"))
        self.categories = [
            (name, value)
            for name in seen.columns.drop(self.numeric)
            for value in seen[name].value_counts().index[:_MOST_CATEGORIES]
        ]
        table = self._table(rows, labels)
        self.low, self.high, self.centre = table.min(), table.max(), table.mean()

    def __call__(self, rows: pd.DataFrame, labels: pd.DataFrame) -> Tensor:
        """`(len(rows), stages + conditions)`."""
        table = self._table(rows, labels).clip(self.low, self.high, axis=1)
        coded = (2 * (table - self.centre) / (self.high - self.low)).fillna(0).to_numpy(float)
        return torch.from_numpy(np.hstack([np.eye(self.stages)[rows["stage"].to_numpy(int)], coded])).float()

    def _table(self, rows: pd.DataFrame, labels: pd.DataFrame) -> pd.DataFrame:
        known = _conditions_of(rows, labels)
        columns = [known[name].astype(float) for name in self.numeric]
        columns += [(known[name] == value).astype(float).where(known[name].notna()) for name, value in self.categories]
        return pd.DataFrame(dict(enumerate(columns)), index=known.index, dtype=float)


def _conditions_of(rows: pd.DataFrame, labels: pd.DataFrame) -> pd.DataFrame:
    return labels.reindex(pd.MultiIndex.from_frame(rows[["cutter", "cut"]])).reset_index(drop=True)
