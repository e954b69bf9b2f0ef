"""NASA's milling data set as published: one MATLAB file with a record for each run."""

import os
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from threading import Lock

import numpy as np
import pandas as pd

from toolwear_ml.data.container import file_behind
from toolwear_ml.data.formats.binary_table import table_of
from toolwear_ml.data.formats.isolated import file_version, read_variables
from toolwear_ml.data.formats.signal_file import SignalFile, signals_of
from toolwear_ml.data.formats.variable import Variable
from toolwear_ml.data.layouts.generic import list_folder
from toolwear_ml.data.layouts.interface import Layout, Ready
from toolwear_ml.data.listing import SETTINGS_FILE, Cutter, Listing
from toolwear_ml.data.spelling import MICRONS_PER, listed
from toolwear_ml.data.tables.timeline import Timelines
from toolwear_ml.data.tables.wear import Measured
from toolwear_ml.errors import InputError
from toolwear_ml.records import Fault
from toolwear_ml.rig import Rig

_FILE = "mill.mat"
RIG = Rig(
    channels=("smcAC", "smcDC", "vib_table", "vib_spindle", "AE_table", "AE_spindle"),
    sample_rate_hz=250,
    stage_limits_um=(200, 700),
    wear_limit_um=700,
)
_FACTS = ("case", "run", "VB", "time", "DOC", "feed", "material")
_CONDITIONS = {"time": "minutes", "DOC": "depth_mm", "feed": "feed_mm_per_rev"}
_MATERIALS = {1.0: "cast_iron", 2.0: "steel"}
_parsing = Lock()


@dataclass(frozen=True)
class Run:
    """One record of the file."""

    facts: dict[str, float]
    signals: list[Variable]


Cases = dict[str, dict[int, Run]]


class Nasa(Layout):
    """Cases are cutters and runs are cuts, with paths like mill.mat/case01/7. The file holds the tables too."""

    rig, wear_unit = RIG, "mm"
    cutter_path = f"a case such as {_FILE}/case01"

    def list_cutters(self, root: Path, only: str | None, ready: Ready | None) -> Listing | None:
        if not (file := _mill_file(root)):
            return None
        if file != root and (os.path.lexists(root / only) if only else list_folder(root, None, bool(ready)).cutters):
            return None
        if ready and not ready(file):
            raise InputError(f"{file} is still being written.")
        if not (cases := _read_cases(file)):
            raise InputError(
                f"{file} is not laid out as NASA's {_FILE} is. Give that file as downloaded, "
                "or a data folder with a folder of cuts for each cutter."
            )
        if only and only not in cases:
            raise InputError(f"{file} has no {only}. Name one of its cases: {listed(cases, 16)}.")
        cutters = {
            case: Cutter(case, {cut: file / case / str(cut) for cut in cases[case]}, wear_file=file)
            for case in ([only] if only else cases)
        }
        settings = file.with_name(SETTINGS_FILE)
        return Listing(cutters, settings if settings.exists() else None, conditions_file=file)

    def fits(self, listing: Listing, heads: Sequence[SignalFile]) -> bool:
        return listing.conditions_file is not None and _is_matlab(listing.conditions_file)

    def is_download(self, path: Path) -> bool:
        file = _mill_file(path)
        return bool(_read_cases(path) if file == path else file)

    def packs_cutter(self, path: Path) -> bool:
        return not os.path.lexists(path) and _mill_file(path.parent) is not None

    def read_signals(self, path: Path, head_only: bool) -> SignalFile | None:
        file, case = file_behind(path), path.parent.name
        if file == path or not _is_matlab(file):
            return None
        if not (run := _read_cases(file).get(case, {}).get(int(path.name))):
            raise InputError(f"{file} has no run {path.name} of {case}. `toolwear check` lists what it holds.")
        return signals_of(table_of(path, run.signals))

    def read_wear(self, file: Path, cutter: str, unit: str | None, limit_um: float, timelines: Timelines) -> Measured:
        wear_mm = {cut: run.facts["VB"] for cut, run in _read_cases(file).get(cutter, {}).items()}
        return {cut: round(wear * MICRONS_PER["mm"], 6) for cut, wear in wear_mm.items() if 0 <= wear < np.inf}, []

    def read_conditions(
        self, file: Path, cuts: pd.MultiIndex, timelines: Timelines
    ) -> tuple[pd.DataFrame, list[Fault]]:
        facts = {(case, cut): run.facts for case, runs in _read_cases(file).items() for cut, run in runs.items()}
        table = pd.DataFrame([facts.get(key, {}) for key in cuts], index=cuts, columns=_FACTS, dtype=float)
        conditions = table[list(_CONDITIONS)].rename(columns=_CONDITIONS)
        return conditions.assign(material=table["material"].map(_MATERIALS)), []


def _is_matlab(path: Path) -> bool:
    return path.suffix.lower() == ".mat"


def _mill_file(root: Path) -> Path | None:
    """Return `root` if it is a MATLAB file, else the published file if it lies in that folder."""
    return next((file for file in (root, root / _FILE) if _is_matlab(file) and os.path.isfile(file)), None)  # noqa: PTH113


def _read_cases(path: Path) -> Cases:
    """Return the runs by case, or nothing for another MATLAB file. It is parsed again only when it has changed."""
    with _parsing:
        return _parse(path.absolute(), file_version(path))


@lru_cache(maxsize=1)
def _parse(path: Path, version: tuple[int, ...]) -> Cases:
    records: dict[tuple[str, ...], dict[str, Variable]] = defaultdict(dict)
    for variable in read_variables(path):
        if variable.place[0] == "mill":
            records[variable.place[:-1]][variable.name] = variable
    if not all(fields.keys() >= {*_FACTS, *RIG.channels} for fields in records.values()):
        return {}
    cases: Cases = defaultdict(dict)
    for number, fields in enumerate(records.values(), 1):
        facts = {name: _number(fields[name]) for name in _FACTS}
        case, cut = facts["case"], facts["run"]
        if not all(key.is_integer() and 0 <= key < 1e9 for key in (case, cut)) or cut in cases[f"case{case:02.0f}"]:
            raise InputError(f"{path}: record {number} has no case and run of its own. Download the file again.")
        cases[f"case{case:02.0f}"][int(cut)] = Run(facts, [fields[name] for name in RIG.channels])
    return {case: dict(sorted(runs.items())) for case, runs in sorted(cases.items())}


def _number(variable: Variable) -> float:
    values = variable.values
    return float(values) if isinstance(values, np.ndarray) and not values.ndim else np.nan
