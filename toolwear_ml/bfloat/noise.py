"""Standard normal noise in bfloat16, looked up in a table of quantiles. torch's takes a tenth of a GAN's step."""

import numpy as np
import torch
from torch import Tensor

from toolwear_ml.bfloat.compiling import compiled
from toolwear_ml.bfloat.loops import Bits, bits

_QUANTILES = bits(torch.special.ndtri((torch.arange(2**16, dtype=torch.float64) + 0.5) / 2**16).bfloat16())


def normal(*shape: int) -> Tensor:
    """It is seeded from torch's generator, which a checkpoint holds."""
    noise, random = torch.empty(shape, dtype=torch.bfloat16), np.random.SFC64(int(torch.randint(2**62, ())))
    _look_up(_QUANTILES, random.random_raw(noise.numel() // 4 + 1).view(np.uint16), bits(noise).ravel())
    return noise


@compiled
def _look_up(table: Bits, places: Bits, found: Bits) -> None:
    for index in range(len(found)):
        found[index] = table[places[index]]
