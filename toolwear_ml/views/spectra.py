import math
from functools import lru_cache

import numpy as np
import pywt
import torch
from numpy.typing import ArrayLike, NDArray
from torch import Tensor
from torch.nn.functional import linear

_WAVELET = "morl"
_HIGHEST_CYCLES_A_SAMPLE = 0.45
_FEWEST_CYCLES_A_WINDOW = 3
_LARGE_FILTER_BANK, _LONGEST_FILTER_BANK = 2**21, 2**26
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
    bank = _filter_bank(samples, widths, windows.device, windows.dtype)
    rows = windows.reshape(-1, samples)
    coefficients = linear(rows.to_mkldnn(), bank).to_dense() if bank.is_mkldnn else rows @ bank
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


@lru_cache(maxsize=4)
def _filter_bank(samples: int, scales: tuple[float, ...], device: torch.device, dtype: torch.dtype) -> Tensor:
    """Return the transform as a matrix."""
    response = _impulse_responses(samples, scales)
    shifted = np.lib.stride_tricks.sliding_window_view(response, samples, axis=1)[:, ::-1]
    bank = torch.tensor(shifted.swapaxes(0, 1).reshape(samples, -1).copy(), device=device, dtype=dtype)
    if (
        bank.is_cpu
        and dtype == torch.float32
        and bank.numel() > _LARGE_FILTER_BANK
        and torch.backends.mkldnn.is_available()
    ):
        # oneDNN's product is twice as fast as MKL's on AMD processors, which repays converting to and from it.
        return bank.T.contiguous().to_mkldnn()
    return bank
