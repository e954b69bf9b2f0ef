import math
from functools import lru_cache
from itertools import product

import numpy as np
import pywt
import torch
from numpy.typing import ArrayLike, NDArray
from torch import Tensor

_WAVELET = "morl"
_HIGHEST_CYCLES_A_SAMPLE = 0.45
_FEWEST_CYCLES_A_WINDOW = 3
_LONGEST_FILTER_BANK = 2**26
_TILES_OF_SCALES, _FEWEST_TILE_SCALES, _TILE_PLACES, _TILE_VALUES = 4, 4, 64, 2**17
_NEGLIGIBLE = 1e-7
"""As a share of a wavelet's peak: below float32's rounding."""
_TABLE_POINTS_A_SCALE, _PRECISIONS = 3000, (18, 24)


def fft(windows: Tensor) -> Tensor:
    """Magnitude spectrum `(n, channels, samples // 2 + 1)`."""
    return torch.fft.rfft(windows).abs()


def scales_below_nyquist(count: int, samples: int) -> NDArray[np.float64]:
    """Geometric scales from just under the Nyquist frequency down to three cycles a window."""
    frequencies = np.geomspace(_HIGHEST_CYCLES_A_SAMPLE, _FEWEST_CYCLES_A_WINDOW / samples, count)
    return pywt.central_frequency(_WAVELET) / frequencies


def cwt_precision(scales: ArrayLike) -> int:
    """Return a `precision` at which `pywt.cwt` is within 1% of the peak at each scale, given float64.

    PyWavelets looks each sample up in a table of `2 ** precision` points, so a wider wavelet needs a finer table.
    """
    return int(np.clip(math.ceil(math.log2(_TABLE_POINTS_A_SCALE * np.max(scales))), *_PRECISIONS))


def cwt(windows: Tensor, scales: ArrayLike) -> Tensor:
    """PyWavelets' Morlet coefficients `(n, channels, scales, samples)`. A scale above Nyquist is refused."""
    samples = windows.shape[-1]
    widths = tuple(np.atleast_1d(np.asarray(scales, dtype=float)).tolist())
    if not windows.is_floating_point():
        windows = windows.float()
    if samples * samples * len(widths) > _LONGEST_FILTER_BANK:
        responses = torch.tensor(_impulse_responses(samples, widths), device=windows.device, dtype=windows.dtype)
        spectra = torch.fft.rfft(windows, 2 * samples).unsqueeze(-2) * torch.fft.rfft(responses, 2 * samples)
        return torch.fft.irfft(spectra)[..., samples - 1 : -1].contiguous()
    rows = windows.reshape(-1, samples)
    is_plain = rows.is_cpu and rows.dtype == torch.float32 and len(rows) and not rows.requires_grad
    if is_plain and hasattr(torch.ops.mkldnn, "_linear_pointwise"):
        coefficients = _by_tiles(rows, widths)
    else:
        coefficients = rows @ _filter_bank(samples, widths, windows.device, windows.dtype)
    return coefficients.view(*windows.shape[:-1], len(widths), samples)


@lru_cache(maxsize=4)
def _impulse_responses(samples: int, scales: tuple[float, ...]) -> NDArray[np.float64]:
    """Return `(scales, 2 * samples - 1)`. The transform is linear and shift-invariant, so these give it whole."""
    smallest = 2 * pywt.central_frequency(_WAVELET)
    if not min(scales) >= smallest:
        raise ValueError(f"The scale {min(scales):g} is above the Nyquist frequency. Use scales from {smallest:g} up.")
    # Float64: at this precision, PyWavelets' output for float32 is wrong by more than its size.
    impulse = np.zeros(2 * samples - 1, np.float64)
    impulse[samples - 1] = 1
    return pywt.cwt(impulse, scales, _WAVELET, method="fft", precision=cwt_precision(scales))[0]


def _matrix(samples: int, scales: tuple[float, ...]) -> NDArray[np.float64]:
    """Return the transform as a view `(samples, scales, coefficients)`."""
    response = _impulse_responses(samples, scales)
    return np.lib.stride_tricks.sliding_window_view(response, samples, axis=1)[:, ::-1].swapaxes(0, 1)


@lru_cache(maxsize=4)
def _filter_bank(samples: int, scales: tuple[float, ...], device: torch.device, dtype: torch.dtype) -> Tensor:
    return torch.tensor(_matrix(samples, scales).reshape(samples, -1).copy(), device=device, dtype=dtype)


@lru_cache(maxsize=4)
def _tiles(samples: int, scales: tuple[float, ...]) -> list[tuple[slice, slice, slice, Tensor]]:
    """Return the bank in tiles: their scales, their coefficients, the samples within reach of those, and weights."""
    matrix, sizes = _matrix(samples, scales), np.abs(_impulse_responses(samples, scales))
    reaches = ((sizes > _NEGLIGIBLE * sizes.max(1, keepdims=True)) * np.abs(np.arange(1 - samples, samples))).max(1)
    step, tiles = max(math.ceil(len(scales) / _TILES_OF_SCALES), _FEWEST_TILE_SCALES), []
    for first, start in product(range(0, len(scales), step), range(0, samples, _TILE_PLACES)):
        own, places = slice(first, first + step), slice(start, start + _TILE_PLACES)
        read = slice(max(start - reaches[own].max(), 0), places.stop + reaches[own].max())
        weights = np.moveaxis(matrix[read, own, places], 0, -1).astype(np.float32, order="C")
        packed = torch.ops.mkldnn._reorder_linear_weight(torch.from_numpy(weights).flatten(0, 1), _TILE_PLACES)
        tiles.append((own, places, read, packed))
    return tiles


def _by_tiles(rows: Tensor, scales: tuple[float, ...]) -> Tensor:
    """Skips the zeros around narrow wavelets. oneDNN's product is twice as fast as MKL's on AMD processors.

    It is called as torch's compiler calls it, since `linear` would pack the weights again at every call.
    """
    count, samples = rows.shape
    # NumPy asks for huge pages, which are quicker to touch for the first time.
    coefficients = torch.from_numpy(np.empty((count, len(scales), samples), np.float32))
    tiles = _tiles(samples, scales)
    most = max(_TILE_VALUES // len(tiles[0][-1]), 1)
    for part, filled in zip(rows.split(most), coefficients.split(most), strict=True):
        for own, places, read, weights in tiles:
            place = filled[:, own, places]
            place.copy_(torch.ops.mkldnn._linear_pointwise(part[:, read], weights, None, "none", [], "").view_as(place))
    # Every coefficient of a window with a gap is unknown, as in the whole product.
    if not rows.sum().isfinite():
        coefficients[~rows.isfinite().all(1)] = torch.nan
    return coefficients
