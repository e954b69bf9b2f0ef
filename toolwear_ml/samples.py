"""Items to train on or to classify."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from toolwear_ml.data.records import stage_of
from toolwear_ml.data.rig import Rig

UNMEASURED = -1


def staged_rows(cuts: pd.MultiIndex, wear_um: pd.Series, rig: Rig) -> pd.DataFrame:
    wear = wear_um.reindex(cuts).to_numpy(float)
    return cuts.to_frame(index=False).assign(stage=np.where(np.isnan(wear), UNMEASURED, stage_of(wear, rig)))


@dataclass(frozen=True)
class Samples:
    """`values` is float32 `(n, channels, length)`, windows or PAA vectors, NaN throughout a missing channel.

    `rows` says where each came from: `cutter`, `cut`, and `stage` (`UNMEASURED` if wear is unknown).
    """

    values: NDArray[np.float32]
    rows: pd.DataFrame

    @classmethod
    def of_cuts(cls, cuts: Mapping[tuple[str, int], NDArray[np.float32]], wear_um: pd.Series, rig: Rig) -> Self:
        rows = staged_rows(pd.MultiIndex.from_tuples(cuts, names=["cutter", "cut"]), wear_um, rig)
        counts = [len(items) for items in cuts.values()]
        return cls(np.concatenate(list(cuts.values())), rows.loc[rows.index.repeat(counts)].reset_index(drop=True))

    def __len__(self) -> int:
        return len(self.values)

    def __getitem__(self, chosen: NDArray) -> Self:
        return type(self)(self.values[chosen], self.rows.iloc[chosen].reset_index(drop=True))

    def __add__(self, other: Self) -> Self:
        rows = pd.concat([self.rows, other.rows], ignore_index=True)
        return type(self)(np.concatenate([self.values, other.values]), rows)

    @property
    def stages(self) -> NDArray[np.int64]:
        return self.rows["stage"].to_numpy(np.int64)

    def shortfall(self) -> dict[int, int]:
        """How many items each minority stage lacks to equal the majority."""
        counts = np.bincount(self.stages)
        return {stage: int(counts.max() - count) for stage, count in enumerate(counts) if 0 < count < counts.max()}
