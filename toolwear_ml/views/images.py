import numpy as np
import torch
from torch import Tensor

from toolwear_ml.signals.windows import segment_bounds

_MTF_BINS = 8


def gasf(windows: Tensor, size: int) -> Tensor:
    """pyts's Gramian angular summation field `(n, channels, size, size)`."""
    bounds = torch.from_numpy(segment_bounds(windows.shape[-1], size)).to(windows.device)
    # Double precision: rescaling magnifies rounding when a small ripple rides on a large offset.
    running = (windows - windows[..., :1]).double().cumsum_(-1)
    # The first sum is zero, so it also stands for the sum of no samples.
    vectors = running.gather(-1, (bounds - 1).clamp(min=0).expand(*windows.shape[:-1], -1)).diff() / bounds.diff()
    return gasf_of_vectors(vectors, windows.dtype if windows.is_floating_point() else torch.float32)


def gasf_of_vectors(vectors: Tensor, dtype: torch.dtype = torch.float32) -> Tensor:
    """The images that PAA vectors `(n, channels, size)` determine."""
    left, right = gasf_factors(vectors, dtype)
    if not left.is_cpu or left.requires_grad or not left.numel():
        return left.mT @ right
    # First touching the images' memory costs more than computing them. NumPy asks for huge pages; torch does not.
    memory = np.empty((*vectors.shape, vectors.shape[-1] * dtype.itemsize), np.uint8)
    return torch.matmul(left.mT.contiguous(), right, out=torch.from_numpy(memory).view(dtype))


def gasf_factors(vectors: Tensor, dtype: torch.dtype = torch.float32) -> tuple[Tensor, Tensor]:
    """Each `(n, channels, 2, size)`. An image has rank two: it is `left.mT @ right`."""
    vectors = vectors.double()
    low, high = vectors.aminmax(dim=-1, keepdim=True)
    span = high - low
    cosine = 2 * (vectors - low) / span.masked_fill(span == 0, 1) - 1
    sine = (1 - cosine.square()).clamp(min=0).sqrt()
    return torch.stack([cosine, sine], dim=-2).to(dtype), torch.stack([cosine, -sine], dim=-2).to(dtype)


def mtf_of_vectors(vectors: Tensor) -> Tensor:
    """pyts's Markov transition field `(n, channels, size, size)` of each vector, over its quantile bins."""
    vectors = vectors.double()
    levels = torch.linspace(0, 1, _MTF_BINS + 1, dtype=vectors.dtype, device=vectors.device)[1:-1]
    edges = vectors.quantile(levels, dim=-1).movedim(0, -1)
    state = torch.nn.functional.one_hot((vectors[..., None] > edges[..., None, :]).sum(-1), _MTF_BINS).float()
    moves = state[..., :-1, :].mT @ state[..., 1:, :]
    return state @ (moves / moves.sum(-1, keepdim=True).clamp(min=1)) @ state.mT
