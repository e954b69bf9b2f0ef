"""The geometry of a cutter's charts, in percent of their width and height."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from toolwear_ml.monitoring.episodes import Episode

_MOST_POINTS = 160
_SPARK_POINTS = 40
_LEAST_SPARK_RATIO = 2


@dataclass(frozen=True)
class Chart:
    """Points are `x,y` texts. `newest` holds x, then y at the interval's low end, estimate and high end."""

    band: str
    curve: str
    measured: list[str]
    newest: tuple[float, ...] | None
    limit: float | None
    faults: list[tuple[float, float]]
    cut_ticks: list[tuple[float, float]]
    value_ticks: list[tuple[float, float]]
    baselines: dict[str, str]
    first_replace: tuple[float, float] | None


def wear_chart(
    predictions: pd.DataFrame,
    measured_um: pd.Series,
    faults: Sequence[Episode],
    last_cut: int,
    limit_um: float | None,
    baselines: Sequence[str] = (),
) -> Chart | None:
    """`baselines` are further columns of `predictions` to draw."""
    rows = predictions.reindex(columns=["cut", "low_um", "wear_um", "high_um", "verdict", *baselines]).set_index("cut")
    replaced = rows.loc[rows["verdict"] == "replace", "wear_um"].dropna()
    lines = {name: rows[name] for name in baselines}
    return _chart(rows.iloc[:, :3], faults, last_cut, lines, measured_um, limit_um, replaced)


def cuts_left_chart(rows: pd.DataFrame, faults: Sequence[Episode], last_cut: int) -> Chart | None:
    left = rows.set_index("cut")[["cuts_left_low", "cuts_left", "cuts_left_high"]].astype(float)
    chart = _chart(left.apply(lambda column: column.fillna(left["cuts_left"])), faults, last_cut, {})
    return replace(chart, band="") if chart and left["cuts_left_low"].isna().all() else chart


def held_out_life_chart(predictions: pd.DataFrame) -> Chart | None:
    """Return a held-out tool's cuts left, beside the true count and the survival baseline."""
    rows = predictions.set_index("cut")
    left, replaced = rows[["cuts_left_low", "cuts_left", "cuts_left_high"]], rows["verdict"] == "replace"
    lines = {"survival_cuts_left": rows["survival_cuts_left"]}
    return _chart(left, (), rows.index.max(), lines, rows["true_cuts_left"], None, rows.loc[replaced, "cuts_left"])


def signals_chart(sizes: pd.DataFrame, faults: Sequence[Episode], last_cut: int) -> Chart | None:
    """`sizes` has a column for each channel, by cut. The curve is their median, and the band their middle half."""
    return _chart(sizes.quantile([0.25, 0.5, 0.75], axis=1).T, faults, last_cut, {})


def spark_values(values: pd.Series) -> list[float]:
    """Return the few values that a sparkline needs. The last is the newest."""
    return _thinned(values.dropna().to_numpy(float), _SPARK_POINTS).tolist()


def sparkline(values: Sequence[float]) -> str:
    """Return the points of a line of positive values on a log scale, on which a little noise stays little."""
    levels = np.log(np.resize(values, max(len(values), 2)))
    span = max(np.ptp(levels), np.log(_LEAST_SPARK_RATIO))
    ys = 50 - 100 * (levels - (levels.max() + levels.min()) / 2) / span
    return " ".join(f"{x:.0f},{y:.0f}" for x, y in zip(np.linspace(0, 100, len(ys)), ys, strict=True))


def _chart(
    estimates: pd.DataFrame,
    faults: Sequence[Episode],
    last_cut: int,
    lines: Mapping[str, pd.Series],
    dots: pd.Series | None = None,
    limit: float | None = None,
    replaced: pd.Series | None = None,
) -> Chart | None:
    """All are by cut. `estimates` has three columns: the band's low end, the curve, and the band's high end."""
    cut, low, middle, high = _drawn(estimates)
    measured_cut, measured = np.empty((2, 0)) if dots is None else _drawn(dots)
    if not len(cut) and not len(measured):
        return None
    cuts = np.r_[estimates.index, measured_cut, last_cut]
    first, last = max(cuts.min() - 1, 0), max(cuts.max(), cuts.min() + 4)
    # A very wide interval is cut off rather than allowed to flatten the curve.
    top = np.r_[limit or 1, middle, measured].max()
    top = 1.08 * np.clip(high.max(initial=0), top, 1.5 * top)

    def x(values: ArrayLike) -> np.ndarray:
        return np.interp(np.asarray(values, float), (first, last), (0, 100)).round(2)

    def y(values: ArrayLike) -> np.ndarray:
        return np.interp(np.asarray(values, float), (0, top), (100, 0)).round(2)

    def points(across: ArrayLike, up: ArrayLike) -> list[str]:
        return [f"{a:g},{b:g}" for a, b in zip(x(across).tolist(), y(up).tolist(), strict=True)]

    spans = [x([each.first - 0.5, each.last + 0.5]) for each in faults if each.first and each.last]
    marks = [] if replaced is None else list(zip(x(replaced.index).tolist(), y(replaced).tolist(), strict=True))
    return Chart(
        band=" ".join(points(np.r_[cut, cut[::-1]], np.r_[high, low[::-1]])),
        curve=" ".join(points(cut, middle)),
        measured=points(measured_cut, measured),
        newest=(float(x(cut[-1])), *y([low[-1], middle[-1], high[-1]]).tolist()) if len(cut) else None,
        limit=float(y(limit)) if limit else None,
        faults=[(float(start), float(end)) for start, end in spans],
        cut_ticks=[(tick, float(x(tick))) for tick in _ticks(first, last, 7 if last < 1000 else 4)],
        value_ticks=[(tick, float(y(tick))) for tick in _ticks(0, top, 5)],
        baselines={name: " ".join(points(*_drawn(line))) for name, line in lines.items()},
        first_replace=marks[0] if marks else None,
    )


def _drawn(values: pd.DataFrame | pd.Series) -> np.ndarray:
    """Return the cuts to draw, and then each column's values at them."""
    rows = values.sort_index().reset_index().to_numpy(float)
    return _thinned(rows[np.isfinite(rows).all(axis=1)], _MOST_POINTS).T


def _thinned(rows: np.ndarray, most: int) -> np.ndarray:
    return rows[np.linspace(0, len(rows) - 1, min(len(rows), most)).round().astype(int)]


def _ticks(low: float, high: float, most: int) -> list[float]:
    """Whole, round numbers from `low` to `high`."""
    least = max((high - low) / most, 1)
    steps = np.array([1, 2, 5, 10]) * 10 ** np.floor(np.log10(least))
    step = steps[steps >= least][0]
    return (np.arange(np.ceil(low / step), np.floor(high / step) + 1) * step).tolist()
