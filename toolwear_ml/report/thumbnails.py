"""A glance at a cut's GASF images, cheap enough to make for every cut."""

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
    pixels = (127.5 * (1 + np.cos(angles[:, None] + angles[None]))).astype(np.uint8)
    buffer = io.BytesIO()
    Image.fromarray(pixels).resize((_SIDE, _SIDE)).save(buffer, "jpeg")
    return buffer.getvalue()
