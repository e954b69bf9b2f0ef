"""A glance at a cut's images and spectra, cheap enough to make for every cut."""

import io

import numpy as np
from numpy.typing import NDArray
from PIL import Image

_SIDE = 96


def image_thumbnail(vectors: NDArray[np.float32]) -> bytes:
    """A JPEG of the middle image of `(n, channels, size)`, its first three channels as red, green and blue."""
    colours = np.nan_to_num(np.resize(vectors[len(vectors) // 2], (3, vectors.shape[-1])))
    span = np.ptp(colours, axis=1, keepdims=True)
    angles = np.arccos(2 * (colours - colours.min(axis=1, keepdims=True)) / np.where(span, span, 1) - 1).T
    angles = angles[:: max(len(angles) // _SIDE, 1)]
    return _jpeg((1 + np.cos(angles[:, None] + angles[None])) / 2, _SIDE)


def spectrum_thumbnail(windows: NDArray[np.float32]) -> bytes:
    """A JPEG of `(n, channels, samples)`: a band for each channel, bright where its mean spectrum is strong."""
    spectra = np.abs(np.fft.rfft(np.nan_to_num(windows))).mean(axis=0)[:, 1:]
    peaks = spectra.max(axis=1, keepdims=True)
    return _jpeg(np.sqrt(spectra / np.where(peaks, peaks, 1)), 2 * _SIDE)


def _jpeg(brightness: NDArray[np.floating], width: int) -> bytes:
    buffer = io.BytesIO()
    Image.fromarray((255 * brightness).astype(np.uint8)).resize((width, _SIDE), Image.Resampling.BOX).save(
        buffer, "jpeg"
    )
    return buffer.getvalue()
