"""The windows of a cut that the networks read."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from toolwear_ml.errors import InputError
from toolwear_ml.records import CleanedCut
from toolwear_ml.rig import Rig
from toolwear_ml.settings import Settings

_REVOLUTIONS_IN_AN_IMAGE = 7
_SAMPLES_AT_UNKNOWN_SPEED = 2000


def spread_windows(values: NDArray[np.float32], length: int, most: int) -> NDArray[np.float32]:
    """`(channels, samples)` to at most `most` windows `(n, channels, length)` that do not overlap.

    They lie where the fewest channels are missing. A channel with any gap in a window is NaN throughout it.
    """
    channels, samples = values.shape
    slots = samples // length
    first = (samples - slots * length) // 2
    tiled = values[:, first : first + slots * length].reshape(channels, slots, length).swapaxes(0, 1)
    missing = np.asarray(np.isnan(tiled).any(axis=2))
    lost = missing.sum(axis=1)
    best = np.flatnonzero(lost == lost.min(initial=channels - 1))
    count = min(most, len(best))
    chosen = best[((np.arange(count) + 0.5) * len(best) / max(count, 1)).astype(int)]
    return np.where(missing[chosen, :, None], np.float32("nan"), tiled[chosen])


def segment_bounds(samples: int, size: int) -> NDArray[np.int64]:
    """Edges of the segments that piecewise aggregate approximation (PAA) averages, as pyts draws them."""
    if not 1 <= size <= samples:
        raise ValueError(f"cannot reduce {samples} samples to {size} segments")
    return np.linspace(0, samples, size + 1).astype(np.int64)


def paa(windows: NDArray[np.float32], size: int) -> NDArray[np.float32]:
    bounds = segment_bounds(windows.shape[-1], size)
    sums = np.add.reduceat(windows, bounds[:-1], axis=-1, dtype=np.float64)
    return (sums / np.diff(bounds)).astype(np.float32)


@dataclass(frozen=True)
class Windowing:
    """How the GAN's and the view CNNs' windows are taken from a cut."""

    length: int
    most: int

    @classmethod
    def of(cls, settings: Settings) -> Self:
        return cls(settings.window_samples, settings.windows_per_cut)

    def __call__(self, cut: CleanedCut) -> NDArray[np.float32]:
        return spread_windows(cut.values, self.length, self.most)


@dataclass(frozen=True)
class Imaging:
    """How a cut's images are taken, as the PAA vectors `(n, channels, size)` that determine them."""

    channels: tuple[str, ...]
    length: int
    size: int
    most: int

    @classmethod
    def of(cls, settings: Settings, channels: tuple[str, ...], rate_hz: float | None, rpm: float | None) -> Self:
        wanted = settings.image_channels or channels[:3]
        chosen = channels if wanted == ["all"] else tuple(wanted)
        if unknown := [name for name in chosen if name not in channels]:
            raise InputError(
                f"Setting `image_channels` names {', '.join(unknown)}, but the cuts have {', '.join(channels)}."
            )
        if 0 < settings.image_samples < settings.image_size:
            raise InputError("Setting `image_samples` is less than `image_size`. Raise it, or set it to 0.")
        natural = _SAMPLES_AT_UNKNOWN_SPEED
        if rate_hz and rpm and rpm > 0:
            natural = round(_REVOLUTIONS_IN_AN_IMAGE * 60 * rate_hz / rpm)
        length = max(settings.image_samples or natural, settings.image_size)
        return cls(chosen, length, settings.image_size, settings.images_per_cut)

    def __call__(self, cut: CleanedCut) -> NDArray[np.float32]:
        return paa(self.windows(cut), self.size)

    def windows(self, cut: CleanedCut) -> NDArray[np.float32]:
        values = cut.values[[cut.channels.index(name) for name in self.channels]]
        length = max(min(self.length, values.shape[1]), self.size)
        return spread_windows(values, length, self.most)


def spindle_speeds(labels: pd.DataFrame, rig: Rig) -> dict[tuple[str, int], float | None]:
    """Each cut's `spindle_rpm` condition, else the rig's."""
    logged = pd.to_numeric(labels.get("spindle_rpm", pd.Series(np.nan, labels.index)), errors="coerce")
    return {key: float(rpm) if 0 < rpm < np.inf else rig.spindle_rpm for key, rpm in logged.items()}
