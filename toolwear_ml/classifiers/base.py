from abc import ABC, abstractmethod

from torch import Tensor, nn


class Network(nn.Module, ABC):
    """Items `(n, channels, length)` to stage logits, by `network(*network.prepare(items))`.

    `prepare` learns nothing and runs in full precision; the rest may run in bfloat16.
    """

    def __init__(self, stages: int) -> None:
        super().__init__()
        self.stages = stages

    @abstractmethod
    def prepare(self, items: Tensor) -> tuple[Tensor, ...]: ...

    def fit_scales(self, items: Tensor) -> None:
        """Takes any input scaling from real training items."""
