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


def fft(windows: Tensor) -> Tensor:
    """Magnitude spectrum `(n, channels, samples // 2 + 1)`."""
    return torch.fft.rfft(windows).abs()


def scales_below_nyquist(count: int, samples: int) -> NDArray[np.float64]:
    """Geometric scales from just under the Nyquist frequency down to three cycles a window."""
    frequencies = np.geomspace(_HIGHEST_CYCLES_A_SAMPLE, _FEWEST_CYCLES_A_WINDOW / samples, count)
    return pywt.central_frequency(_WAVELET) / frequencies


def cwt(windows: Tensor, scales: ArrayLike) -> Tensor:
    """PyWavelets' Morlet coefficients `(n, channels, scales, samples)`."""
    samples = windows.shape[-1]
    widths = tuple(np.atleast_1d(np.asarray(scales, dtype=float)).tolist())
    if not windows.is_floating_point():
        windows = windows.float()
    if samples * samples * len(widths) > _LONGEST_FILTER_BANK:
        coefficients = pywt.cwt(windows.numpy(force=True), widths, _WAVELET, method="fft")[0]
        return torch.from_numpy(coefficients).movedim(0, -2).to(windows)
    bank = _filter_bank(samples, widths, windows.device, windows.dtype)
    rows = windows.reshape(-1, samples)
    coefficients = linear(rows.to_mkldnn(), bank).to_dense() if bank.is_mkldnn else rows @ bank
    return coefficients.view(*windows.shape[:-1], len(widths), samples)


@lru_cache(maxsize=4)
def _filter_bank(samples: int, scales: tuple[float, ...], device: torch.device, dtype: torch.dtype) -> Tensor:
    """The transform is linear and shift-invariant, so one impulse's response gives it whole, as a matrix."""
    impulse = np.zeros(2 * samples - 1)
    impulse[samples - 1] = 1
    response = pywt.cwt(impulse, scales, _WAVELET)[0]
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
