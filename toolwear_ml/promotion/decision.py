"""Whether a newly trained model replaces the champion."""

import hashlib
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from toolwear_ml.errors import InputError
from toolwear_ml.rig import Rig


@dataclass(frozen=True)
class Record:
    """Out-of-fold `predictions` (`cutter, cut, wear_um, measured_um`) and the labels behind them."""

    rig: Rig
    predictions: pd.DataFrame
    label_versions: dict[str, str]


@dataclass(frozen=True)
class Decision:
    """`cutters` and the errors are those of the comparison: empty and None when there was none."""

    promote: bool
    reason: str
    cutters: list[str] = field(default_factory=list)
    candidate_mae_um: float | None = None
    champion_mae_um: float | None = None


def label_versions(labels: pd.DataFrame) -> dict[str, str]:
    """A hash of each labelled cutter's measured wear. Unmeasured cuts and conditions do not count."""
    versions = {}
    for cutter, wear in labels["wear_um"].dropna().sort_index().groupby("cutter"):
        nanometres = (wear * 1000).round()
        rows = np.column_stack([wear.index.get_level_values("cut"), nanometres]).astype("<i8")
        versions[str(cutter)] = hashlib.sha256(rows.tobytes()).hexdigest()[:16]
    return versions


def decide(candidate: Record, champion: Record | None, margin: float) -> Decision:
    """`margin` is the share by which the candidate's mean absolute error may exceed the champion's."""
    if not 0 <= margin < np.inf:
        raise InputError(f"The promotion margin is a share of zero or more, such as 0.05, not {margin}.")
    if broken := (~np.isfinite(candidate.predictions["wear_um"].to_numpy(float))).sum():
        count = len(candidate.predictions)
        return Decision(False, f"Not promoted: {broken} of its {count} predictions are not finite numbers.")
    if champion is None:
        return Decision(True, "Promoted: there is no champion to compare it with.")
    if candidate.rig.simulated and not champion.rig.simulated:
        return Decision(False, "Not promoted: a model of simulated cutters never displaces one of real cutters.")
    if champion.rig.simulated and not candidate.rig.simulated:
        return Decision(True, "Promoted: it is of real cutters, and the champion is of simulated ones.")
    if difference := _rig_difference(champion.rig, candidate.rig):
        return Decision(True, f"Promoted without a comparison: the champion is for another rig ({difference}).")
    unchanged = dict(candidate.label_versions.items() & champion.label_versions.items())
    errors = _errors(candidate).merge(_errors(champion), on=["cutter", "cut"], suffixes=("", "_champion"))
    errors = errors[errors["cutter"].isin(unchanged.keys())]
    if errors.empty:
        return Decision(True, "Promoted without a comparison: no cutter with unchanged labels was scored by both.")
    return _compare(errors, margin)


def _rig_difference(old: Rig, new: Rig) -> str | None:
    if not old.has_channels_of(new):
        return f"channels {', '.join(old.channels)}, not {', '.join(new.channels)}"
    if not old.has_rate_of(new):
        return f"{old.sample_rate_hz:g} Hz, not {new.sample_rate_hz:g} Hz"
    return None


def _errors(record: Record) -> pd.DataFrame:
    rows = record.predictions.astype({"cutter": str, "cut": int, "wear_um": float, "measured_um": float})
    rows = rows.assign(error=(rows["wear_um"] - rows["measured_um"]).abs())
    return rows.loc[np.isfinite(rows["error"]), ["cutter", "cut", "error"]]


def _compare(errors: pd.DataFrame, margin: float) -> Decision:
    new, old = float(errors["error"].mean()), float(errors["error_champion"].mean())
    cutters, allowed = sorted(set(errors["cutter"])), (1 + margin) * old
    # Rounding must not turn a tie into a defeat.
    promote = new <= allowed + 1e-9
    reason = (
        f"{'Promoted' if promote else 'Not promoted'}: its mean error is {new:.2f} µm against the champion's "
        f"{old:.2f} µm on the same {_counted(len(errors), 'cut')} of {_counted(len(cutters), 'cutter')}, "
        f"{'within' if promote else 'above'} the {allowed:.2f} µm that a margin of {100 * margin:g}% allows."
    )
    return Decision(promote, reason, cutters, new, old)


def _counted(count: int, noun: str) -> str:
    return f"{count} {noun}{'' if count == 1 else 's'}"
