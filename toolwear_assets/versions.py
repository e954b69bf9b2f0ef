"""Fingerprints: a stored result is named after its inputs and the version of the code that computes it."""

import hashlib
import json

import pandas as pd
from pydantic_core import to_jsonable_python

# Raise a number whenever that kind of result would come out differently. tests/assets/test_golden.py holds each to it.
_TRAINING = {
    "cleaned_signals": 1,
    "domain_features": 1,
    "gasf_images": 1,
    "wear_labels": 1,
    "synthetic_windows": 1,
    "networks": 1,
    "stage_classifier": 1,
    "classifier_evaluation": 2,
    "registered_networks": 1,
    "wear_tracker": 2,
    "champion_model": 2,
    "evaluation_report": 2,
}
VERSIONS = _TRAINING | {"experiment_comparison": 2, "opinions": 1, "fleet_status": 3, "live_accuracy": 1}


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
