"""From one recording, seen alone, to its trustworthy in-cut samples and a list of what was wrong."""

from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from toolwear_ml.records import CleanedCut, Fault, Recording
from toolwear_ml.rig import is_slow
from toolwear_ml.signals import screening
from toolwear_ml.signals.engagement import in_cut_stretches
from toolwear_ml.signals.gaps import fill_gaps, longest_fillable_gap, runs_of
from toolwear_ml.signals.passes import Pace, cuts_among, passes_in
from toolwear_ml.signals.screening import Signal

_FEWEST_SAMPLES, _FEWEST_SLOW_SAMPLES = 64, 2
_BRIEF_OUTAGE_SAMPLES = 10
_SEVERAL_CUTS = (
    "the recording seems to hold {} cuts with air between them: write split_cuts = true in toolwear.toml "
    "to take it apart, or split_cuts = false if they are the passes of one cut"
)


class _Untrustworthy(Exception):
    """A channel is of no use. The arguments are the fault's kind and its cause."""


def clean(recording: Recording, spindle_rpm: float | None = None, is_one_cut: bool = False) -> CleanedCut:
    """Repair what can be repaired, blank what cannot, and keep the stretch in which the tool cuts.

    A recording of several passes with air between them is set aside, unless it is known to be one cut.
    """
    recorded, slow = recording.values.shape[1], is_slow(recording.sample_rate_hz)
    fewest = _FEWEST_SLOW_SAMPLES if slow else _FEWEST_SAMPLES
    faults = list(recording.faults)

    def set_aside(kind: str, cause: str) -> CleanedCut:
        nothing = np.empty((len(recording.channels), 0), np.float32)
        reason = Fault(kind, f"{cause}; the cut is set aside")
        return CleanedCut(recording.channels, nothing, 0, recorded, (*faults, reason))

    if recorded and all(np.isnan(signal[0]) and np.isnan(signal).all() for signal in recording.values):
        return set_aside("unusable", "the file is blank, as the collector leaves a cut that a gap broke into")
    if recorded < fewest:
        unless = "" if recording.sample_rate_hz else " unless sample_rate_hz shows it to be a slow signal"
        return set_aside("too_short", f"{recorded} samples, and a cut needs {fewest}{unless}")
    values = np.array(recording.values, np.float32, order="C")
    trusted = []
    for row, channel in enumerate(recording.channels):
        try:
            faults += _repair(values[row], channel, slow)
            trusted.append(row)
        except _Untrustworthy as verdict:
            kind, cause = verdict.args
            faults.append(Fault(kind, f"{channel} {cause}; the channel is left out", channel=channel))
            values[row] = np.nan
    if not trusted:
        return set_aside("unusable", "no channel can be trusted")
    if slow and not np.nan_to_num(values).any():
        return set_aside("unusable", "every channel stays at 0: check that the machine reports its load")

    sensed = [row for row in trusted if slow or not screening.is_commanded(values[row])] or trusted
    signals, pace = (
        values if len(sensed) == len(values) else values[sensed],
        Pace.of(recording.sample_rate_hz, spindle_rpm),
    )
    passes = passes_in(signals, pace, several=not slow) if slow or not is_one_cut else np.empty((0, 2), np.intp)
    if not is_one_cut and (cuts := cuts_among(passes, signals, pace)) > 1:
        return set_aside("several_cuts", _SEVERAL_CUTS.format(cuts))
    stretches = _from_entry_to_exit(passes, recorded) if slow else in_cut_stretches(signals)
    cutting = int(np.diff(stretches).sum())
    if cutting < fewest:
        return set_aside("too_short", f"{cutting} samples in the workpiece, and a cut needs {fewest}")
    if cutting < recorded / 2:
        message = f"the tool seems to cut in only {cutting:,} of {recorded:,} samples; the rest is left out"
        faults.append(Fault("mostly_air", message))
    for (_, leaves), (returns, _) in pairwise(stretches):
        values[:, leaves:returns] = np.nan
    start, stop = int(stretches[0, 0]), int(stretches[-1, 1])
    # A command, or a controller's level, may rest anywhere, for any time.
    for row in [] if slow else sensed:
        faults += _inspect_in_cut(values[row], start, stop, recording.channels[row])
    return CleanedCut(recording.channels, values[:, start:stop], start, recorded, tuple(faults))


def _from_entry_to_exit(passes: NDArray[np.intp], samples: int) -> NDArray[np.intp]:
    """Return a slow signal's stretch. A load that is high only briefly is as likely the spindle's start as the cut."""
    return np.array([[passes[0, 0], passes[-1, 1]] if 2 * np.diff(passes).sum() >= samples else [0, samples]])


def _repair(signal: Signal, channel: str, slow: bool) -> list[Fault]:
    """Remove spikes and fill short gaps, in place."""
    if screening.is_scrambled(signal):
        raise _Untrustworthy("corrupt", "leaps over dozens of decades, like misread bytes: export it again")
    impossible = screening.impossible_samples(signal)
    spikes = int(np.count_nonzero(impossible))
    if spikes > screening.rare_count(len(signal)):
        largest = np.abs(signal[impossible]).max()
        raise _Untrustworthy("corrupt", f"has {spikes:,} impossible values, up to {largest:.0e}")
    signal[impossible] = np.nan
    present = np.count_nonzero(~np.isnan(signal))
    if present < (_FEWEST_SLOW_SAMPLES if slow else _FEWEST_SAMPLES / 4):
        raise _Untrustworthy("missing", f"has a value in {present} of its {len(signal):,} rows")
    commanded = screening.is_commanded(signal)
    if not slow and not commanded and screening.is_constant(signal):
        raise _Untrustworthy("dead", f"stays at {np.nanmedian(signal):g}: check the sensor and its cable")
    outliers = np.empty(0, np.intp) if commanded else screening.spike_positions(signal, is_level=slow)
    signal[outliers] = np.nan
    spikes += len(outliers)
    faults = []
    if spikes:
        message = f"{channel} has spikes far outside its range in {spikes:,} of its samples; they are removed"
        faults.append(Fault("spikes", message, channel=channel))
    return faults + _close_gaps(signal, channel)


def _close_gaps(signal: Signal, channel: str) -> list[Fault]:
    missing = np.count_nonzero(np.isnan(signal))
    if not missing:
        return []
    signal[:] = fill_gaps(signal, longest_fillable_gap(len(signal)))
    gaps = runs_of(np.isnan(signal))
    left = int(np.diff(gaps).sum())
    if left > max(len(signal) / 2, _BRIEF_OUTAGE_SAMPLES):
        raise _Untrustworthy("missing", f"lacks {left:,} of its {len(signal):,} samples")
    faults = []
    if missing - left > len(signal) / 100:
        message = f"{channel} lacks {missing - left:,} samples in short gaps; they are filled linearly"
        faults.append(Fault("filled_gaps", message, channel=channel))
    if left:
        message = (
            f"{channel} lacks {left:,} samples, the first at row {gaps[0, 0] + 1:,}; "
            "a gap that is long or at an end stays empty"
        )
        faults.append(Fault("gap", message, channel=channel))
    return faults


def _inspect_in_cut(signal: Signal, start: int, stop: int, channel: str) -> list[Fault]:
    """Report clipping, and blank in place what a frozen sensor wrote. In air a flat line is no fault."""
    in_cut = signal[start:stop]
    if np.isnan(in_cut).all():
        return []
    faults = []
    rails = screening.clipping_levels(signal, in_cut)
    if rails:
        levels = " and ".join(f"{rail:g}" for rail in rails)
        share = np.isin(in_cut, rails).mean()
        message = f"{channel} is clipped at {levels} for {share:.0%} of the cut: widen the sensor's range"
        faults.append(Fault("clipped", message, channel=channel))
    for first, last in screening.frozen_runs(in_cut):
        if in_cut[first] not in rails:
            message = (
                f"{channel} is stuck at {in_cut[first]:g} for {last - first:,} samples "
                f"from row {start + first + 1:,}; they are left out"
            )
            faults.append(Fault("stuck", message, channel=channel))
            in_cut[first:last] = np.nan
    return faults
