import torch
from torch import Tensor

STATISTICS = ("max", "min", "mean", "sum", "mad", "rms", "std")


def window_statistics(windows: Tensor, width: int = 16, stride: int | None = None) -> Tensor:
    """`STATISTICS` of overlapping stretches: `(n, channels, samples)` to `(n, channels, 7, positions)`."""
    stride = stride or min(4, max(1, windows.shape[-1] // 32))
    # Positions last and contiguous: reducing over the short axis is then a handful of long vector operations.
    stretches = windows.unfold(-1, width, stride).transpose(-1, -2).contiguous()
    total = stretches.sum(-2)
    mean = total / width
    deviation = stretches - mean.unsqueeze(-2)
    squares = deviation.square().sum(-2)
    rms = (squares / width + mean.square()).sqrt()
    std = (squares / (width - 1)).sqrt()
    return torch.stack(
        [stretches.amax(-2), stretches.amin(-2), mean, total, deviation.abs().mean(-2), rms, std], dim=-2
    )
