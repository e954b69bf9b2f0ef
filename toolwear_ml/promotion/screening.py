"""Finds wear tables that cannot be right, before they train a model."""

from collections.abc import Collection
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from toolwear_ml.promotion.decision import label_versions
from toolwear_ml.promotion.readings import suspect_readings
from toolwear_ml.records import QUARANTINED, SUSPECT_READING, CutTable, Reading
from toolwear_ml.rig import Rig

_LEAST_SHARE_OF_LIMIT = 0.01
_MOST_LIMITS = 20
# Halfway, as a ratio, between the right unit and a unit that is wrong by a thousand.
_WRONG_UNIT_RATIO = 1000**0.5
_MIXED_UNITS_RATIO = 100
_NOISE_SHARE_OF_LIMIT = 0.04
_FEW_MEASUREMENTS = 6
_AGREEMENT_NEEDED = (0.5, 0.8)
_REVERSED_AGREEMENT = 0.9
_FALLS_BEYOND_CHANCE = 8
_SHARE_OF_SLIPS = 0.2
_LEAST_LATE_START = 20


def suspect_labels(labels: pd.DataFrame, rig: Rig, estimates_um: pd.Series | None = None) -> dict[str, str]:
    """The cutters to quarantine, each with the cause and the remedy. No verdict depends on another cutter.

    `estimates_um` are the champion's, made without inspections. They can add a suspect, and never clear one.
    """
    measured = labels["wear_um"].dropna().sort_index()
    expected = None if estimates_um is None or estimates_um.empty else estimates_um.reindex(measured.index)
    suspects = {}
    for cutter, rows in measured.groupby("cutter").indices.items():
        wear = measured.iloc[rows].droplevel("cutter")
        reason = _wrong_unit(wear, rig.limit_um) or _wrong_order(wear, rig.limit_um)
        if not reason and expected is not None:
            reason = _unlike_estimates(wear, expected.iloc[rows].droplevel("cutter"), rig.limit_um)
        if reason:
            suspects[str(cutter)] = reason
    return suspects


@dataclass(frozen=True)
class Screening:
    """`table` has only the wear that can be trusted, and a `Reading` among its faults for the rest.

    `quarantined` has the tools whose whole wear is left out, and `suspects` those that lose anything, with the cause.
    """

    table: CutTable
    quarantined: dict[str, str]
    suspects: dict[str, str]


def screen(table: CutTable, released: Collection[str] = (), estimates_um: pd.Series | None = None) -> Screening:
    """Leave out suspect readings and suspect tables, except in the versions of labels that are `released`."""
    if (measured := table.labels["wear_um"].dropna()).empty:
        return Screening(table, {}, {})
    limit = table.rig.limit_um
    vouched = {name for name, version in label_versions(table.labels).items() if version in released}
    readings: dict[tuple[str, int], str] = {}
    explained, expected = [], None if estimates_um is None else estimates_um.reindex(measured.index)
    for name, rows in measured.groupby("cutter").indices.items():
        wear = measured.iloc[rows].droplevel("cutter")
        own = None if expected is None else expected.iloc[rows].droplevel("cutter")
        found = {} if name in vouched else suspect_readings(wear, limit, table.tools.named(name).cut_at, own)
        readings |= {(name, cut): message for cut, message in found.items()}
        # A few slips must not cost the whole table, and many must not hide that it is reversed.
        if len(wear) > 2 and len(found) <= max(_SHARE_OF_SLIPS * len(wear), 2):
            explained += [(name, cut) for cut in found]
    whole = _misnumbered(table) | suspect_labels(measured.drop(explained).to_frame(), table.rig, estimates_um)
    quarantined = {name: reason for name, reason in whole.items() if name not in vouched}
    readings = {key: message for key, message in readings.items() if key[0] not in quarantined}
    faults = []
    for (name, cut), message in readings.items():
        tool = table.tools.named(name)
        faults.append(Reading(SUSPECT_READING, message, tool.cutter, tool.cut_at(cut), wear_um=measured[name, cut]))
    for name, reason in quarantined.items():
        tool, wear = table.tools.named(name), measured[name]
        message = f"The measured wear is ignored. {reason}"
        faults.append(Reading(QUARANTINED, message, tool.cutter, tool.cut_at(wear.index[0])))
    index = table.labels.index
    trusted = table.with_wear_where(~index.isin(readings) & ~index.get_level_values("cutter").isin(quarantined))
    suspects = {name: message for (name, _), message in readings.items()} | quarantined
    return Screening(replace(trusted, faults=(*table.faults, *faults)), quarantined, suspects)


def _misnumbered(table: CutTable) -> dict[str, str]:
    """Measured tools whose first cut is numbered past the whole life of every tool that is numbered from 1."""
    ages = (
        table.labels.reset_index()
        .groupby("cutter")
        .agg(first=("cut", "min"), last=("cut", "max"), measured=("wear_um", "count"))
    )
    longest = ages.loc[(ages["first"] <= 1) & (ages["measured"] > 0), "last"].max()
    late = ages[(ages["first"] > max(longest, _LEAST_LATE_START)) & (ages["measured"] > 0)]
    return {
        str(name): f"The numbering of its cuts starts at {cut}, further than any other tool has lasted. If the tool "
        f"went in new then, add the row {cutter},{cut - 1},new to changes.csv."
        for name, (cutter, cut) in zip(late.index, map(table.tools.folder_key, late["first"].items()), strict=True)
    }


def _wrong_unit(wear: pd.Series, limit_um: float) -> str | None:
    largest, least = wear.max(), _LEAST_SHARE_OF_LIMIT * limit_um
    if 0 < largest < least or largest > _MOST_LIMITS * limit_um:
        return _unit_reason(largest, f"the wear limit is {limit_um:g} µm", too_small=largest < least)
    worn = wear[wear > 0]
    tiny, rest = worn[worn < least], worn[worn >= least]
    # One tiny reading before all the others may truly be a new edge.
    if tiny.index.equals(worn.index[:1]) or not rest.min() > _MIXED_UNITS_RATIO * tiny.max():
        return None
    return (
        f"Its wear is {tiny.max():.3g} µm at cut {tiny.idxmax()} but {rest.min():.4g} µm at cut "
        f"{rest.idxmin()}, as if some rows were in mm and the rest in µm. Write them all in one unit."
    )


def _wrong_order(wear: pd.Series, limit_um: float) -> str | None:
    """Wear only grows, so a true series is its own sorted order plus the noise of measuring."""
    values, ordered = wear.to_numpy(), np.sort(wear)
    if ordered[0] == ordered[-1]:
        return None
    count, disorder = len(values), np.sqrt(np.mean((values - ordered) ** 2) / 2)
    beyond_noise = disorder > _NOISE_SHARE_OF_LIMIT * limit_um * (1 + _FEW_MEASUREMENTS / count)
    falling = np.corrcoef(values, ordered[::-1])[0, 1] > _REVERSED_AGREEMENT
    if falling and (beyond_noise or (np.diff(values) < 0).sum() >= _FALLS_BEYOND_CHANCE):
        return (
            f"Its wear falls from {values[0]:.4g} µm at cut {wear.index[0]} to {values[-1]:.4g} µm at cut "
            f"{wear.index[-1]}, as if the labels were reversed. Put each measurement in its own cut's row."
        )
    # Few shuffled values often rise by chance, so they must agree more closely.
    needed = np.clip(2 / np.sqrt(count - 1), *_AGREEMENT_NEEDED)
    if not beyond_noise or np.corrcoef(values, ordered)[0, 1] >= needed:
        return None
    low = (wear.cummax() - wear).idxmax()
    high = wear.loc[:low].idxmax()
    return (
        f"Its wear does not grow with the cuts ({wear[high]:.4g} µm at cut {high}, but {wear[low]:.4g} µm "
        f"at cut {low}), as if the labels were shuffled. Put each measurement in its own cut's row, and give "
        "a replaced tool a row in changes.csv."
    )


def _unlike_estimates(wear: pd.Series, estimates: pd.Series, limit_um: float) -> str | None:
    """For a slip of unit that stays within the plausible range, as on a cutter that has barely worn."""
    largest, expected = wear[np.isfinite(estimates)].max(), estimates[np.isfinite(estimates)].max()
    # Near zero a ratio means nothing: one of the two must be real wear.
    if not (min(largest, expected) > 0 and max(largest, expected) > limit_um / 2):
        return None
    if 1 / _WRONG_UNIT_RATIO < largest / expected < _WRONG_UNIT_RATIO:
        return None
    return _unit_reason(largest, f"the champion expects {expected:.4g} µm", too_small=largest < expected)


def _unit_reason(largest_um: float, contrast: str, too_small: bool) -> str:
    written, read = ("mm", "µm") if too_small else ("µm", "mm")
    return (
        f"Its largest wear is {largest_um:.6g} µm where {contrast}, as if a table in {written} were read as "
        f"{read}. Convert its wear table to {read}, or name the unit in its header, like "
        f"flute_1_{written.replace('µ', 'u')}."
    )
