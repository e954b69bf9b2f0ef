"""The tools that have used one cutter's folder in turn, as `changes.csv` divides them."""

from bisect import bisect_left
from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

CutKey = tuple[str, int]
# A table may name a cut this far ahead of the newest recording.
CUTS_IN_TRANSIT = 5


@dataclass(frozen=True, order=True)
class Change:
    """The tool in the folder `cutter` came out after `cut`."""

    cutter: str
    cut: int
    reason: str = ""


@dataclass(frozen=True)
class Tool:
    """It made the cuts of the folder `cutter` that follow cut `after`, up to its `removal`.

    `sequence` has the folder's cut numbers in the order of the cuts, where a late file has made that another.
    """

    cutter: str
    after: int | None = None
    removal: Change | None = None
    sequence: tuple[int, ...] = ()

    @property
    def name(self) -> str:
        """A folder's first tool keeps the folder's name, so that no later change renames a tool."""
        return self.cutter if self.after is None else f"{self.cutter} from cut {self.after + 1}"

    @classmethod
    def of_name(cls, name: str) -> "Tool":
        """Return the tool that has this name, where the changes behind it are no longer at hand."""
        cutter, _, first = name.rpartition(" from cut ")
        return cls(cutter, int(first) - 1) if cutter and first.isdecimal() else cls(name)

    def is_out_at(self, ages: ArrayLike) -> bool:
        """Return whether its removal is on record for about the newest of its recorded cuts, and not one far ahead.

        Where only a sample of the cuts is recorded, a tool comes out up to a long gap past the newest.
        """
        recorded = np.asarray(ages)
        unrecorded = np.quantile(np.diff(recorded), 0.9, method="lower") - 1 if len(recorded) > 1 else 0
        return bool(self.removal and self.age_at(self.removal.cut) <= recorded[-1] + unrecorded + CUTS_IN_TRANSIT)

    @property
    def offset(self) -> int:
        """How many cuts the folder had made when the tool went in."""
        return self.place_of(self.after or 0)

    def place_of(self, cut: int) -> int:
        """Return how many cuts the folder had made with this one."""
        return self._places.get(cut, cut)

    def age_at(self, cut: int) -> int:
        """Return the tool's age in cuts after this cut of the folder."""
        return self.place_of(cut) - self.offset

    def cut_at(self, age: int) -> int:
        """Return the folder's number for the cut that the tool made at this age."""
        place = int(age) + self.offset
        return self.sequence[place - 1] if 0 < place <= len(self.sequence) else place

    def cuts_at(self, ages: Iterable[int]) -> NDArray[np.int64]:
        return np.fromiter(map(self.cut_at, ages), np.int64)

    @cached_property
    def _places(self) -> dict[int, int]:
        return {cut: place for place, cut in enumerate(self.sequence, 1)}


@dataclass(frozen=True)
class Tools:
    """Every recorded change, and the way between a folder's cut numbers and its tools' ages."""

    changes: tuple[Change, ...] = ()
    sequences: tuple[tuple[str, tuple[int, ...]], ...] = ()

    def named(self, name: str) -> Tool:
        return self._by_name.get(name, Tool(name))

    def at(self, cutter: str, cut: int) -> Tool:
        """Return the tool that made this cut of the folder."""
        tools = self._by_folder.get(cutter) or [Tool(cutter)]
        return tools[bisect_left(tools, tools[0].place_of(cut), lo=1, key=lambda tool: tool.offset) - 1]

    def key(self, cutter: str, cut: int) -> CutKey:
        """Return the name of the tool that made this cut of the folder, and its age in cuts."""
        tool = self.at(cutter, cut)
        return tool.name, tool.age_at(cut)

    def folder_key(self, key: CutKey) -> CutKey:
        """Return the folder and the folder's cut number for a tool's name and age."""
        tool = self.named(key[0])
        return tool.cutter, tool.cut_at(key[1])

    def order(self, name: str) -> tuple[str, int]:
        """Return what sorts tools by folder, and within a folder as they went in."""
        tool = self.named(name)
        return tool.cutter, tool.offset

    def split(self, rows: pd.DataFrame) -> pd.DataFrame:
        """Turn rows by folder and cut into rows by tool and age. Cutting time that runs on starts again too."""
        if not rows.index.unique("cutter").isin(self._by_folder).any():
            return rows
        by_tool = rows.set_axis(cut_index(self.key(*key) for key in rows.index)).sort_index()
        if "minutes" in rows:
            by_tool = by_tool.assign(minutes=by_tool["minutes"] - self._minutes_before(by_tool["minutes"]))
        return by_tool

    def _minutes_before(self, minutes: pd.Series) -> np.ndarray:
        spans = minutes.dropna().groupby("cutter", sort=False).agg(["first", "last"])
        spans = spans.loc[sorted(spans.index, key=self.order)]
        earlier = spans["last"].groupby([self.named(name).cutter for name in spans.index]).shift()
        return earlier.where(spans["first"] > earlier).reindex(minutes.index, level="cutter").fillna(0).to_numpy()

    @cached_property
    def _by_folder(self) -> dict[str, list[Tool]]:
        first = {cutter: Tool(cutter, sequence=sequence) for cutter, sequence in self.sequences}
        first |= {change.cutter: Tool(change.cutter) for change in self.changes if change.cutter not in first}
        tools = {cutter: [tool] for cutter, tool in first.items()}
        for change in sorted(self.changes, key=lambda change: first[change.cutter].place_of(change.cut)):
            own = tools[change.cutter]
            own[-1:] = replace(own[-1], removal=change), replace(own[-1], after=change.cut)
        return tools

    @cached_property
    def _by_name(self) -> dict[str, Tool]:
        return {tool.name: tool for own in self._by_folder.values() for tool in own}


def cut_index(keys: Iterable[CutKey]) -> pd.MultiIndex:
    keys = list(keys)
    cutters = pd.Index([cutter for cutter, _ in keys], dtype=object)
    return pd.MultiIndex.from_arrays([cutters, np.array([cut for _, cut in keys], int)], names=["cutter", "cut"])
