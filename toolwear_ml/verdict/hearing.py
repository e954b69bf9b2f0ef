"""Which of a tool's cuts were heard by live sensors, and look like what the model knows."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from toolwear_ml.data.spelling import listed
from toolwear_ml.data.tables.summaries import UNREADABLE_STATISTIC
from toolwear_ml.monitoring.drift import drift_faults
from toolwear_ml.monitoring.envelope import Envelope
from toolwear_ml.monitoring.inputs import channel_columns, is_coarse
from toolwear_ml.monitoring.steps import Step, bridged, sudden_steps
from toolwear_ml.operations.names import operation_names
from toolwear_ml.records import UNREAD_RECORDING, CutTable, Fault
from toolwear_ml.tools import Tool
from toolwear_ml.verdict.doubts import Doubt

ALARM = "alarm"
_REPEATS_BEYOND_CHANCE = 6
_RUN_IN_CUTS, _RUN_IN_SHARE_OF_LIFE = 2, 0.01
_SHARE_OF_CHANNELS = 0.1

Mask = NDArray[np.bool_]


@dataclass(frozen=True)
class Hearing:
    """`summaries` are those that the tracker may hear. `faults` are by the folder's cut numbers."""

    summaries: pd.DataFrame
    doubts: list[Doubt]
    faults: list[Fault]


def hear(table: CutTable, tool: Tool, envelope: Envelope, faults: list[Fault], oldest_cut: float) -> Hearing:
    """`table` is one tool's history with its trusted wear, and `faults` are those found in reading it."""
    recorded = replace(table, summaries=table.summaries.replace([np.inf, -np.inf], np.nan).dropna(how="all"))
    table = envelope.levelled(recorded)
    compared = recorded.summaries.index.isin(table.summaries.index)
    rows = table.labels.index.get_indexer(table.summaries.index)
    cuts = tool.cuts_at(table.labels.index.get_level_values("cut"))
    usable = table.labels.index.get_indexer(recorded.summaries.index)
    doubts = [*_unheard(cuts, usable, faults), *_uncompared(recorded, cuts, usable[~compared])]
    if not len(rows):
        return Hearing(table.summaries, doubts, [])
    measured = table.labels["wear_um"].notna().to_numpy()
    unfamiliar = envelope.faults(recorded)
    found = [
        replace(each, cutter=tool.cutter, cut=tool.cut_at(each.cut or 0)) for each in drift_faults(table) + unfamiliar
    ]
    missing, frozen = (each[compared] for each in _silent(recorded))
    odd_size, odd_shape = _odd(table, envelope)
    unsound = missing | frozen | odd_size
    # A measurement after an unheard cut counts from the next cut that is heard.
    measured_since = np.diff(measured.cumsum()[rows], prepend=0) > 0
    # A step is excused only by a change in a condition that the model knows to vary.
    known = replace(table, labels=table.labels.filter(["wear_um", *envelope.varying]))
    steps = sudden_steps(known, envelope.steps, unsound, measured_since, math.ceil(_RUN_IN_SHARE_OF_LIFE * oldest_cut))
    deaf = _is_deaf(unsound, odd_size, odd_shape, rows)
    for step in steps:
        message = _alarm(step, cuts[rows[step.first]])
        end = rows[step.end] if step.end < len(rows) else len(cuts)
        doubts.insert(0, Doubt(slice(rows[step.first], end), message))
        found += [Fault(ALARM, message, tool.cutter, int(cut)) for cut in cuts[rows[step.first] : end]]
    channels = np.array(table.rig.channels)
    for at in np.flatnonzero(deaf):
        cause = _cause(channels, missing[at], frozen[at], odd_size[at] | odd_shape[at])
        doubts.append(Doubt([rows[at]], f"In cut {cuts[rows[at]]}, {cause}", is_unheard=True))
        found += (
            [Fault("frozen", cause[0].upper() + cause[1:], tool.cutter, int(cuts[rows[at]]))]
            if frozen[at].any()
            else []
        )
    doubts += _new_conditions(
        cuts, measured, [each for each in found if each.kind == "unfamiliar" and not each.channel]
    )
    for step in steps:
        deaf[step.first : step.end] = True
    return Hearing(bridged(recorded.summaries[compared], table, steps)[~deaf], doubts, found)


def _unheard(cuts: NDArray[np.int64], heard: NDArray[np.intp], faults: list[Fault]) -> Iterator[Doubt]:
    causes = {fault.cut: fault for fault in reversed(faults)}
    for row in np.setdiff1d(np.arange(len(cuts)), heard):
        cause = f" {causes[cuts[row]].message.rstrip('.')}." if cuts[row] in causes else ""
        yield Doubt([row], f"Cut {cuts[row]} has no usable signals.{cause}", is_unheard=True)
    yield from (Doubt([len(cuts) - 1], fault.message) for fault in faults if fault.kind == UNREAD_RECORDING)
    for fault in (fault for fault in faults if fault.kind == UNREADABLE_STATISTIC):
        yield Doubt(np.flatnonzero(cuts == fault.cut), fault.message)


def _uncompared(table: CutTable, cuts: NDArray[np.int64], rows: NDArray[np.intp]) -> Iterator[Doubt]:
    """A cut that cannot be brought to the common level of the operations is not heard."""
    for row, name in zip(rows, operation_names(table.labels).iloc[rows], strict=True):
        cause = (
            f"is of operation {name}, which the model does not know, and this tool has too few cuts to compare it with."
            if name
            else "names no operation, so its signals cannot be compared. Give its operation in conditions.csv."
        )
        yield Doubt([row], f"Cut {cuts[row]} {cause}", is_unheard=True)


def _silent(table: CutTable) -> tuple[Mask, Mask]:
    """Return which channels are missing in each cut, and which repeat their statistics more than chance would."""
    values = table.summaries.to_numpy(float)
    known, agrees = ~np.isnan(values), np.zeros(values.shape, bool)
    agrees[1:] = values[1:] == values[:-1]
    places = [table.summaries.columns.get_indexer(columns) for columns in channel_columns(table).values()]
    counts, same = (np.column_stack([each[:, at].sum(axis=1) for at in places]) for each in (known, agrees))
    absent, coarse = counts == 0, is_coarse(table, table.rig.channels)
    repeats = np.where((same == counts) & ~coarse, same, 0)
    total = repeats.cumsum(axis=0)
    runs = total - np.maximum.accumulate(np.where(repeats == 0, total, 0))
    whole_row = ((runs > 0) | absent | coarse).all(axis=1) & (runs.sum(axis=1) >= _REPEATS_BEYOND_CHANCE)
    # A controller's coarse signal may well stand still, so a channel alone needs several statistics that do.
    alone = (repeats >= _REPEATS_BEYOND_CHANCE) | (whole_row[:, None] & ~absent & ~coarse)
    return absent, alone


def _odd(table: CutTable, envelope: Envelope) -> tuple[Mask, Mask]:
    """Return which channels are unlike the training cuts in size, and which in shape."""
    odd = np.zeros((len(table.summaries), len(table.rig.channels), 2), bool)
    if likeness := envelope.signals.sizes and envelope.signals:
        excess = likeness.compare(table)[1]
        at = [table.rig.channels.index(name) for name in likeness.sizes]
        odd[:, at, 0], odd[:, at, 1] = ~(excess[..., 0] <= 1), (excess[..., 1:] > 1).any(axis=2)
    return odd[..., 0], odd[..., 1]


def _is_deaf(unsound: Mask, odd_size: Mask, odd_shape: Mask, rows: NDArray[np.intp]) -> Mask:
    """A new edge often gives one odd channel while it runs in. A shape counts only when most channels' is odd."""
    channels, count = unsound.shape[1], unsound.sum(axis=1)
    running_in = (rows < _RUN_IN_CUTS) & (count == 1) & odd_size.any(axis=1) & (channels > 2)
    return (count >= _SHARE_OF_CHANNELS * channels) & ~running_in | (2 * (unsound | odd_shape).sum(axis=1) > channels)


def _cause(channels: NDArray[np.str_], missing: Mask, frozen: Mask, odd: Mask) -> str:
    if frozen.any():
        return f"the statistics of {listed(channels[frozen])} repeat the cut before. Check the logger and the sensors."
    if missing.any():
        return f"there is no signal from {listed(channels[missing])}. Check the sensors and their cables."
    return f"the signals of {listed(channels[odd])} are unlike any that the model was trained on. Check the sensors."


def _alarm(step: Step, cut: int) -> str:
    ratio = np.median(list(step.ratios.values()))
    suspect = "a chipped edge" if ratio > 1 else "a broken tool or a failed sensor, since wear does not heal"
    return (
        f"At cut {cut} the signals of {listed(step.ratios)} suddenly {'rose' if ratio > 1 else 'fell'} to {ratio:.2g} "
        f"times their size. Look for {suspect}. Then measure the wear, or record a tool change in changes.csv."
    )


def _new_conditions(cuts: NDArray[np.int64], measured: Mask, faults: list[Fault]) -> Iterator[Doubt]:
    """Cutting conditions outside the training's are a doubt until the tool has been measured under them."""
    known: set[str] = set()
    for fault in faults:
        row = int(np.argmax(cuts == fault.cut))
        if measured[row]:
            known.add(fault.message)
        elif fault.message not in known:
            yield Doubt([row], fault.message)
