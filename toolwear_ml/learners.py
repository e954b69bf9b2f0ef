"""A network in training, with its Adam, in the quickest form that its device has."""

import copy
from abc import ABC, abstractmethod
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn

from toolwear_ml import training
from toolwear_ml.checkpoints import Part

_BETAS = (0.9, 0.999)
_LARGEST_KEPT_BYTES = 31 * 2**20


class Learner(ABC):
    """A step calls `running` under `training.fast_precision`. `parts` is all that the steps change."""

    running: Any
    parts: list[Part]

    @abstractmethod
    def set_rate(self, rate: float) -> None: ...

    @abstractmethod
    def descend(self, loss: Tensor) -> None: ...

    @abstractmethod
    def noise(self, *shape: int) -> Tensor:
        """Return standard normal noise for `running` to read."""

    def publish(self) -> None:  # noqa: B027
        """Bring the network that was given up to date."""


def learner(network: nn.Module, rate: float, betas: tuple[float, float] = _BETAS, of_rows: bool = False) -> Learner:
    """`of_rows` says that all its weights are in `layers`, which work on images one pixel high."""
    device = next(network.parameters()).device
    if device.type == "cpu" and ((dtype := training.fast_dtype(device)) == torch.bfloat16 or of_rows):
        return FusedLearner(network, rate, betas, dtype, of_rows)
    return PlainLearner(network, rate, betas)


class PlainLearner(Learner):
    """On a GPU the rate is a tensor there, so that `set_rate` reaches a replayed step."""

    def __init__(self, network: nn.Module, rate: float, betas: tuple[float, float] = _BETAS) -> None:
        self._weights = list(network.parameters())
        first = self._weights[0]
        held = torch.tensor(rate, device=first.device) if first.is_cuda else rate
        self._adam = torch.optim.Adam(self._weights, held, betas, fused=True, capturable=first.is_cuda)
        self.running, self.parts = network, [network, self._adam]

    def set_rate(self, rate: float) -> None:
        [group] = self._adam.param_groups
        group["lr"] = group["lr"].fill_(rate) if isinstance(group["lr"], Tensor) else rate

    def descend(self, loss: Tensor) -> None:
        self._adam.zero_grad()
        loss.backward(inputs=self._weights)
        self._adam.step()

    def noise(self, *shape: int) -> Tensor:
        return torch.randn(shape, device=self._weights[0].device)


class FusedLearner(Learner):
    """For a CPU. It runs a copy of the network whose weights are of `dtype`."""

    def __init__(
        self, network: Any, rate: float, betas: tuple[float, float], dtype: torch.dtype, of_rows: bool = False
    ) -> None:
        from toolwear_ml.fused.adam import Adam
        from toolwear_ml.fused.chain import Chain

        self._adam, self.running = Adam(rate, betas, dtype), copy.deepcopy(network)
        self.parts = [self._adam]
        # Once glibc has freed a block this large, it keeps a step's temporaries and no longer maps them afresh.
        torch.empty(_LARGEST_KEPT_BYTES, dtype=torch.uint8)
        if of_rows:
            self.running.layers = Chain(network.layers, self._adam)
            return
        for own, rounded in zip(network.parameters(), self.running.parameters(), strict=True):
            weights = self._adam.add(own.movedim(_second(own), -1), partial(_taken_gradient, rounded))
            rounded.data = weights.rounded.movedim(-1, _second(own))

    def set_rate(self, rate: float) -> None:
        self._adam.rate = rate

    def descend(self, loss: Tensor) -> None:
        loss.backward()
        self._adam.step()

    def noise(self, *shape: int) -> Tensor:
        from toolwear_ml.fused.noise import normal

        return normal(self._adam.dtype, *shape)

    def publish(self) -> None:
        self._adam.publish()


def _second(weights: Tensor) -> int:
    """The axis that goes last in memory: a convolution's input channels."""
    return min(weights.ndim - 1, 1)


def _taken_gradient(weights: Any) -> Any:
    from toolwear_ml.fused.loops import bits

    gradient, weights.grad = weights.grad, None
    return bits(gradient.movedim(_second(gradient), -1)).ravel()
