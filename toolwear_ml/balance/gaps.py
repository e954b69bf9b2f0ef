"""Missing channels, which neither a GAN nor its judge can read."""

import numpy as np
import torch
from torch import Tensor

from toolwear_ml import spill
from toolwear_ml.samples import Samples


def complete_windows(samples: Samples) -> Tensor:
    """A missing channel is borrowed from other windows, of the same stage where possible.

    A constant in its place would teach a GAN to draw flat lines. Only a channel that all lack becomes zero.
    """
    missing = np.concatenate([np.isnan(piece).any(axis=2) for piece in spill.pieces(samples.values)])
    if not missing.any():
        return torch.from_numpy(samples.values)
    values, stages = spill.joined(spill.pieces(samples.values), samples.scratch), samples.stages
    for channel in np.flatnonzero(missing.any(axis=0)):
        lacking = missing[:, channel]
        for stage in np.unique(stages[lacking]):
            borrowers = np.flatnonzero(lacking & (stages == stage))
            alike = ~lacking & (stages == stage)
            lenders = np.flatnonzero(alike if alike.any() else ~lacking)
            for turn, borrower in enumerate(borrowers):
                values[borrower, channel] = values[lenders[turn % len(lenders)], channel] if len(lenders) else 0
    return torch.from_numpy(values)
