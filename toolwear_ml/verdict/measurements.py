"""What a tool's wear table says about its verdict, beyond the estimate."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from toolwear_ml.data.tables.changes import UNREADABLE_CHANGE
from toolwear_ml.records import PARTLY_MEASURED, QUARANTINED, Fault, Reading
from toolwear_ml.verdict.doubts import Doubt

_NOISE_SHARE_OF_LIMIT = 0.1
_MOST_LIMITS_IN_A_BOUND = 4


def lower_bounds(cuts: pd.Index, faults: list[Fault], limit_um: float) -> pd.Series:
    """Return the wear that each partly measured cut has at least, and NaN for the other cuts."""
    bounds = {fault.cut: fault.wear_um for fault in faults if isinstance(fault, Reading) and _is_bound(fault, limit_um)}
    return pd.Series(bounds, dtype=float).reindex(cuts)


def measurement_doubts(wear_um: pd.Series, faults: list[Fault], limit_um: float) -> Iterator[Doubt]:
    """`wear_um` holds the tool's trusted measurements, with a row for each of its cuts by the folder's number."""
    yield from _past_the_limit(wear_um, lower_bounds(wear_um.index, faults, limit_um), limit_um)
    measured = np.flatnonzero(wear_um.notna())
    for fault in faults:
        row = len(wear_um) - 1 if fault.cut is None else _row_of(wear_um.index, fault.cut)
        if fault.kind == UNREADABLE_CHANGE:
            yield Doubt([row], f"Its age is in doubt. {fault.message}")
        elif isinstance(fault, Reading) and not _is_bound(fault, limit_um):
            # A later measurement settles it, unless the reading in doubt is past the limit.
            later = measured[measured >= row + (fault.cut is not None)]
            settled = len(later) and fault.kind != QUARANTINED and (fault.wear_um or 0) < limit_um
            yield Doubt(slice(row, later[0] if settled else None), f"A measurement is in doubt. {fault.message}")


def _row_of(cuts: pd.Index, cut: int) -> int:
    """After a late file, the cuts are not in the order of their numbers."""
    return int(cuts.get_loc(cut) if cut in cuts else (cuts < cut).sum())


def _is_bound(reading: Reading, limit_um: float) -> bool:
    return reading.kind == PARTLY_MEASURED and (reading.wear_um or 0) <= _MOST_LIMITS_IN_A_BOUND * limit_um


def _past_the_limit(wear_um: pd.Series, bounds: pd.Series, limit_um: float) -> Iterator[Doubt]:
    known = wear_um.fillna(bounds.where(bounds >= limit_um)).to_numpy()
    rows = np.flatnonzero(~np.isnan(known)).tolist()
    past = ""
    for row, end in zip(rows, [*rows[1:], None], strict=False):
        reading = f"{known[row]:.4g} µm at cut {wear_um.index[row]}"
        if known[row] >= limit_um:
            at_least = "at least " if np.isnan(wear_um.iloc[row]) else ""
            past = f"Its wear was measured as {at_least}{reading}, and the limit is {limit_um:g} µm."
        if past and known[row] >= (1 - _NOISE_SHARE_OF_LIMIT) * limit_um:
            yield Doubt(slice(row, end), past, "replace")
        elif past:
            remedy = "Measure again and correct the wrong row, or record a tool change in changes.csv."
            yield Doubt(slice(row, end), f"{past} The later {reading} contradicts that. {remedy}")
