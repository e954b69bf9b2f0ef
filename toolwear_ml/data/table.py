"""Loads cuts, and gathers their summaries and a folder's tables into one `CutTable`."""

from collections.abc import Callable, Container, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple, TypeVar

import numpy as np
import pandas as pd

from toolwear_ml.data.cuts import read_cut
from toolwear_ml.data.folder import DataFolder
from toolwear_ml.data.labels import read_tables
from toolwear_ml.data.recordings.files import is_marked_part
from toolwear_ml.errors import InputError
from toolwear_ml.parallel import in_parallel
from toolwear_ml.records import CleanedCut, CutTable, Fault, stacked
from toolwear_ml.rig import Rig
from toolwear_ml.signals.cleaning import clean
from toolwear_ml.signals.summary import added_features, summarise
from toolwear_ml.tools import CutKey, cut_index

Result = TypeVar("Result")
Summary = Mapping[str, float]


class Summarised(NamedTuple):
    """What a table holds of a recording. The summary of one that was set aside is empty."""

    summary: Summary
    recorded_samples: int
    faults: Sequence[Fault] = ()


# Gives those of a folder's recordings that have been summarised before.
Known = Callable[[DataFolder], Mapping[CutKey, Summarised]]


def load_cut(path: str | Path, rig: Rig | Sequence[str]) -> CleanedCut:
    """Read and clean a cut of this rig, or with these channels. An unreadable one comes back set aside, saying why."""
    rig = rig if isinstance(rig, Rig) else Rig(channels=tuple(rig), sample_rate_hz=None)
    channels = rig.channels
    try:
        recording = read_cut(path, channels, rig.sample_rate_hz)
        is_one_cut = rig.split_cuts is False or is_marked_part(Path(path))
    except InputError as error:
        nothing = np.empty((len(channels), 0), np.float32)
        return CleanedCut(tuple(channels), nothing, 0, 0, (Fault("unreadable", str(error)),))
    return clean(recording, rig.spindle_rpm, is_one_cut)


def map_cuts(
    folder: DataFolder,
    reduce: Callable[[CutKey, CleanedCut], Result],
    skipped: Container[CutKey] = (),
    portable: bool = False,
) -> Iterator[tuple[CutKey, Result]]:
    """Load the cuts with `in_parallel`, and keep only what `reduce` makes of each."""
    rig, paths = folder.rig, {key: path for key, path in _paths(folder).items() if key not in skipped}

    def work(item: tuple[CutKey, Path]) -> Result:
        return reduce(item[0], load_cut(item[1], rig))

    return zip(paths, in_parallel(work, paths.items(), portable=portable), strict=True)


def _paths(folder: DataFolder) -> dict[CutKey, Path]:
    return {(name, cut): path for name, cutter in folder.cutters.items() for cut, path in cutter.cuts.items()}


def load_table(folder: DataFolder, known: Known | None = None) -> CutTable:
    """Read the folder's tables, and clean and summarise every cut, with any features that plug-ins add."""
    features, rate = added_features(), folder.rig.sample_rate_hz
    table = read_tables(folder)
    return with_cuts(table, summarise_cuts(folder, lambda _, cut: summarise(cut, features, rate), known))


def summarise_cuts(
    folder: DataFolder,
    summary_of: Callable[[CutKey, CleanedCut], Summary],
    known: Known | None = None,
    portable: bool = True,
) -> dict[CutKey, Summarised]:
    """Return `summary_of` each recording in the folder, reading only those that `known` does not give."""

    def reduce(key: CutKey, cut: CleanedCut) -> Summarised:
        faults = [replace(fault, cutter=key[0], cut=key[1]) for fault in cut.faults]
        return Summarised(summary_of(key, cut) if cut.usable else {}, cut.recorded_samples, faults)

    found = dict(known(folder)) if known else {}
    found |= map_cuts(folder, reduce, found, portable)
    return {key: found[key] for key in _paths(folder)}


def with_cuts(table: CutTable, cuts: Mapping[CutKey, Summarised]) -> CutTable:
    """Add the recordings' summaries and faults."""
    faults = [fault for cut in cuts.values() for fault in cut.faults]
    return with_summaries(table, {key: cut.summary for key, cut in cuts.items()}, faults)


def with_summaries(table: CutTable, summaries: Mapping[CutKey, Summary], faults: Iterable[Fault] = ()) -> CutTable:
    """Add the summaries of recordings, given by folder and cut. That of a cut that was set aside is empty."""
    rows = {key: dict(summary) for key, summary in sorted(summaries.items()) if summary}
    computed = table.tools.split(pd.DataFrame(list(rows.values()), index=cut_index(rows), dtype=float))
    return replace(table, summaries=stacked([computed, table.summaries]), faults=(*table.faults, *faults))
