"""NASA's milling data set as published: one MATLAB file with a record for each run."""

from collections import defaultdict
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from threading import Lock

import numpy as np
import pandas as pd

from toolwear_ml.data.container import file_behind
from toolwear_ml.data.formats.isolated import file_version, read_variables
from toolwear_ml.data.formats.variable import Variable
from toolwear_ml.data.spelling import MICRONS_PER
from toolwear_ml.errors import InputError
from toolwear_ml.rig import Rig

MILL_FILE = "mill.mat"
MILL_RIG = Rig(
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
    facts: dict[str, float]
    signals: list[Variable]


Cases = dict[str, dict[int, Run]]


def is_matlab(path: Path) -> bool:
    return path.suffix.lower() == ".mat"


def read_cases(path: Path) -> Cases:
    """Empty for a MATLAB file of another layout. The file is parsed again only when it has changed."""
    with _parsing:
        return _parse(path.absolute(), file_version(path))


def run_signals(path: Path) -> list[Variable]:
    """Of a path like mill.mat/case01/7."""
    file, case = file_behind(path), path.parent.name
    if not (run := read_cases(file).get(case, {}).get(int(path.name))):
        raise InputError(f"{file} has no run {path.name} of {case}. `toolwear check` lists what it holds.")
    return run.signals


def case_wear(path: Path, case: str) -> dict[int, float]:
    wear_mm = {cut: run.facts["VB"] for cut, run in read_cases(path).get(case, {}).items()}
    return {cut: round(wear * MICRONS_PER["mm"], 6) for cut, wear in wear_mm.items() if 0 <= wear < np.inf}


def run_conditions(path: Path, cuts: pd.MultiIndex) -> pd.DataFrame:
    facts = {(case, cut): run.facts for case, runs in read_cases(path).items() for cut, run in runs.items()}
    table = pd.DataFrame([facts.get(key, {}) for key in cuts], index=cuts, columns=_FACTS, dtype=float)
    return table[list(_CONDITIONS)].rename(columns=_CONDITIONS).assign(material=table["material"].map(_MATERIALS))


@lru_cache(maxsize=1)
def _parse(path: Path, version: tuple[int, ...]) -> Cases:
    records: dict[tuple[str, ...], dict[str, Variable]] = defaultdict(dict)
    for variable in read_variables(path):
        if variable.place[0] == "mill":
            records[variable.place[:-1]][variable.name] = variable
    if not all(fields.keys() >= {*_FACTS, *MILL_RIG.channels} for fields in records.values()):
        return {}
    cases: Cases = defaultdict(dict)
    for number, fields in enumerate(records.values(), 1):
        facts = {name: _number(fields[name]) for name in _FACTS}
        case, cut = facts["case"], facts["run"]
        if not all(key.is_integer() and 0 <= key < 1e9 for key in (case, cut)) or cut in cases[f"case{case:02.0f}"]:
            raise InputError(f"{path}: record {number} has no case and run of its own. Download the file again.")
        cases[f"case{case:02.0f}"][int(cut)] = Run(facts, [fields[name] for name in MILL_RIG.channels])
    return {case: dict(sorted(runs.items())) for case, runs in sorted(cases.items())}


def _number(variable: Variable) -> float:
    values = variable.values
    return float(values) if isinstance(values, np.ndarray) and not values.ndim else np.nan
