"""Fingerprints: a stored result is named after everything that went into it, the code included."""

import hashlib
import json
from functools import cache
from pathlib import Path

import pandas as pd
from pydantic_core import to_jsonable_python

import toolwear_ml

_LIBRARY = Path(toolwear_ml.__file__).parent
_PIPELINE = Path(__file__).parent
_READING = ("data/**/*.py", "records.py", "tools.py", "rig.py")
_ENVELOPE = ("monitoring/envelope.py", "monitoring/likeness.py", "monitoring/inputs.py", "monitoring/steps.py")
_NETWORK_BASICS = ("training.py", "layers.py", "spill.py", "checkpoints.py", "samples.py")

# For each kind of result: its module here, and the library files that shape it beyond its inputs.
_CODE = {
    "cleaned_signals": ("cuts.py", *_READING, "signals/*.py"),
    "domain_features": ("cuts.py", "signals/*.py"),
    "gasf_images": ("cuts.py", "signals/windows.py"),
    "wear_labels": ("training_set.py", *_READING),
    "synthetic_windows": ("synthetic.py", "balance/*.py", *_NETWORK_BASICS),
    "networks": ("items.py", "classifiers/*.py", "views/*.py", "balance/resampling.py", *_NETWORK_BASICS),
    "stage_classifier": ("classifiers.py", "classifiers/*.py", "recipes.py"),
    "classifier_evaluation": ("evaluations.py", "tracker/*.py", "evaluation/stage_baselines.py"),
    "wear_tracker": ("tracker.py", "tracker/*.py", "evaluation/*.py"),
    "evaluation_report": ("report.py", "report/*.py", "report/templates/*", "evaluation/*.py"),
    "experiment_comparison": (
        "report.py",
        "report/*.py",
        "report/templates/*",
        "evaluation/*.py",
        "experiment.py",
    ),
    "champion_model": ("champion.py", "serving/*.py", "verdict/*.py", *_ENVELOPE),
    "opinions": ("fleet.py", "serving/model.py", "classifiers/*.py", "views/*.py"),
    "fleet_status": (
        "verdicts.py",
        "serving/*.py",
        "verdict/*.py",
        "promotion/*.py",
        "monitoring/*.py",
        "tracker/*.py",
        "signals/*.py",
        *_READING,
    ),
    "library": ("versions.py", "**/*.py"),
}


def fingerprint(*inputs: object) -> str:
    text = json.dumps(inputs, sort_keys=True, default=_plain)
    return hashlib.sha256(text.encode()).hexdigest()[:24]


def _plain(value: object) -> object:
    return value.to_csv() if isinstance(value, pd.DataFrame | pd.Series) else to_jsonable_python(value)


@cache
def code_version(kind: str) -> str:
    module, *patterns = _CODE[kind]
    files = [_PIPELINE / module, *(file for pattern in patterns for file in sorted(_LIBRARY.glob(pattern)))]
    return hashlib.sha256(b"".join(file.read_bytes() for file in files)).hexdigest()[:12]
