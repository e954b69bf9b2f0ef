"""The values that pass between reading, cleaning and modelling."""

from collections.abc import Collection
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

from toolwear_ml.rig import Rig
from toolwear_ml.tools import Tools, cut_index

CLASSIFIER_STAGE = "classifier_stage"
UNREAD_RECORDING, UNSEEN_CUTS, UNCOUNTED_CUTS = "unread_recording", "unseen_cuts", "uncounted_cuts"
PARTLY_MEASURED, SUSPECT_READING, QUARANTINED = "partly_measured", "suspect_reading", "quarantined"


@dataclass(frozen=True)
class Fault:
    """Something wrong with a recording or a table, in words that its owner can act on."""

    kind: str
    message: str
    cutter: str | None = None
    cut: int | None = None
    channel: str | None = None


@dataclass(frozen=True)
class Reading(Fault):
    """A row of a wear table that is no measurement to learn from. `wear_um` is the most that it says, if anything.

    Of the kind `partly_measured`, that is a lower bound. Of the kind `suspect_reading`, it may be wrong.
    The kind `quarantined` stands for a whole table.
    """

    wear_um: float | None = None


@dataclass(frozen=True)
class Unseen(Fault):
    """Next to `cut`, the tool may have made up to `most` cuts that its age lacks.

    Of the kind `unseen_cuts`, they fell in a gap of a machine's feed. `uncounted_cuts` are in a long recording.
    """

    most: int = 0


@dataclass(frozen=True)
class Recording:
    """One cut as its file holds it. `values` is float32 `(channels, samples)`, NaN where missing."""

    channels: tuple[str, ...]
    values: NDArray[np.float32]
    faults: tuple[Fault, ...] = ()
    sample_rate_hz: float | None = None


@dataclass(frozen=True)
class CleanedCut:
    """The in-cut stretch of a recording.

    `values` is float32 `(channels, samples)`: NaN in gaps too long to fill and throughout a channel
    that cannot be trusted. It has no samples when the whole cut is set aside.
    """

    channels: tuple[str, ...]
    values: NDArray[np.float32]
    start: int
    recorded_samples: int
    faults: tuple[Fault, ...] = ()

    @property
    def usable(self) -> bool:
        return self.values.shape[1] > 0


@dataclass(frozen=True)
class CutTable:
    """What is known of some cutters, a row a cut. Both frames have a sorted `(cutter, cut)` index.

    `labels` has every known cut: `wear_um` (worst flute, NaN if unmeasured), then a column for each cutting
    condition (numbers or text), among them `minutes` where cumulative cutting time is known.
    `summaries` has the usable cuts alone, with `<channel>_<statistic>` columns, NaN for a bad channel.
    Each tool of a folder is a cutter here, with its cuts counted from the change that `tools` records.
    `faults` are those found in reading, by folder and the folder's own cut numbers.
    """

    rig: Rig
    labels: pd.DataFrame
    summaries: pd.DataFrame
    tools: Tools = field(default_factory=Tools)
    faults: tuple[Fault, ...] = ()

    def __repr__(self) -> str:
        cutters, measured = len(self.labels.index.unique("cutter")), self.labels["wear_um"].count()
        cuts = f"{len(self.labels)} cuts, {len(self.summaries)} usable, {measured} measured"
        return f"<CutTable: {cutters} cutters, {cuts}; {self.rig.brief}>"

    @property
    def labelled_cutters(self) -> list[str]:
        measured = self.labels["wear_um"].reindex(self.summaries.index).dropna()
        return list(measured.index.unique("cutter"))

    def faults_of(self, name: str) -> list[Fault]:
        """Return one tool's faults. Those of no cut go to the tool that made the folder's newest cut."""
        tool = self.tools.named(name)
        own = [fault for fault in self.faults if fault.cutter == tool.cutter]
        in_folder = [
            each for each in map(self.tools.named, self.labels.index.unique("cutter")) if each.cutter == tool.cutter
        ]
        newest = max(in_folder, key=lambda each: each.offset, default=tool)
        return [
            fault for fault in own if tool == (newest if fault.cut is None else self.tools.at(tool.cutter, fault.cut))
        ]

    def without_signals(self) -> Self:
        return replace(self, summaries=self.summaries[[]])

    def with_wear_where(self, shown: ArrayLike) -> Self:
        """As if the other rows of `labels` had not been measured."""
        labels = self.labels.assign(wear_um=np.where(shown, self.labels["wear_um"], np.nan))
        return replace(self, labels=labels, faults=tuple(each for each in self.faults if not isinstance(each, Reading)))

    def of(self, cutters: Collection[str]) -> Self:
        def rows(frame: pd.DataFrame) -> pd.DataFrame:
            return frame[frame.index.get_level_values("cutter").isin(cutters)]

        return replace(self, labels=rows(self.labels), summaries=rows(self.summaries))


def stacked(frames: list[pd.DataFrame]) -> pd.DataFrame:
    """Return the rows of all these frames, sorted by cutter and cut."""
    filled = [frame for frame in frames if len(frame)] or frames[:1] or [pd.DataFrame(index=cut_index([]))]
    return pd.concat(filled).sort_index()


def stage_of(wear_um: ArrayLike, rig: Rig) -> NDArray[np.intp]:
    """Index into `rig.stage_names`. Wear exactly on a limit belongs to the stage below it."""
    return np.searchsorted(rig.stage_limits_um, np.asarray(wear_um), side="left")
