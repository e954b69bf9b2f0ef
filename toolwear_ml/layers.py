"""Layers that more than one network uses."""

import torch
from torch import Tensor, nn


class Standardise(nn.Module):
    """Scales axis 1 by statistics that travel with the weights. A missing value becomes the training mean."""

    centre: Tensor
    spread: Tensor

    def __init__(self, features: int) -> None:
        super().__init__()
        self.register_buffer("centre", torch.zeros(features, 1))
        self.register_buffer("spread", torch.ones(features, 1))

    def fit(self, values: Tensor) -> None:
        mean = torch.nanmean if values.sum().isnan() else torch.mean
        centre = mean(values, dim=(0, 2)).nan_to_num()[:, None]
        spread = mean((values - centre).square(), dim=(0, 2)).sqrt().nan_to_num()[:, None]
        self.centre, self.spread = centre, spread.masked_fill(spread <= 1e-6 * centre.abs(), 1)

    def forward(self, values: Tensor) -> Tensor:
        return (values - self.centre).div_(self.spread).nan_to_num_()


def as_rows(signals: Tensor) -> Tensor:
    """`(n, channels, length)` as images one pixel high: channels-last 2-D kernels outrun the 1-D ones."""
    return signals.unsqueeze(2).contiguous(memory_format=torch.channels_last)


def row_convolution(inputs: int, outputs: int, stride: int = 1) -> nn.Conv2d:
    return nn.Conv2d(inputs, outputs, (1, 3), (1, stride), (0, 1))
