"""Adam for weights that a step reads, and finds gradients for, in a type of its own."""

import math
from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor, nn

from toolwear_ml.fused import loops, shared
from toolwear_ml.fused.loops import bits

_LEAST = 1e-8


class Weights(nn.Module):
    """A view of a parameter, copied in the view's order: `exact` in float32, and `rounded` for the step to read."""

    exact: Tensor
    rounded: Tensor
    moments: Tensor

    def __init__(self, source: Tensor, dtype: torch.dtype) -> None:
        super().__init__()
        self.source = source.detach()
        self.register_buffer("exact", self.source.clone(memory_format=torch.contiguous_format))
        self.register_buffer("rounded", self.exact.to(dtype, copy=True))
        self.register_buffer("moments", torch.zeros(2, source.numel()))
        self.gradient = torch.zeros_like(self.rounded)
        self.gradient_bits = bits(self.gradient).ravel()
        self.arrays = (*self.moments.numpy(), self.exact.numpy().ravel(), bits(self.rounded).ravel())


class Adam(nn.Module):
    """Rounds each new weight in the pass that finds it. Autocast converts weights and gradients in passes of their own.

    The parameters themselves change only at `publish`.
    """

    steps: Tensor

    def __init__(self, rate: float, betas: tuple[float, float], dtype: torch.dtype) -> None:
        super().__init__()
        self.rate, self.betas, self.dtype, self.weights = rate, betas, dtype, nn.ModuleList()
        self.register_buffer("steps", torch.tensor(0))
        self._updates: list[tuple[Weights, Callable[[], loops.Bits]]] = []

    def add(self, source: Tensor, gradient: Callable[[], loops.Bits] | None = None) -> Weights:
        """Each step leaves their gradient in the `gradient` of the result, unless this one gives it."""
        self.weights.append(weights := Weights(source, self.dtype))
        self._updates.append((weights, gradient or (lambda: weights.gradient_bits)))
        return weights

    def step(self) -> None:
        step, (first, second) = int(self.steps.add_(1)), self.betas
        rate, correction = self.rate / (1 - first**step), 1 / math.sqrt(1 - second**step)
        numbers = np.array([1 - first, 1 - second, rate, correction, _LEAST], np.float32)
        for weights, gradient in self._updates:
            shared.adam(gradient(), *weights.arrays, numbers)

    def publish(self) -> None:
        for weights, _ in self._updates:
            weights.source.copy_(weights.exact)
