"""What the view CNN reads, under each name in `recipes.VIEWS` or from a plug-in."""

from collections.abc import Callable
from functools import cache

from torch import Tensor

from toolwear_ml.plugins import Plugin
from toolwear_ml.settings import Settings
from toolwear_ml.views.spectra import cwt, fft, scales_below_nyquist
from toolwear_ml.views.statistics import window_statistics

View = Callable[[Tensor, Settings], Tensor]
"""Standardised windows `(n, channels, samples)` to `(n, features, positions)`, with 16 positions or more."""

_FEWEST_POSITIONS = 16
_scales = cache(scales_below_nyquist)


def _time(windows: Tensor, settings: Settings) -> Tensor:
    return window_statistics(windows).flatten(1, 2)


def _fft(windows: Tensor, settings: Settings) -> Tensor:
    return fft(windows).log1p()


def _cwt(windows: Tensor, settings: Settings) -> Tensor:
    return cwt(windows, _scales(settings.cwt_scales, windows.shape[-1])).abs_().flatten(1, 2)


VIEW_BY_NAME: dict[str, View] = {
    "time": _time,
    "fft": _fft,
    "cwt": _cwt,
}


def plugged_view(plugin: Plugin) -> View:
    transform = plugin.load()

    def view(windows: Tensor, settings: Settings) -> Tensor:
        with plugin.blamed():
            made = transform(windows)
            if made.ndim != 3 or len(made) != len(windows) or made.shape[2] < _FEWEST_POSITIONS:
                raise ValueError(f"it gave {tuple(made.shape)}, not (n, features, {_FEWEST_POSITIONS} or more)")
            if not made.isfinite().all():
                raise ValueError("it gave values that are not finite")
            return made.to(windows)

    return view
