"""Finds the single readings in a tool's wear that cannot be right, such as 1050 typed for 105."""

from collections.abc import Callable

import numpy as np
import pandas as pd

_JUMP_RATIO = 4
_FALL_RATIO = 2
_FALL_SHARE_OF_LIMIT = 0.5
_NEIGHBOURS = 5
_WELL_WORN = 0.6


def suspect_readings(
    wear_um: pd.Series, limit_um: float, cut_at: Callable[[int], int] = int, estimates_um: pd.Series | None = None
) -> dict[int, str]:
    """Return the cause and the remedy for each suspect cut of one tool.

    `wear_um` is by age in cuts. Messages name a cut as its folder does, which `cut_at` gives for an age.
    `estimates_um` are a model's for the same cuts, made without any measurement.
    """
    causes = _jumps(wear_um, limit_um)
    if estimates_um is not None:
        causes |= _far_too_low(wear_um, estimates_um, limit_um)
    causes |= _contradictions(wear_um.drop(list(causes)), limit_um, cut_at)
    return {
        cut: f"The wear of {wear_um[cut]:.5g} µm at cut {cut_at(cut)} {cause}. Measure again, and correct that row."
        for cut, cause in sorted(causes.items())
    }


def _jumps(wear_um: pd.Series, limit_um: float) -> dict[int, str]:
    """Readings far past what the one before allows, unless the next one bears them out."""
    jumps, values, last = {}, wear_um.tolist(), (0, limit_um)
    for cut, value, following in zip(wear_um.index, values, [*values[1:], 0], strict=False):
        # Wear seldom grows faster than age does before the limit.
        expected = np.clip(last[1] * cut / max(last[0], 1), limit_um / 2, max(limit_um, last[1]))
        if value > _JUMP_RATIO * expected and value > _FALL_RATIO * following:
            jumps[cut] = f"is {value / limit_um:.1f} times the limit, and no other reading bears it out"
        else:
            last = cut, value
    return jumps


def _far_too_low(wear_um: pd.Series, estimates_um: pd.Series, limit_um: float) -> dict[int, str]:
    """Readings such as 21 for 210 on a well-worn tool, unless a second one bears them out. Zero never does."""
    low = (estimates_um > _WELL_WORN * limit_um) & (wear_um * _JUMP_RATIO < estimates_um)
    repeated = low.shift(fill_value=False) | low.shift(-1, fill_value=False)
    return {
        int(cut): f"is far below the {estimates_um[cut]:.0f} µm that the tool's age and signals suggest"
        for cut in wear_um.index[low & (~repeated | (wear_um == 0))]
    }


def _contradictions(wear_um: pd.Series, limit_um: float, cut_at: Callable[[int], int]) -> dict[int, str]:
    """Of two readings between which wear falls steeply, the one that more neighbours contradict. In a tie, both."""
    values, cuts = wear_um.to_numpy(), wear_um.index
    pairs = [
        (int(first), int(first) + apart)
        for apart in range(1, _NEIGHBOURS + 1)
        for first in np.flatnonzero(
            values[:-apart] > np.maximum(_FALL_RATIO * values[apart:], values[apart:] + _FALL_SHARE_OF_LIMIT * limit_um)
        )
    ]
    counts = np.bincount(np.ravel(pairs).astype(int), minlength=len(values))
    return {
        int(cuts[own]): f"contradicts the {values[other]:.5g} µm at cut {cut_at(cuts[other])}, since wear only grows "
        "(a tool that was changed needs a row in changes.csv)"
        for pair in pairs[::-1]
        for own, other in (pair, pair[::-1])
        if counts[own] >= counts[other]
    }
