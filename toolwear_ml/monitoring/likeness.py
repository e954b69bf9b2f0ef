"""Compares each cut's signals with those of the most similar training cut."""

from typing import Self

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel, ConfigDict

from toolwear_ml.monitoring.inputs import least_sizes, size_names, statistic
from toolwear_ml.records import CutTable, Fault
from toolwear_ml.rig import is_slow

Array = NDArray[np.float64]

_TRAITS = ("size", "relative mean", "skew", "kurtosis")
_LEAST_TOLERANCE = np.array([np.log(3.5), 1.0, 1.5, 1.5])
_MOST_TOLERANCE = np.array([np.log(5), np.inf, np.inf, np.inf])
_USUAL_QUANTILE = 0.9
_USUAL_GAPS = 3
_MOST_EXAMPLES = 256
_CUTS_A_BATCH = 256


class Likeness(BaseModel):
    """`examples` is `(cuts, channels, traits)` and `tolerances` `(channels, traits)`; None is unknown."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    sizes: dict[str, str]
    examples: list[list[list[float | None]]]
    tolerances: list[list[float]]

    @classmethod
    def fit(cls, table: CutTable) -> Self:
        logged = table.summaries.columns[table.summaries.notna().any()]
        sizes = {
            channel: names[0]
            for channel in table.rig.channels
            if (names := [name for name in size_names(table.rig) if f"{channel}_{name}" in logged])
        }
        if not sizes:
            return cls(sizes={}, examples=[], tolerances=[])
        traits = _traits(table, sizes).round(3)
        cutters = table.summaries.index.codes[0]
        chosen = _spread_out(traits)
        examples = traits[chosen]
        return cls(
            sizes=sizes,
            examples=np.where(np.isnan(examples), np.array(None), examples).tolist(),
            tolerances=_tolerances(traits, examples, cutters[:, None] == cutters[chosen]).tolist(),
        )

    def compare(self, table: CutTable) -> tuple[Array, Array]:
        """Return each trait's gap from the most similar example, and that gap in tolerances. NaN is unknown."""
        traits, examples = _traits(table, self.sizes), np.array(self.examples, float)
        gaps = traits - examples[_nearest(traits / self.tolerances, examples / self.tolerances)]
        excess = np.nan_to_num(np.abs(gaps) / self.tolerances)
        excess[np.isnan(traits[..., 0]), 0] = np.nan
        return gaps, excess

    def faults(self, table: CutTable) -> list[Fault]:
        if not self.sizes:
            return []
        gaps, excess = self.compare(table)
        missing = np.isnan(excess[..., 0])
        rows, columns = np.nonzero(missing | (excess > 1).any(axis=2))
        channels, faults = list(self.sizes), []
        for (cutter, cut), row, column in zip(table.summaries.index[rows], rows, columns, strict=True):
            channel = channels[column]
            if missing[row, column]:
                message = f"{channel} is missing, and the model was trained with it. Check its sensor and cable."
            else:
                trait = int(np.argmax(excess[row, column] > 1))
                message = _message(channel, _TRAITS[trait], self.sizes[channel], gaps[row, column, trait])
            faults.append(Fault("unfamiliar", message, cutter, int(cut), channel))
        return faults


def _traits(table: CutTable, sizes: dict[str, str]) -> Array:
    """`(cuts, channels, traits)`, on scales where a difference means the same whatever the channel's unit."""
    channels = list(sizes)
    size = np.hstack([statistic(table, [channel], name) for channel, name in sizes.items()])
    size = np.maximum(np.abs(size), least_sizes(table, channels))
    mean, skew, kurtosis = (statistic(table, channels, name) for name in ("mean", "skew", "kurtosis"))
    if is_slow(table.rig.sample_rate_hz):  # A few coarse samples have no shape to speak of.
        skew = kurtosis = np.full_like(size, np.nan)
    traits = [np.log(size), np.arcsinh(mean / size), np.arcsinh(skew), np.log(np.maximum(kurtosis + 3, 1))]
    return np.stack(traits, axis=2)


def _spread_out(traits: Array) -> list[int]:
    """Each example is the cut least like those chosen so far, which keeps short phases such as run-in."""
    points = np.nan_to_num(traits / _LEAST_TOLERANCE).reshape(len(traits), -1).astype(np.float32)
    chosen: list[int] = []
    distance = np.full(len(points), np.inf)
    while len(chosen) < _MOST_EXAMPLES and distance.max() > 0:
        chosen.append(int(distance.argmax()))
        distance = np.minimum(distance, np.abs(points - points[chosen[-1]]).sum(axis=1))
    return chosen


def _tolerances(traits: Array, examples: Array, same_cutter: NDArray[np.bool_]) -> Array:
    """A multiple of how far the training cuts lie from the nearest example of another cutter."""
    others = ~same_cutter.all(axis=1)
    if not others.any():
        return np.broadcast_to(_LEAST_TOLERANCE, traits.shape[1:])
    traits, scale = traits[others], _LEAST_TOLERANCE
    gaps = np.abs(traits - examples[_nearest(traits / scale, examples / scale, same_cutter[others])])
    usual = np.quantile(np.nan_to_num(gaps), _USUAL_QUANTILE, axis=0)
    return np.clip(_USUAL_GAPS * usual, _LEAST_TOLERANCE, _MOST_TOLERANCE)


def _nearest(traits: Array, examples: Array, barred: NDArray[np.bool_] | None = None) -> NDArray[np.intp]:
    """No trait counts for more than its tolerance, so the sound channels choose the example."""
    points, targets = (each.reshape(len(each), -1).T.astype(np.float32) for each in (traits, examples))
    nearest = []
    for first in range(0, len(traits), _CUTS_A_BATCH):
        batch = slice(first, first + _CUTS_A_BATCH)
        distance = np.fmin(np.abs(points[:, batch, None] - targets[:, None]), 1).sum(axis=0)
        nearest.append((distance if barred is None else np.where(barred[batch], np.inf, distance)).argmin(1))
    return np.concatenate(nearest)


def _message(channel: str, trait: str, size: str, gap: float) -> str:
    if trait == "size":
        return (
            f"The {size} of {channel} is {np.exp(gap):.3g} times that of the most similar training cut. "
            "Check its gain and unit, and the order of the channels."
        )
    return (
        f"The {trait} of {channel} is far {'above' if gap > 0 else 'below'} that of the most similar "
        "training cut. Check its sensor, and the order of the channels."
    )
