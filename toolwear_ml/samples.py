"""Items to train on or to classify."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from itertools import chain
from pathlib import Path
from typing import Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from toolwear_ml import spill
from toolwear_ml.records import stage_of
from toolwear_ml.rig import Rig

UNMEASURED = -1

_Key = tuple[str, int]
_Values = NDArray[np.float32]


def staged_rows(cuts: pd.MultiIndex, wear_um: pd.Series, rig: Rig) -> pd.DataFrame:
    wear = wear_um.reindex(cuts).to_numpy(float)
    return cuts.to_frame(index=False).assign(stage=np.where(np.isnan(wear), UNMEASURED, stage_of(wear, rig)))


@dataclass(frozen=True)
class Samples:
    """`values` is float32 `(n, channels, length)`, windows or PAA vectors, NaN throughout a missing channel.

    `rows` says where each came from: `cutter`, `cut`, and `stage` (`UNMEASURED` if wear is unknown).
    Given a `scratch` folder, these items and all that are derived from them lie there when they outgrow memory.
    """

    values: NDArray[np.float32]
    rows: pd.DataFrame
    scratch: Path | None = None

    @classmethod
    def of_cuts(
        cls,
        cuts: Mapping[_Key, _Values] | Iterable[tuple[_Key, _Values]],
        wear_um: pd.Series,
        rig: Rig,
        scratch: Path | None = None,
    ) -> Self:
        counts = {}

        def counted() -> Iterator[_Values]:
            for key, items in cuts.items() if isinstance(cuts, Mapping) else cuts:
                counts[key] = len(items)
                yield items

        values = spill.joined(counted(), scratch)
        rows = staged_rows(pd.MultiIndex.from_tuples(counts, names=["cutter", "cut"]), wear_um, rig)
        return cls(values, rows.loc[rows.index.repeat(list(counts.values()))].reset_index(drop=True), scratch)

    def __len__(self) -> int:
        return len(self.values)

    def __getitem__(self, chosen: NDArray) -> Self:
        values = spill.joined(spill.pieces(self.values, chosen), self.scratch)
        return type(self)(values, self.rows.iloc[chosen].reset_index(drop=True), self.scratch)

    def __add__(self, other: Self) -> Self:
        values = spill.joined(chain(spill.pieces(self.values), spill.pieces(other.values)), self.scratch)
        return type(self)(values, pd.concat([self.rows, other.rows], ignore_index=True), self.scratch)

    @property
    def stages(self) -> NDArray[np.int64]:
        return self.rows["stage"].to_numpy(np.int64)

    def shortfall(self) -> dict[int, int]:
        """How many items each minority stage lacks to equal the majority."""
        counts = np.bincount(self.stages)
        return {stage: int(counts.max() - count) for stage, count in enumerate(counts) if 0 < count < counts.max()}
