"""Reads LabVIEW measurement files through lvm_read."""

import io
from collections.abc import Iterator
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
from lvm_read import read_lines
from numpy.typing import NDArray

from toolwear_ml.data.formats.foreign import LABVIEW_MARK
from toolwear_ml.data.formats.limits import require_within_limits
from toolwear_ml.data.formats.text import read_utf8
from toolwear_ml.data.formats.variable import Variable
from toolwear_ml.errors import InputError

_TIME, _COMMENT = "X_Value", "Comment"


def read(path: Path) -> Iterator[Variable]:
    segments = _segments(path)
    first = segments[0]
    names = [name.strip() for name in first["Channel names"]]
    if any(segment["Channel names"] != first["Channel names"] for segment in segments):
        raise InputError(f"{path} has segments with other channels. Save the same channels throughout.")
    if other := {word.strip() for word in first.get("X_Dimension", ())} - {"Time", ""}:
        raise InputError(f"{path} holds values over {min(other)}, not over time. Save the signals themselves.")
    values = np.concatenate([_padded(segment["data"], len(names)) for segment in segments])
    filled = [at for at in range(len(names)) if names[at] != _COMMENT and not np.isnan(values[:, at]).all()]
    channels = [at for at in filled if names[at] != _TIME]
    if len([name for name in names if name not in (_TIME, _COMMENT, "")]) < first["Channels"]:
        raise ValueError(f"it does not name its {first['Channels']} channels")
    yield from (Variable((names[at],), values[:, at]) for at in channels)
    # A header's values start above the first channel, whose own X column may lie before them.
    stated = dict(enumerate(first.get("Delta_X", ()), names[0] == _TIME))
    yield from _timing(values[:, 0] if names[0] == _TIME else None, {names[at]: stated.get(at, 1) for at in channels})


def _segments(path: Path) -> list[dict[str, Any]]:
    text = read_utf8(path, head_only=False)
    separator = "," if text[len(LABVIEW_MARK) :].partition(b"\nSeparator")[2][:1] == b"," else "\t"
    require_within_limits(path, rows=text.count(b"\n"), cells=text.count(separator.encode()))
    # Early versions write decimal commas and do not say so.
    decimals = ["Decimal_Separator\t,\n"] if separator == "\t" else []
    # Not `lvm_read.read`, which unpickles a file beside this one even when told not to use it.
    try:
        content = read_lines(chain(decimals, _without_spare_blanks(text, separator)), separator)
    except (KeyError, SyntaxError) as error:
        raise ValueError("a segment's header is broken or incomplete") from error
    segments = [content[number] for number in range(content["Segments"])]
    if not (segments := [segment for segment in segments if segment["data"].size]):
        raise ValueError("it holds no samples")
    return segments


def _without_spare_blanks(text: bytes, separator: str) -> Iterator[str]:
    """Yield the lines. The library takes any blank one for the start of a segment, and needs one there."""
    for line in map(bytes.decode, io.BytesIO(text)):
        if line.startswith(f"Channels{separator}"):
            yield "\n"
        if line.strip(f"{separator} \n") or line.count(separator) > 1:
            yield line.rstrip(" \n") + "\n"


def _padded(rows: NDArray[np.float64], width: int) -> NDArray[np.float64]:
    return np.pad(rows, ((0, 0), (0, width - rows.shape[1])), constant_values=np.nan)


def _timing(time: NDArray[np.float64] | None, steps: dict[str, float]) -> Iterator[Variable]:
    """Yield the X column where it runs on, since `Delta_X` is rounded. LabVIEW counts in ones when told no timing."""
    if time is not None and len(set(steps.values())) == 1 and (np.diff(time) > 0).all() and (np.diff(time) != 1).any():
        yield Variable(("time [s]",), time)
    else:
        yield from (Variable((name, "dt"), np.array(step, float), True) for name, step in steps.items() if step != 1)
