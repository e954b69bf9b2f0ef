"""The image networks' pooling and response normalisation, on maps with their channels last."""

import math
from typing import Any

import numpy as np
import torch
from numba import prange
from torch import Tensor

from toolwear_ml.fused.compiling import compiled
from toolwear_ml.fused.loops import Bits, Floats, bits, narrow, ordered, wide
from toolwear_ml.fused.shared import dividing, share_of

_REACH, _PIXELS_AT_ONCE = 4, 32


class RectifiedPool(torch.autograd.Function):
    """A ReLU, and 3 × 3 max pooling of stride two with so much padding before."""

    @staticmethod
    def forward(context: Any, maps: Tensor, before: int) -> Tensor:
        count, channels, side, _ = maps.shape
        pooled = maps.new_empty(count, math.ceil(side / 2), math.ceil(side / 2), channels)
        context.side, context.before, context.winners = side, before, np.empty_like(ordered(bits(pooled)))
        _shared_pool(ordered(bits(maps.movedim(1, -1))), before, ordered(bits(pooled)), context.winners)
        return pooled.movedim(-1, 1)

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor, None]:
        passed = gradient.new_empty(len(gradient), context.side, context.side, gradient.shape[1])
        _shared_unpool(bits(gradient.movedim(1, -1)), context.before, context.winners, bits(passed))
        return passed.movedim(-1, 1), None


class Normalise(torch.autograd.Function):
    """Pixels `(..., channels)` over the 3/4 power of one plus `weight` times the squares of nine channels."""

    @staticmethod
    def forward(context: Any, pixels: Tensor, weight: float) -> Tensor:
        rows, normalised = bits(pixels.flatten(0, -2)), pixels.new_empty(pixels.shape)
        context.known = rows, np.float32(weight), np.empty_like(rows), np.empty_like(rows)
        _shared_normalise(*context.known, bits(normalised.flatten(0, -2)))
        return normalised

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor, None]:
        passed = gradient.new_empty(gradient.shape)
        _shared_denormalise(*context.known, bits(gradient.flatten(0, -2)), bits(passed.flatten(0, -2)))
        del context.known
        return passed, None


@compiled
def _pool(maps: Bits, before: int, pooled: Bits, winners: Bits) -> None:
    """The maps are `ordered`. A winner is a tap, or -1 if none is positive."""
    count, side, _, channels = maps.shape
    for item, row, column in np.ndindex(count, pooled.shape[1], pooled.shape[2]):
        best, winner = pooled[item, row, column], winners[item, row, column]
        for channel in range(channels):
            best[channel], winner[channel] = 0, -1
        for tap in range(9):
            down, across = 2 * row + tap // 3 - before, 2 * column + tap % 3 - before
            if 0 <= down < side and 0 <= across < side:
                values = maps[item, down, across]
                for channel in range(channels):
                    value, held = values[channel], best[channel]
                    best[channel] = max(value, held)
                    winner[channel] = max(winner[channel], winners.dtype.type((tap + 1) * (value > held) - 1))


@compiled
def _unpool(gradient: Bits, before: int, winners: Bits, passed: Bits) -> None:
    count, side, _, channels = passed.shape
    sums, lines = np.empty(side * channels, np.float32), passed.reshape(count, side, -1)
    for item, down in np.ndindex(count, side):
        for index in range(len(sums)):
            sums[index] = 0
        for row in range(max((down + before - 1) // 2, 0), min((down + before) // 2 + 1, gradient.shape[1])):
            for column in range(gradient.shape[2]):
                given, winner = gradient[item, row, column], winners[item, row, column]
                for across in range(max(2 * column - before, 0), min(2 * column - before + 3, side)):
                    tap = winners.dtype.type(3 * (down + before - 2 * row) + across + before - 2 * column)
                    reached = sums[across * channels :]
                    for channel in range(channels):
                        reached[channel] += wide(given[channel] * given.dtype.type(winner[channel] == tap))
        for index in range(len(sums)):
            lines[item, down, index] = narrow(sums[index], lines)


@compiled
def _neighbourhood(padded: Floats, pixel: int, channel: int) -> Any:
    total = padded[pixel, channel]
    for offset in range(1, 2 * _REACH + 1):
        total += padded[pixel, channel + offset]
    return total


@compiled
def _normalise(pixels: Bits, weight: Any, factors: Bits, slopes: Bits, normalised: Bits) -> None:
    """`factors` are what the pixels are multiplied by, and `slopes` the normalised pixels over their bases."""
    count, channels = pixels.shape
    squares = np.zeros((_PIXELS_AT_ONCE, channels + 2 * _REACH), np.float32)
    for first in range(0, count, _PIXELS_AT_ONCE):
        some = min(_PIXELS_AT_ONCE, count - first)
        for pixel in range(some):
            for channel in range(channels):
                value = wide(pixels[first + pixel, channel])
                squares[pixel, channel + _REACH] = value * value
        for pixel in range(some):
            for channel in range(channels):
                inverse = np.float32(1) / np.sqrt(np.float32(1) + weight * _neighbourhood(squares, pixel, channel))
                factor = inverse * np.sqrt(inverse)
                made = factor * wide(pixels[first + pixel, channel])
                factors[first + pixel, channel] = narrow(factor, factors)
                slopes[first + pixel, channel] = narrow(made * inverse * inverse, slopes)
                normalised[first + pixel, channel] = narrow(made, normalised)


@compiled
def _denormalise(pixels: Bits, weight: Any, factors: Bits, slopes: Bits, gradient: Bits, passed: Bits) -> None:
    count, channels = pixels.shape
    pulls = np.zeros((_PIXELS_AT_ONCE, channels + 2 * _REACH), np.float32)
    for first in range(0, count, _PIXELS_AT_ONCE):
        some = min(_PIXELS_AT_ONCE, count - first)
        for pixel in range(some):
            for channel in range(channels):
                pull = wide(gradient[first + pixel, channel]) * wide(slopes[first + pixel, channel])
                pulls[pixel, channel + _REACH] = np.float32(1.5) * weight * pull
        for pixel in range(some):
            for channel in range(channels):
                direct = wide(gradient[first + pixel, channel]) * wide(factors[first + pixel, channel])
                through_neighbours = wide(pixels[first + pixel, channel]) * _neighbourhood(pulls, pixel, channel)
                passed[first + pixel, channel] = narrow(direct - through_neighbours, passed)


@dividing(_pool)
def _shared_pool(parts: int, maps: Any, before: int, pooled: Any, winners: Any) -> None:
    for part in prange(parts):
        _pool(share_of(maps, part, parts), before, share_of(pooled, part, parts), share_of(winners, part, parts))


@dividing(_unpool)
def _shared_unpool(parts: int, gradient: Any, before: int, winners: Any, passed: Any) -> None:
    for part in prange(parts):
        _unpool(share_of(gradient, part, parts), before, share_of(winners, part, parts), share_of(passed, part, parts))


@dividing(_normalise)
def _shared_normalise(parts: int, pixels: Any, weight: Any, factors: Any, slopes: Any, normalised: Any) -> None:
    for part in prange(parts):
        own_factors, own_slopes = share_of(factors, part, parts), share_of(slopes, part, parts)
        _normalise(share_of(pixels, part, parts), weight, own_factors, own_slopes, share_of(normalised, part, parts))


@dividing(_denormalise)
def _shared_denormalise(
    parts: int, pixels: Any, weight: Any, factors: Any, slopes: Any, given: Any, passed: Any
) -> None:
    for part in prange(parts):
        own, own_factors = share_of(pixels, part, parts), share_of(factors, part, parts)
        own_slopes, own_given = share_of(slopes, part, parts), share_of(given, part, parts)
        _denormalise(own, weight, own_factors, own_slopes, own_given, share_of(passed, part, parts))
