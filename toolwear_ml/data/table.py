"""Loads cuts, and gathers their summaries and a folder's tables into one `CutTable`."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TypeVar

import numpy as np
import pandas as pd

from toolwear_ml.data.cuts import read_cut
from toolwear_ml.data.folder import DataFolder
from toolwear_ml.data.labels import read_tables
from toolwear_ml.errors import InputError
from toolwear_ml.parallel import in_parallel
from toolwear_ml.records import CleanedCut, CutTable, Fault, stacked
from toolwear_ml.signals.cleaning import clean
from toolwear_ml.signals.summary import added_features, summarise
from toolwear_ml.tools import CutKey, cut_index

Result = TypeVar("Result")
Summary = Mapping[str, float]


def load_cut(path: str | Path, channels: Sequence[str], sample_rate_hz: float | None = None) -> CleanedCut:
    """Read and clean a cut. An unreadable one comes back set aside, with no samples and its reason."""
    try:
        recording = read_cut(path, channels, sample_rate_hz)
    except InputError as error:
        nothing = np.empty((len(channels), 0), np.float32)
        return CleanedCut(tuple(channels), nothing, 0, 0, (Fault("unreadable", str(error)),))
    return clean(recording)


def map_cuts(folder: DataFolder, reduce: Callable[[CutKey, CleanedCut], Result]) -> Iterator[tuple[CutKey, Result]]:
    """Load every cut on a thread pool, and keep only what `reduce` makes of it."""
    paths = {(name, cut): path for name, cutter in folder.cutters.items() for cut, path in cutter.cuts.items()}

    def work(key: CutKey) -> Result:
        return reduce(key, load_cut(paths[key], folder.rig.channels, folder.rig.sample_rate_hz))

    return zip(paths, in_parallel(work, paths), strict=True)


def load_table(folder: DataFolder) -> CutTable:
    """Read the folder's tables, and clean and summarise every cut, with any features that plug-ins add."""
    features, rate = added_features(), folder.rig.sample_rate_hz
    return summarise_cuts(read_tables(folder), folder, lambda _, cut: summarise(cut, features, rate))


def summarise_cuts(
    table: CutTable, folder: DataFolder, summary_of: Callable[[CutKey, CleanedCut], Summary]
) -> CutTable:
    """Return the table with `summary_of` each usable recording in the folder, and the recordings' faults."""
    cuts = dict(map_cuts(folder, lambda key, cut: (summary_of(key, cut) if cut.usable else {}, cut.faults)))
    faults = [replace(fault, cutter=key[0], cut=key[1]) for key, (_, found) in cuts.items() for fault in found]
    return with_summaries(table, {key: summary for key, (summary, _) in cuts.items()}, faults)


def with_summaries(table: CutTable, summaries: Mapping[CutKey, Summary], faults: Iterable[Fault] = ()) -> CutTable:
    """Add the summaries of recordings, given by folder and cut. That of a cut that was set aside is empty."""
    rows = {key: dict(summary) for key, summary in sorted(summaries.items()) if summary}
    computed = table.tools.split(pd.DataFrame(list(rows.values()), index=cut_index(rows), dtype=float))
    return replace(table, summaries=stacked([computed, table.summaries]), faults=(*table.faults, *faults))
