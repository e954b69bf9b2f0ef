"""Faults that show only when a recording is set beside the others."""

from collections.abc import Mapping

import pandas as pd

from toolwear_ml.records import Fault
from toolwear_ml.rig import is_slow

_FEWEST_PEERS = 4
_FLAT_RATIO = 20


def compare_recordings(recordings: pd.DataFrame, sample_rate_hz: float | None = None) -> list[Fault]:
    """Report odd lengths and nearly flat channels, in the order of the cuts.

    `recordings` has a `(cutter, cut)` index, `recorded_samples` and the summary columns; a cut that
    was set aside has a length and no statistics. The comparison looks at later cuts and at other
    cutters, so it must never change the data that models see. A slow signal may well be flat, and a few
    samples more are no sign of anything.
    """
    slow = is_slow(sample_rate_hz)
    faults = _odd_lengths(recordings["recorded_samples"], slow) if "recorded_samples" in recordings else []
    for column in recordings.columns:
        if column.endswith("_std") and not slow:
            faults += _nearly_flat(recordings[column].dropna(), column.removesuffix("_std"))
    return sorted(faults, key=lambda fault: (fault.cutter, fault.cut))


def spreads(summary: Mapping[str, float]) -> dict[str, float]:
    """Return the part of a summary that is compared."""
    return {name: value for name, value in summary.items() if name.endswith("_std")}


def _odd_lengths(samples: pd.Series, slow: bool) -> list[Fault]:
    """A length is odd among fixed-length recordings if 10% off, and among varying ones if off threefold."""
    samples = samples[samples > 0].astype(float)
    faults = []
    for cutter, own in samples.groupby(level="cutter"):
        peers = own if len(own) >= _FEWEST_PEERS else samples
        if len(peers) < _FEWEST_PEERS:
            continue
        usual = peers.median()
        fixed = ((peers / usual - 1).abs() < 0.001).mean() >= 0.75
        factor = 1.1 if fixed and not slow else 3.0
        for (_, cut), length in own[~own.between(usual / factor, usual * factor)].items():
            message = (
                f"{length:,.0f} rows where {usual:,.0f} are usual: "
                "check that the file holds one whole cut at the usual sample rate"
            )
            faults.append(Fault("odd_length", message, str(cutter), int(cut)))
    return faults


def _nearly_flat(spread: pd.Series, channel: str) -> list[Fault]:
    """Judged against all cutters, because a loose cable can last a cutter's whole life."""
    if len(spread) < _FEWEST_PEERS:
        return []
    usual = spread.median()
    return [
        Fault(
            "nearly_flat",
            f"{channel} varies by {std:.2g} where {usual:.2g} is usual: check the sensor and its cable",
            str(cutter),
            int(cut),
            channel,
        )
        for (cutter, cut), std in spread[spread < usual / _FLAT_RATIO].items()
    ]
