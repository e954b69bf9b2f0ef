"""The tracker's pictures, for the report and for notebooks."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from toolwear_ml.errors import InputError
from toolwear_ml.evaluation.wear_result import TrackerEvaluation
from toolwear_ml.records import CutTable
from toolwear_ml.report.pictures import png
from toolwear_ml.rig import Rig

_BLUE, _ORANGE, _GREY, _RED = "#1f6fb2", "#d9822b", "#7a7a7a", "#b3261e"
_MOST_PANELS = 40


class InlineFigure(Figure):
    """Jupyter shows a plain Figure only once pyplot has chosen a backend."""

    def _repr_png_(self) -> bytes:
        return png(self)


def plot_wear(predictions: pd.DataFrame, table: CutTable) -> Figure:
    """A panel for each cutter in `predictions`, with the measured wear and the wear limit that `table` holds."""
    cutters = list(predictions["cutter"].unique())
    if not 1 <= len(cutters) <= _MOST_PANELS:
        raise InputError(f"These rows are of {len(cutters)} cutters. Plot the rows of 1 to {_MOST_PANELS} at a time.")
    if absent := sorted(set(cutters) - set(table.labels.index.unique("cutter"))):
        raise InputError(f"The table has no cutter {absent[0]}. Give a table that holds the cutters predicted.")
    measured = table.labels["wear_um"].reindex(pd.MultiIndex.from_frame(predictions[["cutter", "cut"]]))
    return _panels(predictions.assign(measured_um=measured.to_numpy()).sort_values("cut"), table.rig, cutters)


def wear_curves(evaluation: TrackerEvaluation, cutters: list[str]) -> Figure:
    return _panels(evaluation.predictions, evaluation.rig, cutters)


def _panels(predictions: pd.DataFrame, rig: Rig, cutters: list[str]) -> Figure:
    """`predictions` are the tracker's rows with `measured_um`. The baselines are drawn where it has them."""
    across = 4 if len(cutters) > 9 else min(len(cutters), 3)
    down = -(-len(cutters) // across)
    figure = InlineFigure(figsize=(10, 0.7 + (2.0 if across == 4 else 2.7) * down), layout="constrained")
    cuts = predictions.groupby("cutter")
    for number, cutter in enumerate(cutters):
        axes = figure.add_subplot(down, across, number + 1)
        _cutter(axes, cuts.get_group(cutter), rig.wear_limit_um)
        axes.set_title(cutter, fontsize=10, parse_math=False)
        axes.set(ylabel="wear, µm" if number % across == 0 else "")
        axes.set(xlabel="cut" if number >= len(cutters) - across else "")
    figure.legend(
        *axes.get_legend_handles_labels(),
        title="SIMULATED cutters" if rig.simulated else None,
        loc="outside upper center",
        ncols=7,
        frameon=False,
        fontsize=9,
    )
    return figure


def driver_bars(drivers: dict[str, float]) -> Figure:
    figure = Figure(figsize=(7, 0.8 + 0.26 * len(drivers)), layout="constrained")
    axes = figure.add_subplot()
    axes.barh(np.arange(len(drivers)), list(drivers.values()), color=_BLUE)
    axes.set_yticks(np.arange(len(drivers)), list(drivers), parse_math=False)
    axes.invert_yaxis()
    axes.set_xlabel("mean change of the estimate when the channel is hidden, µm")
    axes.spines[["top", "right"]].set_visible(False)
    return figure


def _cutter(axes: Axes, cuts: pd.DataFrame, limit_um: float) -> None:
    cut, lone = cuts["cut"], "_" if len(cuts) == 1 else ""
    axes.plot(cut, cuts["measured_um"], "k.", markersize=2 if len(cuts) > 60 else 5, label="measured", zorder=3)
    axes.plot(cut, cuts["wear_um"], color=_BLUE, marker=lone, label="tracker")
    edge = 8 if lone else 0
    axes.fill_between(cut, cuts["low_um"], cuts["high_um"], color=_BLUE, alpha=0.2, lw=edge, label="90% interval")
    if "no_sensor_um" in cuts:
        axes.plot(cut, cuts["no_sensor_um"], "--", color=_GREY, linewidth=1, marker=lone, label="no sensor")
    if "forest_um" in cuts:
        axes.plot(cut, cuts["forest_um"], color=_ORANGE, linewidth=0.7, marker=lone, label="random forest")
    axes.axhline(limit_um, color=_RED, linewidth=0.8, linestyle=":", label="limit")
    replaced = cuts[cuts["verdict"] == "replace"].head(1)
    axes.plot(replaced["cut"], replaced["wear_um"], "v", color=_RED, label="first “replace”", zorder=4)
    axes.xaxis.set_major_locator(MaxNLocator(5, integer=True, min_n_ticks=1))
    axes.tick_params(labelsize=8)
    axes.spines[["top", "right"]].set_visible(False)
