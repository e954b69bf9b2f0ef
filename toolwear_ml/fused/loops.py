"""Compiled loops that do in one pass over memory what takes torch several.

They take float32 or bfloat16. NumPy lacks the second, so such arrays hold its bits as `uint16`.
Signals are `(n, positions, channels)`.
"""

from typing import Any

import numpy as np
import torch
from numba import types
from numba.extending import overload
from numpy.typing import NDArray
from torch import Tensor

from toolwear_ml.fused.compiling import compiled

Bits = NDArray[Any]
Floats = NDArray[np.float32]

_ZERO, _ONE = np.float32(0), np.float32(1)


def bits(tensor: Tensor) -> Bits:
    held = tensor.detach().contiguous()
    return (held.view(torch.uint16) if held.dtype == torch.bfloat16 else held).numpy()


def ordered(values: Bits) -> Bits:
    """Read as signed integers, positive floats keep their order."""
    return values.view(f"i{values.itemsize}")


def wide(value: Any) -> Any:
    """Return an element of `Bits` as a float32. It is for compiled loops alone, as is `narrow`."""


def narrow(value: Any, like: Bits) -> Any:
    """Return a float32 as an element of that array: rounded to the nearest, and a tie to the even."""


@overload(wide)
def _wide(value):  # type: ignore[no-untyped-def]
    if isinstance(value, types.Float):
        return lambda value: np.float32(value)
    return lambda value: np.uint32(np.uint32(value) << np.uint32(16)).view(np.float32)


@overload(narrow)
def _narrow(value, like):  # type: ignore[no-untyped-def]
    def rounded(value, like):  # type: ignore[no-untyped-def]
        whole, half = np.float32(value).view(np.uint32), np.uint32(0x7FFF)
        return np.uint16(np.uint32(whole + half + ((whole >> np.uint32(16)) & np.uint32(1))) >> np.uint32(16))

    return (lambda value, like: np.float32(value)) if like.dtype == types.float32 else rounded


@compiled
def _leaky(value: Any, slope: Any) -> Any:
    return value if value > _ZERO else value * slope


@compiled
def unfold(signals: Bits, stride: int, direction: int, slope: Any, patches: Bits) -> None:
    """Fill each place of `patches` with its neighbours in the leaky ReLU of `signals`, taken in that direction."""
    count, length, channels = signals.shape
    taps, size = patches.shape[2] // channels, length * channels
    flat, line = signals.reshape(count, size), np.zeros(size + 2 * channels, signals.dtype)
    inner = line[channels:]
    for item in range(count):
        if slope == _ONE:
            for index in range(size):
                inner[index] = flat[item, index]
        else:
            for index in range(size):
                inner[index] = narrow(_leaky(wide(flat[item, index]), slope), inner)
        # Forwards, a place's neighbours are one stretch of the line.
        width = channels * (taps if direction > 0 else 1)
        for place in range(patches.shape[1]):
            for tap in range(1 if direction > 0 else taps):
                read = line[(place * stride + (tap - taps // 2) * direction + 1) * channels :]
                written = patches[item, place, tap * channels :]
                for index in range(width):
                    written[index] = read[index]


@compiled
def fold(patches: Bits, stride: int, direction: int, bias: Floats, signs: Bits, slope: Any, sums: Bits) -> None:
    """The transpose of `unfold`, plus any `bias`. A sum is multiplied by `slope` unless `signs` is positive there."""
    count, length, channels = sums.shape
    taps, size = patches.shape[2] // channels, length * channels
    line, start = np.empty(size + 2 * channels, np.float32), np.zeros(size + 2 * channels, np.float32)
    if len(bias):
        for first in range(0, len(start), len(bias)):
            for index in range(len(bias)):
                start[first + index] = bias[index]
    before, after, inner = signs.reshape(count, size), sums.reshape(count, size), line[channels:]
    for item in range(count):
        for index in range(len(line)):
            line[index] = start[index]
        width = channels * (taps if direction > 0 else 1)
        for place in range(patches.shape[1]):
            for tap in range(1 if direction > 0 else taps):
                reached = line[(place * stride + (tap - taps // 2) * direction + 1) * channels :]
                read = patches[item, place, tap * channels :]
                for index in range(width):
                    reached[index] += wide(read[index])
        if slope == _ONE:
            for index in range(size):
                after[item, index] = narrow(inner[index], after)
        else:
            for index in range(size):
                after[item, index] = narrow(
                    inner[index] * (_ONE if wide(before[item, index]) > _ZERO else slope), after
                )


@compiled
def column_sums(signals: Bits, sums: Bits) -> None:
    rows, exact = signals.reshape(-1, len(sums)), np.zeros(len(sums), np.float32)
    for row in range(len(rows)):
        for column in range(len(sums)):
            exact[column] += wide(rows[row, column])
    for column in range(len(sums)):
        sums[column] = narrow(exact[column], sums)


@compiled
def pool(signals: Bits, pooled: Bits) -> None:
    """The ReLU of each pair's greater. Both arrays are `ordered`."""
    (count, pairs, channels), whole = pooled.shape, signals.dtype.type
    for item in range(count):
        for pair in range(pairs):
            for channel in range(channels):
                greater = max(signals[item, 2 * pair, channel], signals[item, 2 * pair + 1, channel])
                pooled[item, pair, channel] = max(greater, whole(0))


@compiled
def unpool(pooled: Bits, signals: Bits, gradient: Bits) -> None:
    """Fill `gradient` with that of the `ordered` signals, given that of what `pool` made."""
    (count, pairs, channels), whole = pooled.shape, signals.dtype.type
    for item in range(count):
        for pair in range(pairs):
            for side in range(2):
                own, other = signals[item, 2 * pair + side], signals[item, 2 * pair + 1 - side]
                passed, filled, tie = pooled[item, pair], gradient[item, 2 * pair + side], whole(1 - side)
                for channel in range(channels):
                    # The first of the two wins a tie.
                    to_beat = max(whole(max(other[channel], whole(0)) - tie), whole(0))
                    filled[channel] = passed[channel] * passed.dtype.type(own[channel] > to_beat)
        for odd in range(2 * pairs, signals.shape[1]):
            for channel in range(channels):
                gradient[item, odd, channel] = 0


@compiled
def normalise(signals: Bits, slope: Any, gain: Floats, shift: Floats, least: Any, made: Bits) -> Floats:
    """Batch-normalise the leaky ReLU of `signals`. Return each column's mean and inverse deviation."""
    rows, normalised = signals.reshape(-1, len(gain)), made.reshape(-1, len(gain))
    count, columns = rows.shape
    sums, squares = np.zeros(columns), np.zeros(columns)
    for row in range(count):
        for column in range(columns):
            value = np.float64(_leaky(wide(rows[row, column]), slope))
            sums[column] += value
            squares[column] += value * value
    moments, scale, offset = np.empty((2, columns), np.float32), np.empty_like(gain), np.empty_like(gain)
    for column in range(columns):
        mean = sums[column] / count
        moments[0, column], moments[1, column] = mean, 1 / np.sqrt(squares[column] / count - mean * mean + least)
        scale[column] = gain[column] * moments[1, column]
        offset[column] = shift[column] - mean * scale[column]
    for row in range(count):
        for column in range(columns):
            value = _leaky(wide(rows[row, column]), slope)
            normalised[row, column] = narrow(value * scale[column] + offset[column], normalised)
    return moments


@compiled
def denormalise(of_made: Bits, signals: Bits, slope: Any, gain: Floats, moments: Floats, passed: Bits) -> Floats:
    """Fill `passed` with the gradient of what `normalise` was given. Return the gain's and the shift's."""
    rows, given = signals.reshape(-1, len(gain)), of_made.reshape(-1, len(gain))
    gradient = passed.reshape(-1, len(gain))
    count, columns = rows.shape
    own, share = np.zeros((2, columns), np.float32), np.float32(1 / count)
    of_gain, of_shift, mean, inverse = own[0], own[1], moments[0], moments[1]
    for row in range(count):
        for column in range(columns):
            standard = (_leaky(wide(rows[row, column]), slope) - mean[column]) * inverse[column]
            of_gain[column] += wide(given[row, column]) * standard
            of_shift[column] += wide(given[row, column])
    for row in range(count):
        for column in range(columns):
            value = wide(rows[row, column])
            standard = (_leaky(value, slope) - mean[column]) * inverse[column]
            left = wide(given[row, column]) - (of_shift[column] + standard * of_gain[column]) * share
            gradient[row, column] = narrow(
                left * gain[column] * inverse[column] * (_ONE if value > _ZERO else slope), gradient
            )
    return own


@compiled
def adam(gradient: Bits, mean: Floats, square: Floats, weights: Floats, copy: Bits, numbers: Floats) -> None:
    """One step of Adam on `weights`, which also rounds them into `copy`."""
    first_share, second_share, rate, correction, least = numbers[0], numbers[1], numbers[2], numbers[3], numbers[4]
    for index in range(len(weights)):
        slope = wide(gradient[index])
        first = mean[index] + first_share * (slope - mean[index])
        second = square[index] + second_share * (slope * slope - square[index])
        weight = weights[index] - rate * first / (np.sqrt(second) * correction + least)
        mean[index], square[index], weights[index], copy[index] = first, second, weight, narrow(weight, copy)
