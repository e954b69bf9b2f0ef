"""Error and interval coverage in service, beside what the held-out evaluation promised.

`outcomes` has a row for each measurement, oldest first: `tool`, `measured_um` and `known_at`; the `wear_um`, `low_um`
and `high_um` that had been said before it; the `model_version` that said so, with its `held_out_mae_um` and
`held_out_coverage`; and `simulated`.
"""

from dataclasses import dataclass
from datetime import date
from typing import Self

import pandas as pd
from scipy.special import betainc, gammaincc

_FEWEST_MEASUREMENTS, _NEWEST_TOOLS = 10, 20
_CHANCE = 0.01
_ERROR_MARGIN, _COVERAGE_MARGIN, _NOMINAL_COVERAGE = 1.25, 0.05, 0.9
# The gamma distribution with the spread of a normal error's size: mean² / variance.
_SHAPE_A_TOOL = 1.75


@dataclass(frozen=True)
class Accuracy:
    """Where several versions spoke, the held-out figures are their mean over the same measurements."""

    measurements: int
    tools: int
    mae_um: float
    held_out_mae_um: float
    bias_um: float
    coverage: float
    held_out_coverage: float

    @classmethod
    def of(cls, outcomes: pd.DataFrame) -> Self:
        errors = outcomes["wear_um"] - outcomes["measured_um"]
        return cls(
            measurements=len(outcomes),
            tools=outcomes["tool"].nunique(),
            mae_um=float(errors.abs().mean()),
            held_out_mae_um=float(outcomes["held_out_mae_um"].mean()),
            bias_um=float(errors.mean()),
            coverage=float(outcomes["measured_um"].between(outcomes["low_um"], outcomes["high_um"]).mean()),
            held_out_coverage=float(outcomes["held_out_coverage"].mean()),
        )

    def __str__(self) -> str:
        return (
            f"off by {self.mae_um:.1f} µm, against {self.held_out_mae_um:.1f} held out, and the interval held "
            f"{self.coverage:.0%}, against {self.held_out_coverage:.0%}, on {self.measurements} "
            f"measurement{'s' * (self.measurements > 1)} of {self.tools} tool{'s' * (self.tools > 1)}"
        )


def by_version(outcomes: pd.DataFrame) -> dict[int, Accuracy]:
    """Return each model version's accuracy, the newest first."""
    return {int(version): Accuracy.of(rows) for version, rows in reversed([*outcomes.groupby("model_version")])}


def by_week(outcomes: pd.DataFrame) -> dict[tuple[date, int], Accuracy]:
    """Return the accuracy by each week's Monday, in UTC, and by model version. The newest comes first."""
    mondays = (outcomes["known_at"] - pd.to_timedelta(outcomes["known_at"].dt.weekday, unit="D")).dt.date
    groups = reversed([*outcomes.groupby([mondays, "model_version"])])
    return {(monday, int(version)): Accuracy.of(rows) for (monday, version), rows in groups}


def judge(outcomes: pd.DataFrame) -> tuple[bool, str]:
    """Return whether the promise holds on the tools that were measured last, and why.

    Each version is judged on its own measurements, and all together, since a version may reign for only a few.
    """
    if outcomes.empty:
        return True, "No cut has been measured after its verdict yet."
    recent = outcomes[outcomes["tool"].isin(outcomes["tool"].drop_duplicates(keep="last").tail(_NEWEST_TOOLS))]
    label = "SIMULATED: " if recent["simulated"].any() else ""
    groups = {f"Version {version} was": rows for version, rows in reversed([*recent.groupby("model_version")])}
    if len(groups) > 1:
        groups["Together, the versions in service were"] = recent
    for subject, rows in groups.items():
        if worse := _clearly_worse(rows):
            return False, f"{label}{subject} {Accuracy.of(rows)}. Clearly worse than promised: {' and '.join(worse)}."
    finding = "too few to judge by" if len(recent) < _FEWEST_MEASUREMENTS else "not clearly worse than promised"
    return True, f"{label}{[*groups][-1]} {Accuracy.of(recent)}. That is {finding}."


def _clearly_worse(outcomes: pd.DataFrame) -> list[str]:
    """A tool's errors rise and fall together, so its measurements count as one draw between them."""
    if len(outcomes) < _FEWEST_MEASUREMENTS:
        return []
    live, counts = Accuracy.of(outcomes), outcomes["tool"].value_counts()
    draws = counts.sum() ** 2 / (counts**2).sum()
    shape, misses = _SHAPE_A_TOOL * draws, (1 - live.coverage) * draws
    allowed_um = _ERROR_MARGIN * max(live.held_out_mae_um, 1e-9)
    allowed_misses = min(1 - min(live.held_out_coverage, _NOMINAL_COVERAGE) + _COVERAGE_MARGIN, 1)
    chances = {
        "the error": gammaincc(shape, shape * live.mae_um / allowed_um),
        "the coverage": betainc(misses, draws - misses + 1, allowed_misses) if misses else 1,
    }
    return [name for name, chance in chances.items() if chance < _CHANCE]
