"""Standard normal noise, looked up in a table of quantiles. torch's takes a tenth of a GAN's step."""

from functools import cache

import numpy as np
import torch
from torch import Tensor

from toolwear_ml.fused.compiling import compiled
from toolwear_ml.fused.loops import Bits, bits


@cache
def _quantiles(dtype: torch.dtype) -> Bits:
    return bits(torch.special.ndtri((torch.arange(2**16, dtype=torch.float64) + 0.5) / 2**16).to(dtype))


def normal(dtype: torch.dtype, *shape: int) -> Tensor:
    """It is seeded from torch's generator, which a checkpoint holds."""
    noise, random = torch.empty(shape, dtype=dtype), np.random.SFC64(int(torch.randint(2**62, ())))
    _look_up(_quantiles(dtype), random.random_raw(noise.numel() // 4 + 1).view(np.uint16), bits(noise).ravel())
    return noise


@compiled
def _look_up(table: Bits, places: Bits, found: Bits) -> None:
    for index in range(len(found)):
        found[index] = table[places[index]]
