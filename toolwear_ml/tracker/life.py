"""Cuts left to the wear limit, and what to do about them."""

import numpy as np
from numpy.typing import NDArray
from scipy.special import ndtri

from toolwear_ml.tracker.design import Columns, Design
from toolwear_ml.tracker.estimator import REACH, Estimator
from toolwear_ml.tracker.stored import Array

_STEPS = 80
_HORIZON_IN_LIVES = 3
_SLOWEST_SHARE_OF_RATE = 0.25
_NOTICE_SHARE_OF_LIFE = 0.1


def outlook(
    design: Design,
    clock: Estimator,
    columns: Columns,
    rows: NDArray[np.intp],
    score: Array,
    spread: Array,
    limit_um: float,
    risk: float,
) -> dict[str, NDArray]:
    """Each cut's estimate carried forward along the no-sensor curve, under the conditions and pace so far."""
    age, pace = columns.age[rows, None], columns.pace[rows, None]
    horizon = np.maximum(_HORIZON_IN_LIVES * design.clock.oldest / pace, 3)
    cuts = np.c_[np.zeros(len(rows)), horizon ** np.linspace(0, 1, _STEPS)]
    ages = age + cuts * pace
    terms = design.clock_terms(ages, columns.exposure[rows, None])
    curve = design.to_um(design.extended(terms @ clock.clock[: terms.shape[-1]], ages, power=1))
    # A plateau in the training cutters must not promise an endless life.
    slowest = _SLOWEST_SHARE_OF_RATE * design.typical_um * np.diff(ages)
    curve[:, 1:] = curve[:, :1] + np.maximum(np.diff(curve), slowest).cumsum(axis=1)
    path = design.to_score(curve)
    progress = design.progress(ages, path)
    growth = path - path[:, :1]
    margin = design.to_score(limit_um) - score[:, None] - growth
    straying = clock.process.growth(progress - progress[:, :1]) + (design.clock.pace_spread * growth) ** 2
    doubt = np.sqrt(spread[:, None] ** 2 + straying)

    def cuts_within(spreads: float) -> Array:
        return _crossing(cuts, margin - spreads * doubt)

    expected, safe = cuts_within(0), cuts_within(-ndtri(risk))
    notice = np.maximum(_NOTICE_SHARE_OF_LIFE * (age / pace).ravel(), 2)
    found = {
        "cuts_left": expected.astype(int),
        "cuts_left_low": cuts_within(REACH).astype(int),
        "cuts_left_high": cuts_within(-REACH).astype(int),
        "verdict": np.select([safe < 1, safe < 1 + notice], ["replace", "inspect"], "keep"),
    }
    return found | {"minutes_left": expected * pace.ravel() * design.clock.span} if design.clock.in_minutes else found


def _crossing(cuts: Array, margin: Array) -> Array:
    """Where each row's margin first falls below zero; the horizon if it never does."""
    rows, after = np.arange(len(cuts)), np.argmax(margin < 0, axis=1)
    before = np.maximum(after - 1, 0)
    share = margin[rows, before] / np.maximum(margin[rows, before] - margin[rows, after], 1e-12)
    crossing = cuts[rows, before] + share * (cuts[rows, after] - cuts[rows, before])
    return np.where((margin < 0).any(axis=1), crossing, cuts[:, -1])
