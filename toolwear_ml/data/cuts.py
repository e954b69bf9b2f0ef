"""Reads a cut's signals under the rig's channel names."""

import math
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from toolwear_ml.data.formats.signal_file import SignalFile
from toolwear_ml.data.layouts import read_signals
from toolwear_ml.data.spelling import listed, name_key, split_unit
from toolwear_ml.errors import InputError
from toolwear_ml.records import Fault, Recording

_LARGEST = float(np.finfo(np.float32).max)


def read_cut(path: str | Path, channels: Sequence[str] | None = None, sample_rate_hz: float | None = None) -> Recording:
    """Return a cut in the order of `channels`: by name where the file has a header, else by position.

    A file that states a sample rate other than `sample_rate_hz` is refused.
    """
    return as_recording(read_signals(Path(path)), channels, sample_rate_hz)


def as_recording(
    file: SignalFile, channels: Sequence[str] | None = None, sample_rate_hz: float | None = None
) -> Recording:
    """Return the file's signals as `read_cut` does."""
    if file.sample_rate_hz and sample_rate_hz and not math.isclose(file.sample_rate_hz, sample_rate_hz, rel_tol=0.02):
        raise InputError(
            f"{file.path} was sampled at {file.sample_rate_hz:g} Hz, but {sample_rate_hz:g} Hz is expected. "
            "Keep to one sample rate in a data folder, or correct sample_rate_hz in toolwear.toml."
        )
    names, order = _by_name(file, channels) if file.names else _by_position(file, channels)
    faults = file.faults
    if file.starts_with_clock and 0 in order and not file.names:
        message = f"{file.path}: the first column rises evenly, as time does, yet is read as {names[0]}."
        faults = (*faults, Fault("assumed_columns", f"{message} Add a header to say what each column is."))
    values = np.empty((len(order), len(file.columns[0])), np.float32)
    with np.errstate(over="ignore"):
        for row, column in zip(values, order, strict=True):
            row[:] = file.columns[column]
    # A corrupt value stays a huge but finite one, for cleaning to find.
    if np.isinf(values).any():
        np.clip(values, -_LARGEST, _LARGEST, out=values)
    return Recording(tuple(names), values, faults, sample_rate_hz or file.sample_rate_hz)


def _by_name(file: SignalFile, channels: Sequence[str] | None) -> tuple[Sequence[str], list[int]]:
    names = file.names or ()
    if channels is None:
        return names, list(range(len(names)))
    columns = {name_key(name): at for at, name in enumerate(names)}
    found = [columns.get(name_key(name), columns.get(name_key(split_unit(name)[0]))) for name in channels]
    order = [at for at in found if at is not None]
    missing = [name for name, at in zip(channels, found, strict=True) if at is None]
    extra = [name for at, name in enumerate(names) if at not in order and (at or not file.starts_with_clock)]
    if missing or extra:
        causes = [f"lacks {listed(missing)}"] * bool(missing) + [f"also has {listed(extra)}"] * bool(extra)
        raise InputError(
            f"{file.path} {' and '.join(causes)}: the channels should be {listed(channels)}. Export the cut "
            "again with those, rename its columns, or correct `channels` in toolwear.toml."
        )
    return channels, order


def _by_position(file: SignalFile, channels: Sequence[str] | None) -> tuple[Sequence[str], list[int]]:
    count = len(file.columns)
    if channels is None:
        channels = [f"channel_{number + 1}" for number in range(count - file.starts_with_clock)]
    if len(channels) not in (count, count - file.starts_with_clock):
        raise InputError(
            f"{file.path} has {count} columns and no header, but should have these {len(channels)}: "
            f"{listed(channels)}. Export the cut again with those, or correct `channels` in toolwear.toml."
        )
    return channels, list(range(count - len(channels), count))
