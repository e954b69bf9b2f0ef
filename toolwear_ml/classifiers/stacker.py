"""The GAN paper's shallow network, which merges the view CNNs' outputs."""

import math

from torch import Tensor, nn

from toolwear_ml.classifiers.base import Network


class Stacker(Network):
    """Members' probabilities `(n, members, stages)` to stage logits, through log2(inputs) linear layers."""

    def __init__(self, members: int, stages: int) -> None:
        super().__init__(stages)
        width = members * stages
        hidden = [nn.Linear(width, width) for _ in range(int(math.log2(width)))]
        output = nn.Linear(width, stages)
        # It starts as a plain vote, so that few out-of-fold cuts adjust a sound rule and need not discover one.
        for layer in hidden:
            nn.init.eye_(layer.weight)
        output.weight.data = nn.init.eye_(output.weight.data[:, :stages]).repeat(1, members)
        for layer in (*hidden, output):
            nn.init.zeros_(layer.bias)
        self.layers = nn.Sequential(nn.Flatten(), *hidden, output)

    def prepare(self, probabilities: Tensor) -> tuple[Tensor]:
        return (probabilities,)

    def forward(self, prepared: Tensor) -> Tensor:
        return self.layers(prepared)
