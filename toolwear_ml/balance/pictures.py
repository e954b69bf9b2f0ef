"""Real beside synthetic signals and spectra: the GAN paper's Figure 8."""

import io

import numpy as np
import torch
from matplotlib.figure import Figure
from numpy.typing import NDArray

from toolwear_ml import spill
from toolwear_ml.balance.frechet import power_spectrum
from toolwear_ml.lettering import lettering
from toolwear_ml.rig import Rig
from toolwear_ml.samples import Samples

_REAL, _SYNTHETIC = "#1f5fa8", "#d9731a"
_MOST_CHANNELS, _MOST_AVERAGED = 8, 256
_STAGE_INCHES, _ROW_INCHES, _MARGIN_INCHES = 6.0, 0.7, 1.3


def comparison_png(real: Samples, synthetic: Samples, rig: Rig) -> bytes:
    picture = io.BytesIO()
    _comparison(real, synthetic, rig).savefig(picture, format="png", dpi="figure")
    return picture.getvalue()


def _comparison(real: Samples, synthetic: Samples, rig: Rig) -> Figure:
    """A row a channel. For each synthesised stage: a real and a synthetic window, and mean spectra."""
    stages = np.unique(synthetic.stages)
    if not len(stages):
        figure = Figure(figsize=(_STAGE_INCHES, _ROW_INCHES), dpi=110)
        figure.text(0.5, 0.5, "No stage needed synthetic windows.", ha="center", va="center")
        return figure
    channels = rig.channels[:_MOST_CHANNELS]
    width, height = _MARGIN_INCHES + _STAGE_INCHES * len(stages), _ROW_INCHES * (len(channels) + 1.2)
    figure = Figure(figsize=(width, height), dpi=90)
    # One set of axes holds every panel: a grid of them takes seconds to lay out.
    axes = figure.add_axes((0, 0, 1, 1), xlim=(-_MARGIN_INCHES / _STAGE_INCHES * 3, 3 * len(stages)))
    axes.set_ylim(len(channels) + 0.5, -0.7)
    axes.set_axis_off()

    def write(x: float, y: float, text: str, colour: str = "black") -> None:
        axes.text(x, y, text, color=colour, ha="center", va="center", size=8, parse_math=False)

    def draw(columns: tuple[int, int], row: int, curves: list[NDArray]) -> None:
        both = np.ma.masked_invalid(curves)
        heights = ((both - both.min()) / (both.max() - both.min())).filled(0.5)
        for column, curve, known, colour in zip(columns, heights, curves, (_REAL, _SYNTHETIC), strict=True):
            across = column + np.linspace(0.04, 0.96, len(curve))
            axes.plot(across, np.where(np.isnan(known), np.nan, row + 0.92 - 0.84 * curve), colour, lw=0.7)

    for row, name in enumerate(channels):
        label = lettering(name, f"channel {row + 1}", 8, 72 * _MARGIN_INCHES - 10, lines=2)
        axes.text(-0.03, row + 0.5, label.text, ha="right", va="center", **label.style)
    nyquist = f"{rig.sample_rate_hz / 2:g} Hz" if rig.sample_rate_hz else "Nyquist"
    for place, stage in enumerate(stages):
        left = 3 * place
        sets = [spill.thinned(samples.values, samples.stages == stage) for samples in (real, synthetic)]
        examples, spectra = list(map(_typical, sets)), list(map(_mean_log_spectrum, sets))
        write(left + 0.5, -0.3, f"{rig.stage_names[stage]}: real", _REAL)
        write(left + 1.5, -0.3, f"{rig.stage_names[stage]}: synthetic", _SYNTHETIC)
        write(left + 2.5, -0.3, "mean log spectrum")
        write(left + 1, len(channels) + 0.2, f"{real.values.shape[2]} samples each, on one scale")
        write(left + 2.5, len(channels) + 0.2, f"0 to {nyquist}")
        for row in range(len(channels)):
            draw((left, left + 1), row, [example[row] for example in examples])
            draw((left + 2, left + 2), row, [spectrum[row] for spectrum in spectra])
    return figure


def _typical(windows: NDArray[np.float32]) -> NDArray[np.float32]:
    """The window whose channels' swings are nearest to the middle of their ranks."""
    swings = windows.std(axis=2)
    offness = np.abs(swings.argsort(axis=0).argsort(axis=0) / len(windows) - 0.5) + np.isnan(swings)
    return windows[offness.sum(axis=1).argmin()]


def _mean_log_spectrum(windows: NDArray[np.float32]) -> NDArray[np.float32]:
    some = torch.tensor(windows[:: -(-len(windows) // _MOST_AVERAGED)])
    power = power_spectrum(some - some.mean(dim=2, keepdim=True)).nanmean(dim=0)
    return (power + torch.finfo().tiny).log().numpy()
