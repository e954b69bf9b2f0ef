"""Missing channels, which neither a GAN nor its judge can read."""

import numpy as np
import torch
from torch import Tensor

from toolwear_ml.samples import Samples


def complete_windows(samples: Samples) -> Tensor:
    """A missing channel is borrowed from other windows, of the same stage where possible.

    A constant in its place would teach a GAN to draw flat lines. Only a channel that all lack becomes zero.
    """
    values, stages = samples.values.copy(), samples.stages
    missing = np.isnan(values).sum(axis=2) > 0
    for channel in np.flatnonzero(missing.any(axis=0)):
        lacking = missing[:, channel]
        for stage in np.unique(stages[lacking]):
            borrowers = np.flatnonzero(lacking & (stages == stage))
            alike = ~lacking & (stages == stage)
            lenders = np.flatnonzero(alike if alike.any() else ~lacking)
            values[borrowers, channel] = values[np.resize(lenders, len(borrowers)), channel] if len(lenders) else 0
    return torch.from_numpy(values)
