"""Loads cuts, and gathers a folder's labels and per-cut summaries into one table."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import TypeVar

import numpy as np
import pandas as pd

from toolwear_ml.data.cuts import read_cut
from toolwear_ml.data.folder import DataFolder
from toolwear_ml.data.labels import cut_index, read_labels
from toolwear_ml.data.summary_file import read_summary_file
from toolwear_ml.errors import InputError
from toolwear_ml.parallel import in_parallel
from toolwear_ml.records import CleanedCut, CutTable, Fault
from toolwear_ml.signals.cleaning import clean
from toolwear_ml.signals.summary import summarise

CutKey = tuple[str, int]
Result = TypeVar("Result")


def load_cut(path: str | Path, channels: Sequence[str], sample_rate_hz: float | None = None) -> CleanedCut:
    """Reads and cleans a cut. An unreadable one comes back set aside, with no samples and its reason."""
    try:
        recording = read_cut(path, channels, sample_rate_hz)
    except InputError as error:
        nothing = np.empty((len(channels), 0), np.float32)
        return CleanedCut(tuple(channels), nothing, 0, 0, (Fault("unreadable", str(error)),))
    return clean(recording)


def map_cuts(folder: DataFolder, reduce: Callable[[CutKey, CleanedCut], Result]) -> Iterator[tuple[CutKey, Result]]:
    """Loads every cut on a thread pool, and keeps only what `reduce` makes of it."""
    paths = {(name, cut): path for name, cutter in folder.cutters.items() for cut, path in cutter.cuts.items()}

    def work(key: CutKey) -> Result:
        return reduce(key, load_cut(paths[key], folder.rig.channels, folder.rig.sample_rate_hz))

    return zip(paths, in_parallel(work, paths), strict=True)


def load_table(folder: DataFolder) -> CutTable:
    labels = read_labels(folder)
    return assemble_table(folder, labels, dict(map_cuts(folder, lambda _, cut: summarise(cut) if cut.usable else None)))


def assemble_table(
    folder: DataFolder, labels: pd.DataFrame, summaries: Mapping[CutKey, Mapping[str, float] | None]
) -> CutTable:
    """`summaries` are those of the cuts with waveforms, None or empty where one is set aside.

    The rows of cutters that have a summary.csv are read here.
    """
    logged = []
    for name, cutter in folder.cutters.items():
        if cutter.summary_file:
            rows, _ = read_summary_file(cutter.summary_file, folder.rig.channels)
            logged.append(rows.set_axis(cut_index([(name, cut) for cut in rows.index])))
    return CutTable(folder.rig, labels, summary_frame(summaries, logged))


def summary_frame(computed: Mapping[CutKey, Mapping[str, float] | None], logged: list[pd.DataFrame]) -> pd.DataFrame:
    rows = {key: summary for key, summary in sorted(computed.items()) if summary}
    frames = [pd.DataFrame(list(map(dict, rows.values())), index=cut_index(list(rows)), dtype=float), *logged]
    return pd.concat([frame for frame in frames if len(frame)] or frames[:1]).sort_index()
