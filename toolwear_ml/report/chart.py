"""The geometry of a cutter's wear chart, in percent of its width and height."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from toolwear_ml.monitoring.episodes import Episode

_MOST_POINTS = 160


@dataclass(frozen=True)
class Chart:
    """Points are `x,y` texts. `newest` holds x, then y at the interval's low end, estimate and high end."""

    band: str
    curve: str
    measured: list[str]
    newest: tuple[float, ...] | None
    limit: float
    faults: list[tuple[float, float]]
    cut_ticks: list[tuple[float, float]]
    wear_ticks: list[tuple[float, float]]
    baselines: dict[str, str]
    first_replace: tuple[float, float] | None


def wear_chart(
    predictions: pd.DataFrame,
    measured_um: pd.Series,
    faults: Sequence[Episode],
    last_cut: int,
    limit_um: float,
    baselines: Sequence[str] = (),
) -> Chart | None:
    """`baselines` are further columns of `predictions` to draw."""
    rows = predictions.reindex(columns=["cut", "low_um", "wear_um", "high_um"]).to_numpy(float)
    rows = rows[np.isfinite(rows).all(axis=1)]
    cut, low, wear, high = _thinned(rows[rows[:, 0].argsort()]).T
    measured_cut, measured = _thinned(np.column_stack([measured_um.index, measured_um]).astype(float)).T
    if not len(cut) and not len(measured):
        return None
    cuts = np.r_[cut, measured_cut, last_cut]
    first, last = max(cuts.min() - 1, 0), max(cuts.max(), cuts.min() + 4)
    # A very wide interval is cut off rather than allowed to flatten the curve.
    top = np.r_[limit_um, wear, measured].max()
    top = 1.08 * np.clip(high.max(initial=0), top, 1.5 * top)

    def x(values: ArrayLike) -> np.ndarray:
        return np.interp(np.asarray(values, float), (first, last), (0, 100)).round(2)

    def y(values: ArrayLike) -> np.ndarray:
        return np.interp(np.asarray(values, float), (0, top), (100, 0)).round(2)

    def points(across: ArrayLike, up: ArrayLike) -> list[str]:
        return [f"{a:g},{b:g}" for a, b in zip(x(across).tolist(), y(up).tolist(), strict=True)]

    spans = [x([each.first - 0.5, each.last + 0.5]) for each in faults if each.first and each.last]
    others = {name: predictions[["cut", name]].dropna().sort_values("cut").to_numpy(float) for name in baselines}
    replaced = predictions.reindex(columns=["cut", "wear_um", "verdict"]).loc[lambda each: each["verdict"] == "replace"]
    return Chart(
        band=" ".join(points(np.r_[cut, cut[::-1]], np.r_[high, low[::-1]])),
        curve=" ".join(points(cut, wear)),
        measured=points(measured_cut, measured),
        newest=(float(x(cut[-1])), *y([low[-1], wear[-1], high[-1]]).tolist()) if len(cut) else None,
        limit=float(y(limit_um)),
        faults=[(float(start), float(end)) for start, end in spans],
        cut_ticks=[(tick, float(x(tick))) for tick in _ticks(first, last, 7 if last < 1000 else 4)],
        wear_ticks=[(tick, float(y(tick))) for tick in _ticks(0, top, 5)],
        baselines={name: " ".join(points(*_thinned(line).T)) for name, line in others.items()},
        first_replace=next(zip(x(replaced["cut"]).tolist(), y(replaced["wear_um"]).tolist(), strict=True), None),
    )


def _thinned(rows: np.ndarray) -> np.ndarray:
    return rows[np.linspace(0, len(rows) - 1, min(len(rows), _MOST_POINTS)).round().astype(int)]


def _ticks(low: float, high: float, most: int) -> list[float]:
    """Whole, round numbers from `low` to `high`."""
    least = max((high - low) / most, 1)
    steps = np.array([1, 2, 5, 10]) * 10 ** np.floor(np.log10(least))
    step = steps[steps >= least][0]
    return (np.arange(np.ceil(low / step), np.floor(high / step) + 1) * step).tolist()
