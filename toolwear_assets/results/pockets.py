"""A rig's table, parted by the cutters' folders in one pass, since a fleet may have thousands."""

import hashlib
from collections import defaultdict
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from toolwear_assets.versions import fingerprint
from toolwear_ml.records import CutTable, Fault


@dataclass(frozen=True)
class Pocket:
    """What the tables say of one folder's tools, of which `tool` made the newest cut.

    `ages` are that tool's cuts, and `ends_measured` says whether its last has wear. `version` changes with the rest.
    """

    name: str
    tool: str
    ages: NDArray[np.int64]
    ends_measured: bool
    version: str
    _rig_table: CutTable
    _tools: list[str]
    _faults: tuple[Fault, ...]

    @cached_property
    def table(self) -> CutTable:
        """The table of all its tools."""
        return replace(self._rig_table.of(self._tools), faults=self._faults)

    @cached_property
    def tool_table(self) -> CutTable:
        own = self.table.of([self.tool])
        return replace(own, faults=tuple(own.faults_of(self.tool)))


def pockets_of(table: CutTable) -> list[Pocket]:
    labels, tools, faults = table.labels, defaultdict(list), defaultdict(list)
    rows = labels.groupby("cutter").indices
    hashes = pd.util.hash_pandas_object(labels.reset_index(), index=False).to_numpy()
    ages, is_measured = labels.index.get_level_values("cut").to_numpy(), labels["wear_um"].notna().to_numpy()
    for name in sorted(rows, key=table.tools.order):
        tools[table.tools.named(name).cutter].append(name)
    for fault in table.faults:
        faults[fault.cutter].append(fault)

    def pocket(cutter: str, names: list[str]) -> Pocket:
        digest = hashlib.sha256(b"".join(hashes[rows[name]].tobytes() for name in names)).hexdigest()
        version = fingerprint(list(labels.columns), digest, faults[cutter], table.tools.named(names[-1]))
        newest, own_faults = rows[names[-1]], tuple(faults[cutter])
        return Pocket(cutter, names[-1], ages[newest], is_measured[newest[-1]], version, table, names, own_faults)

    return [pocket(cutter, names) for cutter, names in tools.items()]
