"""The one function from cutters' histories to their verdicts."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from toolwear_ml.errors import InputError
from toolwear_ml.monitoring.envelope import Envelope
from toolwear_ml.promotion.screening import screen
from toolwear_ml.records import CLASSIFIER_STAGE, QUARANTINED, SUSPECT_READING, CutTable, Fault, stage_of
from toolwear_ml.rig import Rig
from toolwear_ml.tools import Change, cut_index
from toolwear_ml.verdict.doubts import Doubt
from toolwear_ml.verdict.estimator import CUTS_LEFT, WEAR, Estimator
from toolwear_ml.verdict.hearing import hear
from toolwear_ml.verdict.measurements import lower_bounds, measurement_doubts
from toolwear_ml.verdict.numbering import believable_ages, believable_minutes, unseen_doubts

_URGENCY = {"keep": 0, "inspect": 1, "replace": 2}
_MOST_REASONS = 3
_LIMITS = ("stage_limits_um", "wear_limit_um")
_UNKNOWN_OLDEST_CUT = 300
_ESTIMATED = {
    "keep": "The estimated wear leaves about {cuts_left:.0f} cuts before the limit, and nothing casts doubt on it.",
    "inspect": "The limit may be near: the estimate leaves {cuts_left_low:.0f} to {cuts_left_high:.0f} cuts.",
    "replace": "The chance that the next cut ends past the limit of {limit:g} µm is over {risk:.0%}.",
}
_ESTIMATED_WITHOUT_WEAR = {
    "keep": "About {cuts_left:.0f} cuts are left before the tool is worn out, and nothing casts doubt on it.",
    "inspect": "The tool may soon be worn out: the estimate leaves {cuts_left_low:.0f} to {cuts_left_high:.0f} cuts.",
    "replace": "The chance that the tool is worn out within the next cut is over {risk:.0%}.",
}
_FIRST_COLUMNS = ["cutter", "cut", *WEAR, "stage", *CUTS_LEFT, "verdict"]


@dataclass(frozen=True)
class Assessment:
    """`rows` has the state after each cut. It and `faults` are by folder and the folder's own cut numbers.

    What the estimator does not claim is NaN, and `stage` is None without wear.
    `measured_um` holds the measurements that were believed, indexed in the same way.
    """

    rows: pd.DataFrame
    faults: list[Fault]
    measured_um: pd.Series


def assess(
    table: CutTable, estimator: Estimator, envelope: Envelope, risk: float, released: Collection[str] = ()
) -> Assessment:
    """Return the verdict on the cut that follows each cut, by the table's own wear limits.

    `keep` needs a cut that live sensors heard, that looks like the training cuts, and that no measurement gainsays.
    `released` are the versions of labels that a person has vouched for.
    """
    estimator = estimator.for_rig(table.rig)
    if table.labels.empty:
        raise InputError(next((fault.message for fault in reversed(table.faults)), "There are no cuts yet."))
    limits = {name: getattr(table.rig, name) or getattr(estimator.rig, name) for name in _LIMITS}
    table = replace(table, rig=table.rig.model_copy(update=limits))
    names = sorted(table.labels.index.unique("cutter"), key=table.tools.order)
    tools = [
        _assess_tool(
            replace(table.of([name]), faults=tuple(table.faults_of(name))), estimator, envelope, risk, released
        )
        for name in names
    ]
    return Assessment(
        pd.concat([each.rows for each in tools], ignore_index=True),
        [fault for each in tools for fault in each.faults],
        pd.concat([each.measured_um for each in tools]),
    )


def _assess_tool(
    table: CutTable, estimator: Estimator, envelope: Envelope, risk: float, released: Collection[str]
) -> Assessment:
    index, limit_um = table.labels.index, table.rig.wear_limit_um or np.inf
    tool, numbers = table.tools.named(index[0][0]), index.get_level_values("cut").to_numpy()
    cuts = pd.Index(tool.cuts_at(numbers))
    oldest_cut = estimator.oldest_cut or _UNKNOWN_OLDEST_CUT
    ages, doubts = believable_ages(numbers, tool, oldest_cut)
    if estimator.in_minutes and "minutes" in table.labels:
        minutes, found = believable_minutes(table.labels["minutes"])
        table, doubts = replace(table, labels=table.labels.assign(minutes=minutes)), doubts + found
    aged = cut_index((tool.name, age) for age in ages)
    stages = table.summaries.get(CLASSIFIER_STAGE)
    table = replace(table, summaries=table.summaries.drop(columns=CLASSIFIER_STAGE, errors="ignore"))

    def follow(wear_um: Any, summaries: pd.DataFrame) -> pd.DataFrame:
        heard = summaries.set_axis(aged[index.get_indexer(summaries.index)])
        own = None if stages is None else stages.reindex(summaries.index).set_axis(heard.index)
        history = CutTable(table.rig, table.labels.assign(wear_um=wear_um).set_axis(aged), heard)
        rows = estimator.follow(history, risk, own)
        return rows.reindex(columns=list(dict.fromkeys([*_FIRST_COLUMNS, *rows.columns])))

    inspected = table.labels["wear_um"].notna().any()
    unaided = follow(np.nan, table.summaries)["wear_um"].set_axis(index) if inspected else None
    table = screen(table, released, unaided).table
    wear_um, faults = table.labels["wear_um"].set_axis(cuts), list(table.faults)
    hearing = hear(table, tool, envelope, faults, oldest_cut)
    rows = follow(wear_um.to_numpy(), hearing.summaries)
    bounds = lower_bounds(cuts, faults, limit_um)
    known_um = np.where(rows["wear_um"].isna(), wear_um.ffill().fillna(0), rows["wear_um"])
    if (raising := bounds > known_um).any():
        rows = follow(wear_um.fillna(bounds.where(raising)).to_numpy(), hearing.summaries)
    doubts = [*measurement_doubts(wear_um, faults, limit_um), *doubts, *hearing.doubts]
    doubts += unseen_doubts(wear_um, rows, faults)
    faults += hearing.faults
    if tool.removal and not tool.is_out_at(numbers):
        message = f"changes.csv has this tool come out after cut {tool.removal.cut}, but its newest cut is {cuts[-1]}."
        faults.append(Fault("future_change", message, tool.cutter))
    rows = _decided(rows, doubts, tool.removal if tool.is_out_at(numbers) else None, limit_um, risk).assign(
        cutter=tool.cutter,
        cut=cuts,
        stage=_stages(rows["wear_um"], table.rig),
        faults=_messages(cuts, faults),
    )
    return Assessment(rows, faults, wear_um.set_axis(cut_index((tool.cutter, cut) for cut in cuts)).dropna())


def _decided(
    rows: pd.DataFrame, doubts: list[Doubt], removal: Change | None, limit_um: float, risk: float
) -> pd.DataFrame:
    """Give each row the most urgent verdict that the estimate or any doubt calls for, and the most urgent reasons."""
    found: list[list[tuple[str, str]]] = [[] for _ in range(len(rows))]
    is_estimated = rows["cuts_left"].notna().to_numpy()
    for doubt in doubts:
        for row in range(len(rows))[doubt.rows] if isinstance(doubt.rows, slice) else doubt.rows:
            if len(found[row]) < _MOST_REASONS:
                by_age = " The estimate goes on by age." if doubt.is_unheard and is_estimated[row] else ""
                found[row].append((doubt.verdict, doubt.reason + by_age))
    for own, row in zip(found, rows.to_dict("records"), strict=True):
        if _URGENCY[row["verdict"]] > max((_URGENCY[verdict] for verdict, _ in own), default=-1):
            wording = (_ESTIMATED_WITHOUT_WEAR if np.isnan(row["wear_um"]) else _ESTIMATED)[row["verdict"]]
            own.insert(0, (row["verdict"], row.get("reason") or wording.format(**row, limit=limit_um, risk=risk)))
    reasons = [" ".join(reason for _, reason in own) for own in found]
    if removal:
        reasons[-1] += f" This tool was taken out after cut {removal.cut}."
    return rows.assign(verdict=[own[0][0] for own in found], reason=reasons)


def _stages(wear_um: pd.Series, rig: Rig) -> pd.Series:
    names = pd.Series(np.array(rig.stage_names, object)[stage_of(wear_um, rig)], wear_um.index)
    return names.where(wear_um.notna(), None)


def _messages(cuts: pd.Index, faults: list[Fault]) -> list[list[str]]:
    """Return each cut's faults in words. Those of no cut go with the newest, and so does a reading in doubt."""
    messages: dict[int | None, list[str]] = {cut: [] for cut in cuts}
    for fault in faults:
        own = messages.get(fault.cut, messages[cuts[-1]])
        own.append(fault.message)
        if fault.kind in (SUSPECT_READING, QUARANTINED) and own is not messages[cuts[-1]]:
            messages[cuts[-1]].append(fault.message)
    return list(messages.values())
