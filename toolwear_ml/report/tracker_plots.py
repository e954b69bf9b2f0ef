"""The tracker's pictures, for notebooks and for Dagster."""

import io
import re
from xml.sax.saxutils import escape

import pandas as pd
from matplotlib import rc_context
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from toolwear_ml.errors import InputError
from toolwear_ml.evaluation.wear_result import TrackerEvaluation
from toolwear_ml.lettering import lettering
from toolwear_ml.records import CutTable
from toolwear_ml.report.pictures import png
from toolwear_ml.rig import Rig

_BLUE, _ORANGE, _GREY, _RED = "#1f6fb2", "#d9822b", "#7a7a7a", "#b3261e"
_MOST_PANELS = 40
_MARGIN_INCHES, _WIDE_LETTERS_A_TITLE = 0.7, 14


class InlineFigure(Figure):
    """Jupyter shows a plain Figure only once pyplot has chosen a backend.

    `stand_ins` has the cutter behind each title that stands in for a name which no installed font can draw.
    """

    stand_ins: dict[str, str]

    def _repr_svg_(self) -> str | None:
        """Return it with those names as text, which the browser draws in its own fonts."""
        if not self.stand_ins:
            return None
        with rc_context({"svg.fonttype": "none"}):
            self.savefig(buffer := io.StringIO(), format="svg")
        names = {f">{escape(title)}<": f">{escape(_shortened(name))}<" for title, name in self.stand_ins.items()}
        return re.sub("|".join(map(re.escape, names)), lambda found: names[found[0]], buffer.getvalue())

    def _repr_png_(self) -> bytes:
        return png(self)


def plot_wear(predictions: pd.DataFrame, table: CutTable) -> InlineFigure:
    """A panel for each cutter in `predictions`, with the measured wear and the wear limit that `table` holds."""
    cutters = list(predictions["cutter"].unique())
    if not 1 <= len(cutters) <= _MOST_PANELS:
        raise InputError(f"These rows are of {len(cutters)} cutters. Plot the rows of 1 to {_MOST_PANELS} at a time.")
    if absent := sorted(set(cutters) - set(table.labels.index.unique("cutter"))):
        raise InputError(f"The table has no cutter {absent[0]}. Give a table that holds the cutters predicted.")
    measured = table.labels["wear_um"].reindex(pd.MultiIndex.from_frame(predictions[["cutter", "cut"]]))
    return _panels(predictions.assign(measured_um=measured.to_numpy()).sort_values("cut"), table.rig, cutters)


def wear_curves(evaluation: TrackerEvaluation, cutters: list[str]) -> InlineFigure:
    """Where the evaluation scores no wear, the curves are of cuts left."""
    rows = evaluation.predictions
    return _panels(rows if evaluation.scores_wear else rows.assign(wear_um=float("nan")), evaluation.rig, cutters)


def _panels(predictions: pd.DataFrame, rig: Rig, cutters: list[str]) -> InlineFigure:
    """`predictions` are the tracker's rows with `measured_um`. The baselines are drawn where it has them."""
    across = 4 if len(cutters) > 9 else min(len(cutters), 3)
    down = -(-len(cutters) // across)
    figure = InlineFigure(figsize=(10, 0.7 + (2.0 if across == 4 else 2.7) * down), layout="constrained")
    figure.stand_ins, cuts = {}, predictions.groupby("cutter")
    has_wear = predictions["wear_um"].notna().any()
    width = 72 * (figure.get_figwidth() / across - _MARGIN_INCHES)
    for number, cutter in enumerate(cutters):
        axes = figure.add_subplot(down, across, number + 1)
        if has_wear:
            _cutter(axes, cuts.get_group(cutter), rig.limit_um)
        else:
            _life(axes, cuts.get_group(cutter))
        axes.xaxis.set_major_locator(MaxNLocator(5, integer=True, min_n_ticks=1))
        axes.tick_params(labelsize=8)
        axes.spines[["top", "right"]].set_visible(False)
        title = lettering(cutter, f"cutter no. {number + 1}", 10, width, lines=2)
        if title.is_stand_in:
            title = lettering(cutter, f"cutter no. {number + 1}", 10, width)
            figure.stand_ins[title.text] = cutter
        axes.set_title(title.text, **title.style)
        axes.set(ylabel=("wear, µm" if has_wear else "cuts left") if number % across == 0 else "")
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


def _life(axes: Axes, cuts: pd.DataFrame) -> None:
    cut = cuts["cut"]
    if "true_cuts_left" in cuts:
        axes.plot(cut, cuts["true_cuts_left"], "k.", markersize=2, label="true", zorder=3)
    axes.plot(cut, cuts["cuts_left"], color=_BLUE, label="tracker")
    axes.fill_between(cut, cuts["cuts_left_low"], cuts["cuts_left_high"], color=_BLUE, alpha=0.2, label="90% interval")


def _shortened(name: str) -> str:
    name, half = "".join(filter(str.isprintable, " ".join(name.split()))), _WIDE_LETTERS_A_TITLE // 2
    return name if len(name) <= _WIDE_LETTERS_A_TITLE else f"{name[:half]}…{name[1 - half :]}"
