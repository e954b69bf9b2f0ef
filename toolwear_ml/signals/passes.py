"""Tells one cut from the next by the air between them, in a recording of any length.

A recording is reduced to `Blocks`. A `Contrast` is learnt from some of them, and then judges each block alone.
"""

from dataclasses import dataclass
from itertools import chain, pairwise
from typing import Self

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import ArrayLike, NDArray

from toolwear_ml.rig import is_slow
from toolwear_ml.signals.engagement import levels_and_swings, running_median
from toolwear_ml.signals.gaps import runs_of
from toolwear_ml.signals.screening import misread_samples

# `(2 × channels, blocks)`: each channel's level, then each one's swing. NaN where missing, infinite where corrupt.
Blocks = NDArray[np.float32]
Mask = NDArray[np.bool_]

KNOCK_BLOCKS = 3
_SHORTEST_BLOCK, _BLOCK_SECONDS, _BLOCK_AT_UNKNOWN_RATE = 32, 0.05, 64
_CONTRAST, _AIR_BELOW, _CUT_ABOVE = 1.8, 0.7, 0.9
_AIR_SECONDS, _SLOW_AIR_SECONDS, _AIR_SHARE = 1, 3, 0.08
_BRINK, _CEILING_SHARE, _CEILING_SPREADS = 0.5, 0.3, 5
_MARGIN_SECONDS, _MARGIN_SHARE = 10, 0.4
_SHORTEST_SHARE, _ALIKE_RATIO = 0.2, 1.25
_QUORUM, _MANY_PASSES, _LONG_SECONDS, _MOST_GUESSES = 0.4, 4, 60, 8
_SLOW_CHANGEOVER_SECONDS, _DIP_SHARE, _WORN_RATIO = 5, 0.25, 1.05
_SETTLING_SAMPLES, _CALM_SAMPLES = 3, 64


@dataclass(frozen=True)
class Pace:
    """The samples in a block, which spans a whole revolution so that teeth do not show, and the blocks in a second."""

    width: int
    blocks_a_second: float

    @classmethod
    def of(cls, sample_rate_hz: float | None, spindle_rpm: float | None = None) -> Self:
        if not sample_rate_hz:
            return cls(_BLOCK_AT_UNKNOWN_RATE, 1 / _BLOCK_SECONDS)
        seconds = 60 / spindle_rpm if spindle_rpm else _BLOCK_SECONDS
        width = 1 if is_slow(sample_rate_hz) else max(_SHORTEST_BLOCK, round(seconds * sample_rate_hz))
        return cls(width, sample_rate_hz / width)

    @property
    def shortest_pass(self) -> int:
        return 4 if self.width > 1 else max(3, round(self.blocks_a_second))

    def shortest_air(self, cut: int) -> int:
        """Return the blocks of air that end a cut of so many blocks."""
        brief = _AIR_SECONDS * self.blocks_a_second
        if self.width > 1:
            return max(2, round(min(brief, _AIR_SHARE * cut)))
        return max(2, round(np.clip(_AIR_SHARE * cut, brief, _SLOW_AIR_SECONDS * self.blocks_a_second)))

    def margin(self, cut: float = np.inf) -> int:
        """Return the blocks of air that a cut takes along on each side. Cleaning finds its entry and exit in them."""
        return round(min(_MARGIN_SHARE * cut, _MARGIN_SECONDS * self.blocks_a_second)) if self.width > 1 else 0

    def blocks(self, values: NDArray[np.float32]) -> Blocks:
        """Return the whole blocks of `(channels, samples)`."""
        count = values.shape[1] // self.width
        tiled = values[:, : count * self.width].reshape(len(values), count, self.width)
        with np.errstate(all="ignore"):
            blocks = np.vstack(levels_and_swings(tiled))
        blocks[:, misread_samples(tiled).any(axis=(0, 2))] = np.inf
        return blocks


@dataclass(frozen=True)
class Contrast:
    """The `rows` of `Blocks` that rise in a cut, at most one for a channel, and the values above which they say so.

    `ceilings` are the most that they show in air.
    """

    rows: tuple[int, ...]
    thresholds: tuple[float, ...]
    ceilings: tuple[float, ...]
    usual_pass: int = 0

    @classmethod
    def learn(cls, blocks: Blocks, pace: Pace, several: bool = False) -> Self | None:
        """Return what tells cutting from air in these blocks, or None if they do not hold both.

        With `several`, it is also None where no channel suggests more than one pass, which is far quicker to tell.
        """
        blocks = blocks[:, np.isfinite(blocks).any(axis=0)]
        if blocks.shape[1] <= pace.shortest_pass or not (guesses := _guesses(blocks)):
            return None
        pooled, near_top = np.mean(guesses, axis=0) >= 0.5
        if several and all(len(loud_runs(guess, pace)) < 2 for guess in chain((pooled, near_top), *guesses)):
            return None
        # Channels that rise for other reasons can outvote the rest, so the guess that most channels bear out is taken.
        fitted = (cls._fitted(blocks, guess, pace) for guess in (pooled, *(own for own, _ in guesses[:_MOST_GUESSES])))
        low = max(filter(None, fitted), key=lambda each: len(each.rows), default=None)
        high = cls._fitted(blocks, near_top, pace)
        if not low or not high:
            return low or high
        # Beside a spindle that stands still, idling looks like cutting. The higher guess then finds an air of its own.
        ours = dict(zip(low.rows, low.thresholds, strict=True))
        ratios = [each / ours[row] for row, each in zip(high.rows, high.thresholds, strict=True) if row in ours]
        finds_more = len(high.passes(blocks, pace)) > len(low.passes(blocks, pace))
        is_idle = finds_more and len(ratios) == len(ours) and min(ratios) > _CONTRAST
        return high if is_idle or (len(high.rows) > len(low.rows) and not finds_more) else low

    @classmethod
    def _fitted(cls, blocks: Blocks, guess: Mask, pace: Pace) -> Self | None:
        """Return each channel's level, or else its swing, where it tells those cuts from the air beside them."""
        runs = loud_runs(guess, pace)
        lengths = np.diff(runs)[:, 0]
        passes = runs[lengths >= max(pace.shortest_pass, _SHORTEST_SHARE * lengths.max(initial=0))]
        cutting, beside = np.zeros((2, len(guess)), bool)
        for start, stop in passes:
            reach = max((stop - start) // 2, pace.shortest_pass)
            cutting[start:stop] = beside[max(start - reach, 0) : stop + reach] = True
        found, channels = {}, len(blocks) // 2
        for level, swing in zip(range(channels), range(channels, 2 * channels), strict=True):
            for row in (level, swing) if _is_load(blocks[level, cutting], blocks[swing, cutting]) else (swing,):
                if threshold := _threshold(air := blocks[row, beside & ~guess], blocks[row, cutting]):
                    found[row] = threshold, min(threshold, _ceiling(air))
                    break
        if not found:
            return None
        thresholds, ceilings = zip(*found.values(), strict=True)
        return cls(tuple(found), thresholds, ceilings, int(np.median(np.diff(passes))))

    def is_borne_out(self, blocks: Blocks, passes: NDArray[np.intp], pace: Pace) -> bool:
        """Return whether it rests on enough of the channels that vary, or else on many like passes over a long time."""
        levels = np.where(np.isfinite(blocks), blocks, np.nan)[: len(blocks) // 2]
        varying = np.count_nonzero(np.fmax.reduce(levels, axis=1) > np.fmin.reduce(levels, axis=1))
        if len(self.rows) >= (max(_QUORUM * varying, 2) if varying > 2 else 1):
            return True
        lengths = np.diff(passes)[:, 0]
        alike = np.count_nonzero(np.abs(lengths - self.usual_pass) <= 0.1 * self.usual_pass + 1)
        return bool(
            alike >= max(_MANY_PASSES, 0.7 * len(lengths)) and blocks.shape[1] >= _LONG_SECONDS * pace.blocks_a_second
        )

    def cutting(self, blocks: Blocks, before: bool = False) -> Mask:
        """Return where half of the channels say so. A block that is unknown or on the brink is as the one `before`."""
        brink = np.array(self.thresholds) - _BRINK * np.subtract(self.thresholds, self.ceilings)
        votes = np.r_[before, self._above(blocks, self.thresholds)]
        is_plain = ~self.unknown(blocks) & (votes[1:] | ~self._above(blocks, brink))
        return votes[np.maximum.accumulate(np.where(is_plain, np.arange(1, len(votes)), 0))]

    def stirred(self, blocks: Blocks) -> Mask:
        """Return where half of the channels are above air, if only a little."""
        return self._above(blocks, self.ceilings) & ~self.unknown(blocks)

    def unknown(self, blocks: Blocks) -> Mask:
        return np.asarray(np.isnan(blocks[list(self.rows)]).all(axis=0))

    def _above(self, blocks: Blocks, values: ArrayLike) -> Mask:
        own = blocks[list(self.rows)]
        return np.asarray(2 * (own > np.asarray(values)[:, None]).sum(axis=0) >= (~np.isnan(own)).sum(axis=0))

    def passes(self, blocks: Blocks, pace: Pace) -> NDArray[np.intp]:
        """`(passes, 2)`: the blocks at which each cut starts and stops."""
        runs = loud_runs(self.cutting(blocks), pace)
        return runs[np.diff(runs)[:, 0] >= self.shortest_pass(pace)]

    def shortest_pass(self, pace: Pace) -> float:
        """Return the blocks below which something loud is a rapid move or a spindle's start."""
        return max(pace.shortest_pass, _SHORTEST_SHARE * self.usual_pass)


def loud_runs(cutting: Mask, pace: Pace) -> NDArray[np.intp]:
    """`(runs, 2)`: the runs of cutting, without knocks, and joined across pauses too brief to be air."""
    runs: list[list[int]] = []
    found = runs_of(cutting)
    for start, stop in found[np.diff(found)[:, 0] >= min(pace.width, KNOCK_BLOCKS)].tolist():
        if runs and start - runs[-1][1] < pace.shortest_air(runs[-1][1] - runs[-1][0]):
            runs[-1][1] = stop
        else:
            runs.append([start, stop])
    return np.array(runs, np.intp).reshape(-1, 2)


def repeats(passes: NDArray[np.intp]) -> bool:
    """Return whether two passes in a row are about as long as each other."""
    return any(max(pair) <= _ALIKE_RATIO * min(pair) + 1 for pair in pairwise(np.diff(passes)[:, 0]))


def passes_in(values: NDArray[np.float32], pace: Pace, several: bool = False) -> NDArray[np.intp]:
    """`(passes, 2)`: the samples at which the tool enters and leaves, where enough of the channels show air.

    With `several`, a lone pass may be left out.
    """
    blocks = pace.blocks(values)
    contrast = Contrast.learn(blocks, pace, several)
    if not contrast or not contrast.is_borne_out(blocks, passes := contrast.passes(blocks, pace), pace):
        return np.empty((0, 2), np.intp)
    lengths = np.diff(passes)[:, 0]
    return passes[lengths >= _SHORTEST_SHARE * lengths.max(initial=0)] * pace.width


def cuts_among(passes: NDArray[np.intp], values: NDArray[np.float32], pace: Pace) -> int:
    """Return how many cuts the `passes_in` a recording seem to be. A dip or an interrupted cut is one."""
    if len(passes) < 2:
        return 1
    pauses, lengths = passes[1:, 0] - passes[:-1, 1], np.diff(passes)[:, 0]
    has_air_at_an_end = passes[0, 0] > 0 or passes[-1, 1] + pace.width <= values.shape[1]
    if len(passes) == 2 and not has_air_at_an_end and pauses[0] < _DIP_SHARE * lengths.min():
        return 1
    # The blocks at both ends of a pause are partly cutting.
    has_changeover = pauses.max() / pace.width + 2 >= _AIR_SECONDS * pace.blocks_a_second
    if pace.width == 1:
        has_changeover = pauses.max() >= _SLOW_CHANGEOVER_SECONDS * pace.blocks_a_second or len(passes) >= _MANY_PASSES
    if has_changeover:
        return len(passes)
    # A logger that stops between cuts leaves little air, but then the tool wears from one pass to the next.
    inner = (values[:, start + pace.width : stop - pace.width].astype(float) for start, stop in passes)
    sizes = np.sqrt([np.nan_to_num(each**2).mean(axis=1) for each in inner])
    first, last = (np.median(each, axis=0) for each in np.array_split(sizes, 2))
    has_worn = 3 * np.count_nonzero(last > _WORN_RATIO * first) >= len(values)
    return len(passes) if has_worn and len(passes) > 2 else 1


def seam(air: NDArray[np.float32], least_jump: float) -> int | None:
    """Return the sample of `(channels, samples)` at which a logger that had paused went on, if one stands out.

    That is a jump after which all is calm, as it is not after the tool's entry. The channels' jumps multiply.
    """
    if air.shape[1] < 2 * _CALM_SAMPLES:
        return None
    air = np.where(misread_samples(air).any(axis=0), np.nan, air)
    with np.errstate(all="ignore"):
        steps = np.nan_to_num(np.abs(np.diff(air)))
        calm = sliding_window_view(steps[:, _SETTLING_SAMPLES:], _CALM_SAMPLES, axis=1).max(axis=2)
        ratios = np.where(calm > 0, steps[:, : calm.shape[1]] / calm, 1)
    jumps = np.log(ratios.clip(1, 1000)).sum(axis=0)
    return int(jumps.argmax()) + 1 if jumps.max() > np.log(least_jump) else None


def _guesses(blocks: Blocks) -> list[tuple[Mask, Mask]]:
    """Return for each channel that rises where it is off its floor, and where near its top. A load goes by level."""
    guesses, channels = [], len(blocks) // 2
    for levels, swings in zip(blocks[:channels], blocks[channels:], strict=True):
        if not len(known := np.flatnonzero(~np.isnan(levels))):
            continue
        for values in (levels, swings):
            smooth = np.interp(np.arange(len(values)), known, running_median(values[known]))
            floor, top = smooth.min(), smooth.max()
            raised = smooth >= min(top, np.sqrt(max(floor, top / 100) * top))
            plateau, peak = np.quantile(smooth[raised], [0.5, 0.9])
            if plateau > _CONTRAST * floor and (values is swings or _is_load(levels[raised], swings[raised])):
                guesses.append((smooth > _between(floor, plateau), smooth > floor + 0.6 * (peak - floor)))
                break
    return guesses


def _is_load(levels: NDArray[np.float32], swings: NDArray[np.float32]) -> bool:
    """Whether a channel's mean stands well clear of its ripple, as a motor load's or an envelope's does."""
    return bool(2 * np.count_nonzero(levels > 3 * swings) > np.count_nonzero(~np.isnan(levels)))


def _threshold(air: NDArray[np.float32], cut: NDArray[np.float32]) -> float | None:
    """Return a value that parts two sets, if they lie well apart."""
    air, cut = air[~np.isnan(air)], cut[~np.isnan(cut)]
    if not len(air) or not len(cut):
        return None
    low, high = float(np.median(air)), float(np.median(cut))
    threshold = _between(low, high)
    are_apart = (air <= threshold).mean() >= _AIR_BELOW and (cut > threshold).mean() >= _CUT_ABOVE
    return threshold if high > _CONTRAST * low and are_apart else None


def _ceiling(air: NDArray[np.float32]) -> float:
    usual = np.nanmedian(air)
    return float(usual + max(_CEILING_SHARE * usual, _CEILING_SPREADS * np.nanmedian(np.abs(air - usual))))


def _between(air: float, cut: float) -> float:
    """Return a threshold that is nearer to air, so that a new, sharp tool is heard too."""
    return float(air + min(max(1.5 * air, 0.25 * (cut - air)), 0.4 * (cut - air)))
