"""Fingerprints: a stored result is named after its inputs and the version of the code that computes it."""

import hashlib
import json

import pandas as pd
from pydantic_core import to_jsonable_python

# Raise a number whenever that kind of result would come out differently. tests/assets/test_golden.py holds each to it.
_TRAINING = {
    "cleaned_signals": 2,
    "domain_features": 2,
    "gasf_images": 1,
    "wear_labels": 2,
    "synthetic_windows": 2,
    "networks": 2,
    "stage_classifier": 2,
    "classifier_evaluation": 3,
    "registered_networks": 2,
    "wear_tracker": 3,
    "champion_model": 3,
    "evaluation_report": 3,
}
VERSIONS = _TRAINING | {"experiment_comparison": 3, "opinions": 2, "fleet_status": 3, "live_accuracy": 2}


def code_version(kind: str) -> str:
    return str(VERSIONS[kind])


def training_code_version() -> str:
    """Return a text that changes with the version of anything that a retraining computes."""
    return fingerprint({kind: VERSIONS[kind] for kind in _TRAINING})[:12]


def fingerprint(*inputs: object) -> str:
    return hashlib.sha256(_ENCODER.encode(inputs).encode()).hexdigest()[:24]


def _plain(value: object) -> object:
    if not isinstance(value, pd.DataFrame):
        return to_jsonable_python(value)
    rows = pd.util.hash_pandas_object(value.reset_index(), index=False).to_numpy()
    return list(value.columns), hashlib.sha256(rows.tobytes()).hexdigest()


_ENCODER = json.JSONEncoder(sort_keys=True, default=_plain)
