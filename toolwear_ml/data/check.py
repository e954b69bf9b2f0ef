"""What is understood of a cut file or a data folder, and what is wrong with it."""

from contextlib import suppress
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from toolwear_ml.data.container import file_behind
from toolwear_ml.data.cuts import as_recording
from toolwear_ml.data.folder import (
    CutterGivenAsData,
    DataFolder,
    absolute,
    open_cutter,
    open_folder,
    open_recordings,
    rigs_in,
)
from toolwear_ml.data.labels import read_tables
from toolwear_ml.data.layouts import LAYOUTS, is_download, is_packed_cutter, read_signals
from toolwear_ml.data.table import Known, summarise_cuts
from toolwear_ml.errors import InputError
from toolwear_ml.promotion.screening import screen
from toolwear_ml.records import CutTable, Fault
from toolwear_ml.rig import Rig
from toolwear_ml.signals.cleaning import clean
from toolwear_ml.signals.comparison import compare_recordings, spreads
from toolwear_ml.signals.summary import summarise
from toolwear_ml.tools import cut_index

Report = dict[str, Any]


def check_path(path: str | Path, known: Known | None = None) -> Report:
    """Return a report, ready for `json.dumps`, on a cut file, a cutter's folder, a data folder or a plant folder."""
    path = Path(path).expanduser()
    if rigs := rigs_in(path):
        return {
            "path": str(path.absolute()),
            "rigs": {name: _check_rig(folder, known) for name, folder in rigs.items()},
        }
    if recordings := open_recordings(absolute(path)):
        return _check_folder(recordings, known)
    if is_packed_cutter(path):
        return _check_folder(open_cutter(path), known)
    if not file_behind(path).exists():
        raise InputError(f"{path} does not exist. Give the path of a cut file or a data folder.")
    if not path.is_dir() and not is_download(path):
        return _check_file(path)
    try:
        return _check_folder(open_folder(path), known)
    except CutterGivenAsData as refusal:
        with suppress(InputError):
            return _check_folder(open_cutter(path), known)
        raise refusal


def has_usable_cuts(report: Report) -> bool:
    """Return whether the report of a file or of any kind of folder found a cut that can be used."""
    if "rigs" in report:
        return any(map(has_usable_cuts, report["rigs"].values()))
    return bool(report.get("usable")) or any(cutter["usable"] for cutter in report.get("cutters", {}).values())


def _check_rig(path: Path, known: Known | None) -> Report:
    try:
        return _check_folder(open_folder(path), known)
    except InputError as error:
        return {"path": str(path), "error": str(error)}


def _check_file(path: Path) -> Report:
    file = read_signals(path)
    recording, rate = as_recording(file), file.sample_rate_hz
    if rig := _rig_around(path):
        try:
            named = as_recording(file, rig.channels, rig.sample_rate_hz)
            recording, rate = recording if file.names else named, rate or rig.sample_rate_hz
        except InputError as error:
            recording = replace(recording, faults=(*recording.faults, Fault("disagrees", str(error))))
    rpm, is_one_cut = (rig.spindle_rpm, rig.split_cuts is False) if rig else (None, False)
    cleaned = clean(replace(recording, sample_rate_hz=rate), rpm, is_one_cut)
    units = dict(zip(file.names or (), file.units, strict=False))
    return {
        "path": str(path),
        "usable": cleaned.usable,
        "rows": recording.values.shape[1],
        "sample_rate_hz": rate,
        "channels": [
            _channel_report(name, units.get(name, ""), samples)
            for name, samples in zip(recording.channels, recording.values, strict=True)
        ],
        "faults": [asdict(fault) for fault in cleaned.faults],
    }


def _rig_around(path: Path) -> Rig | None:
    """Return the rig of the data folder that the file lies in, if any, which names a headerless file's columns."""
    may_lie_loose = any(layout.cutter_of(path) for layout in LAYOUTS)
    for opener in (open_cutter, open_folder) if may_lie_loose else (open_cutter,):
        with suppress(InputError):
            folder = opener(path.absolute().parent)
            if any(path.name == cut.name for each in folder.cutters.values() for cut in each.cuts.values()):
                return folder.rig
    return None


def _channel_report(name: str, unit: str, samples: NDArray[np.float32]) -> Report:
    known = samples[~np.isnan(samples)].astype(np.float64)
    mean, std = (float(known.mean()), float(known.std())) if len(known) else (None, None)
    return {"name": name, "unit": unit, "mean": mean, "std": std, "missing": len(samples) - len(known)}


def _check_folder(folder: DataFolder, known: Known | None) -> Report:
    table = read_tables(folder)
    usable, signal_faults = _check_recordings(folder, table, known)
    labels = table.labels
    measured = set(map(table.tools.folder_key, labels["wear_um"].dropna().index))
    cutters = {
        name: {
            "cuts": len(cuts),
            "labelled": sum((name, cut) in measured for cut in cuts),
            "usable": sum(cuts.values()),
            "waveforms": bool(folder.cutters[name].cuts),
        }
        for name, cuts in usable.items()
    }
    return {
        "path": str(folder.root),
        "rig": folder.rig.model_dump(mode="json"),
        "conditions": list(labels.columns.drop("wear_um")),
        "cutters": cutters,
        "faults": [asdict(fault) for fault in (*screen(table).table.faults, *signal_faults)],
    }


def _check_recordings(
    folder: DataFolder, table: CutTable, known: Known | None
) -> tuple[dict[str, dict[int, bool]], list[Fault]]:
    """Return whether each cut is usable, and the faults found on the way."""
    usable: dict[str, dict[int, bool]] = {name: {} for name in folder.cutters}
    rows, faults = {}, list[Fault]()
    for (name, cut), found in summarise_cuts(folder, lambda _, cut: spreads(summarise(cut)), known).items():
        usable[name][cut] = bool(found.summary)
        rows[name, cut] = {"recorded_samples": found.recorded_samples, **spreads(found.summary)}
        faults += found.faults
    for key, row in table.summaries.to_dict("index").items():
        name, cut = table.tools.folder_key(key)
        usable[name][cut], rows[name, cut] = True, row
    recordings = pd.DataFrame(list(rows.values()), index=cut_index(list(rows)))
    return usable, faults + compare_recordings(recordings.sort_index(), folder.rig.sample_rate_hz)
