"""Finds where the tool is in the workpiece, by a vote of the channels."""

import numpy as np
from numpy.typing import NDArray

from toolwear_ml.signals.gaps import runs_of

_BLOCKS = 256
_SHORTEST_BLOCK = 32
_FEWEST_BLOCKS = 16
_AIR_CONTRAST = 2.5
_RAMP_SHARE = 0.4
_SHORTEST_PAUSE = 256
_SHORTEST_AIR = 96
_MOST_PASSES = 8
_AGREEING_SHARE = 0.75
_NEIGHBOURS = np.arange(-2, 3)
_BRIEF_MOVE_SHARE, _APPROACH_SHARE = 0.1, 0.25


def in_cut_stretches(values: NDArray[np.float32]) -> NDArray[np.intp]:
    """`(stretches, 2)`: the start and stop of each pass in `(channels, samples)`; never none.

    Without clear evidence of air the whole recording is one stretch.
    """
    samples = values.shape[1]
    whole = np.array([[0, samples]])
    width = max(_SHORTEST_BLOCK, samples // _BLOCKS)
    count = samples // width
    if count < _FEWEST_BLOCKS:
        return whole
    blocks = values[:, : count * width].reshape(len(values), count, width)
    levels, swings = levels_and_swings(blocks)
    (air, is_cut), moves = _air(blocks, levels, swings), np.zeros(count, bool)
    if not is_cut:
        moves = _moves(air, swings)
        air, is_cut = _air(blocks, np.where(moves, np.nan, levels), swings)
        air &= is_cut
    # The block in which the tool enters or leaves is partly air.
    stretches = runs_of((np.convolve(air, np.ones(3), "same") == 0) & ~moves) * width
    stretches[stretches == count * width] = samples
    lengths = np.diff(stretches)[:, 0]
    stretches = stretches[lengths >= lengths.max(initial=0) / 10]
    return stretches if len(stretches) else whole


def levels_and_swings(blocks: NDArray[np.float32]) -> tuple[NDArray[np.float32], NDArray[np.float32]]:
    """Return the size of the mean and the standard deviation of each of `(channels, blocks, width)`."""
    means = blocks.mean(axis=2)
    centred = (channel - mean[:, None] for channel, mean in zip(blocks, means, strict=True))
    return np.abs(means), np.sqrt(np.array([np.einsum("ij,ij->i", each, each) for each in centred]) / blocks.shape[2])


def _air(
    blocks: NDArray[np.float32], levels: NDArray[np.float32], swings: NDArray[np.float32]
) -> tuple[NDArray[np.bool_], bool]:
    """Return the quiet blocks, and whether the others can be taken for the cut."""
    width, alone = blocks.shape[2], len(blocks) <= 2
    ballots = np.array([_air_seen_by(*channel, alone) for channel in zip(blocks, levels, swings, strict=True)])
    air = _vote(ballots, shortest_pause=max(3, _SHORTEST_PAUSE / width))
    for start, stop in runs_of(air):
        air[start:stop] = (stop - start) * width >= _SHORTEST_AIR
    loud = ~air & ~np.isnan(levels).all(axis=0)
    is_minority = 0 < loud.sum() < air.sum()
    return air, not is_minority or _is_short_cut(loud, air, ballots, np.nan_to_num(levels), np.nan_to_num(swings))


def _is_short_cut(
    loud: NDArray[np.bool_],
    air: NDArray[np.bool_],
    ballots: NDArray[np.bool_],
    levels: NDArray[np.float32],
    swings: NDArray[np.float32],
) -> bool:
    """Whether a loud minority of blocks is the cut. A rapid move or a spindle's start can be far louder than one.

    Those stir only some channels, or leave a motor's load as it was, or are brief and at the very ends.
    """
    agreeing = (ballots[:, air].mean(axis=1) > 0.5) & (ballots[:, loud].mean(axis=1) < 0.25)
    level, swing = (np.median(each[:, air], axis=1) for each in (levels, swings))
    loud_level, loud_swing = (np.median(each[:, loud], axis=1) for each in (levels, swings))
    is_load = (swing > level / 1000) & (level > 3 * swing)
    unmoved = is_load.any() and ((loud_level < level + swing) & (loud_swing < 1.5 * swing))[is_load].all()
    at_the_ends = not len(_inner_runs(loud)) and np.diff(runs_of(loud)).max() <= _BRIEF_MOVE_SHARE * len(air)
    return bool(agreeing.mean() >= _AGREEING_SHARE and not unmoved and not at_the_ends)


def _moves(quiet: NDArray[np.bool_], swings: NDArray[np.float32]) -> NDArray[np.bool_]:
    """Return the approach and the retreat: the blocks from each end of the recording to where a loud move dies away."""
    swings = np.nan_to_num(swings)
    stirred = (swings > _AIR_CONTRAST * np.median(swings[:, quiet], axis=1)[:, None]).mean(axis=0) >= 0.5
    moves, reach = np.zeros_like(quiet), _APPROACH_SHARE * len(quiet)
    for start, stop in runs_of(stirred | ~quiet):
        if not quiet[start:stop].all():
            moves[:stop] |= stop <= reach
            moves[start:] |= start >= len(quiet) - reach
    return moves


def _vote(ballots: NDArray[np.bool_], shortest_pause: float) -> NDArray[np.bool_]:
    """Air is what half of the channels that see any agree on, if they are a third of all channels.

    To drop most of a recording, or a pause within it, takes half of all channels: a burst of chatter
    also makes the rest look quiet, and a corner of the tool path unloads some axes.
    """
    votes = ballots.sum(axis=0)
    # One sensor that fails must not cost two others their samples.
    quorum = max(len(ballots) / 3, 2) if len(ballots) > 2 else 1
    air = (2 * votes >= ballots.any(axis=1).sum()) & (votes >= quorum)
    majority = 2 * votes >= len(ballots)
    if air.mean() > 0.5:
        air &= majority
    pauses = _inner_runs(air)
    if len(pauses) > _MOST_PASSES:
        # So many pauses are the spaces between teeth.
        shortest_pause = max(shortest_pause, 2 * float(np.median(np.diff(pauses))))
    for start, stop in pauses:
        if stop - start < shortest_pause:
            air[start:stop] = False
    longest_pass = np.diff(runs_of(~air)).max(initial=0)
    for start, stop in _inner_runs(~air):
        air[start:stop] = stop - start < longest_pass / 10
    for start, stop in _inner_runs(air):
        air[start:stop] = majority[start:stop].mean() >= 0.5
    return air


def _inner_runs(mask: NDArray[np.bool_]) -> NDArray[np.intp]:
    runs = runs_of(mask)
    return runs[(runs[:, 0] > 0) & (runs[:, 1] < len(mask))]


def _air_seen_by(
    blocks: NDArray[np.float32], levels: NDArray[np.float32], swings: NDArray[np.float32], decides_alone: bool
) -> NDArray[np.bool_]:
    """For each of one channel's `(blocks, width)`: whether it looks like air. Gaps do not."""
    air = np.zeros(len(blocks), bool)
    known = ~np.isnan(levels)
    if known.sum() < _FEWEST_BLOCKS:
        return air
    level, swing = running_median(levels[known]), running_median(swings[known])
    if _is_load(level, swing):
        air[known] = _low_part(level)
    elif (quiet := _low_part(swing)).any():
        misleading = _is_staircase(blocks[known][~quiet]) or (decides_alone and _is_burst(swing, quiet))
        air[known] = quiet & (not misleading)
    return air


def _is_burst(swing: NDArray[np.float32], quiet: NDArray[np.bool_]) -> bool:
    """Whether a loud minority of blocks is too brief or too faint to be all of the cutting."""
    faint = np.median(swing[~quiet]) < 8 * np.median(swing[quiet])
    return bool(quiet.mean() > 0.96 or (quiet.mean() > 0.5 and faint))


def _is_staircase(blocks: NDArray[np.float32]) -> bool:
    """A value that the controller updates slowly is still between steps, cutting or not."""
    return bool(np.mean(blocks[:, 1:] == blocks[:, :-1]) > 0.8)


def _is_load(level: NDArray[np.float32], swing: NDArray[np.float32]) -> bool:
    """Whether the mean level follows the cut, as a motor load does, rather than a sensor's jump or drift.

    A load is low at an end of the recording, and either comes back down or ripples more while it is up.
    """
    low = _low_part(level)
    if not (low[0] or low[-1]) or np.median(level[~low]) < 3 * np.median(swing[~low]):
        return False
    return bool((low[0] and low[-1]) or np.quantile(swing[~low], 0.9) > 2 * np.quantile(swing[low], 0.5))


def _low_part(envelope: NDArray[np.float32]) -> NDArray[np.bool_]:
    """Where an envelope is nearer its floor than its plateau; nowhere if the two are alike."""
    floor, top = float(envelope.min()), float(envelope.max())
    raised = np.sort(envelope[envelope >= min(top, np.sqrt(max(floor, top / 100) * top))])
    plateau = raised[len(raised) // 2]
    if plateau <= _AIR_CONTRAST * floor:
        return np.zeros(len(envelope), bool)
    return envelope < floor + _RAMP_SHARE * (plateau - floor)


def running_median(envelope: NDArray[np.float32]) -> NDArray[np.float32]:
    """Return the median of five, which drops knocks and keeps edges."""
    return np.sort(envelope.take(np.arange(len(envelope))[:, None] + _NEIGHBOURS, mode="clip"))[:, 2]
