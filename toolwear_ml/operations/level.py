"""How one operation's statistics relate to the common level."""

from typing import Self

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel, ConfigDict

Array = NDArray[np.float64]

_TRIMMED = 0.2
_FEWEST_FOR_OFFSET = 4
# How much better, in log likelihood, each candidate must fit: no change, a gain, an offset, and both.
_PRICES = np.array([0, 1, 3, 6])


class Level(BaseModel):
    """Each statistic is `gain` times its value at the common level, plus `offset`.

    Below `knee` it is in proportion instead, so that a size stays positive and silence stays silence.
    """

    model_config = ConfigDict(frozen=True, extra="forbid")

    gain: list[float]
    offset: list[float]
    knee: list[float]

    @classmethod
    def of_gains(cls, gain: Array) -> Self:
        return cls(gain=gain.tolist(), offset=[0] * len(gain), knee=[0] * len(gain))

    @classmethod
    @np.errstate(all="ignore")
    def fit(cls, own: Array, common: Array, independent: int, unsigned: NDArray[np.bool_]) -> Self:
        """Fit pairs of equally worn cuts, `(pairs, statistics)`, which are worth so many independent ones.

        Both sides are as noisy, so a slope is the ratio of their spreads, where a regression's would be too flat.
        `unsigned` marks the statistics that are never negative.
        """
        own, common = np.where(np.isnan(own + common), np.nan, [own, common])
        ones = np.ones(own.shape[1])
        ratio, slope = np.exp(_typical(np.log(np.abs(own / common)))), _spread(own) / _spread(common)
        gains = np.array([ones, ratio, ones, slope])
        offsets = np.array([0 * ones, 0 * ones, _typical(own - common), _typical(own - slope * common)])
        # Misses are measured midway between the two scales, or the smallest gain would always win.
        misses = np.array(
            [_typical(np.abs(own - g * common - b)) / g**0.5 for g, b in zip(gains, offsets, strict=True)]
        )
        costs = independent * np.log(misses + 1e-9 * _typical(np.abs(own))) + _PRICES[:, None]
        lowest = np.fmin.reduce(np.where(own > 0, own, np.nan))
        costs[np.isnan(costs) | ~(gains > 0) | (unsigned & (offsets >= lowest))] = np.inf
        if independent < _FEWEST_FOR_OFFSET:
            costs[2:] = np.inf
        gain, offset = (np.choose(costs.argmin(axis=0), each) for each in (gains, offsets))
        knee = np.where(unsigned & (offset != 0), (lowest + offset.clip(0)) / 2, 0)
        return cls(gain=gain.tolist(), offset=offset.tolist(), knee=np.nan_to_num(knee).tolist())

    def to_common(self, values: Array) -> Array:
        knee = np.array(self.knee)
        share = np.divide(values, knee, out=np.ones_like(values), where=(knee > 0) & (values < knee))
        return (values - share * self.offset) / self.gain


def _typical(values: Array) -> Array:
    """Return the trimmed mean of each column's finite values."""
    ordered = np.sort(np.where(np.isfinite(values), values, np.nan), axis=0)
    count, rank = np.isfinite(values).sum(axis=0), np.arange(len(values))[:, None]
    cut = np.floor(_TRIMMED * count)
    return np.where((rank >= cut) & (rank < count - cut), ordered, 0).sum(axis=0) / (count - 2 * cut)


def _spread(values: Array) -> Array:
    return _typical(np.abs(values - _typical(values)))
