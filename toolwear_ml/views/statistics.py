import torch
from torch import Tensor

STATISTICS = ("max", "min", "mean", "sum", "mad", "rms", "std")
_WIDTH = 16


def window_statistics(windows: Tensor) -> Tensor:
    """`STATISTICS` of overlapping stretches: `(n, channels, samples)` to `(n, channels, 7, positions)`."""
    stride = min(4, max(1, windows.shape[-1] // 32))
    # Positions last and contiguous: reducing over the short axis is then a handful of long vector operations.
    stretches = windows.unfold(-1, _WIDTH, stride).transpose(-1, -2).contiguous()
    total = stretches.sum(-2)
    mean = total / _WIDTH
    deviation = stretches - mean.unsqueeze(-2)
    squares = deviation.square().sum(-2)
    rms = (squares / _WIDTH + mean.square()).sqrt()
    std = (squares / (_WIDTH - 1)).sqrt()
    return torch.stack(
        [stretches.amax(-2), stretches.amin(-2), mean, total, deviation.abs().mean(-2), rms, std], dim=-2
    )
