"""The training loop that both GANs share, which keeps the checkpoint with the least Fréchet distance."""

import copy
import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence

import torch
from torch import Tensor, nn

from toolwear_ml import checkpoints, training
from toolwear_ml.learners import Learner

BATCH = 32


class Gan(ABC):
    """A generator, its discriminator and how they learn."""

    generator: nn.Module
    generating: Learner
    discriminating: Learner
    lessons: Sequence[Tensor]
    """The training windows, and whatever else is known of each."""

    @abstractmethod
    def improve(self, *batch: Tensor) -> dict[str, Tensor]:
        """One `training.Step` of both networks, on a batch of each tensor in `lessons`. Returns the losses."""

    def pace(self, progress: float) -> None:  # noqa: B027
        """Sets the learning rates for this share of the way through the training."""

    @abstractmethod
    def draw(self, conditions: Tensor) -> Tensor:
        """A window for each row of `conditions`, in the signals' own units."""

    @torch.no_grad()
    def generate(self, conditions: Tensor) -> Tensor:
        device = next(self.generator.parameters()).device
        return torch.cat([self.draw(part) for part in conditions.to(device).split(128)]).cpu()


def train(
    gan: Gan, items: int, steps: int, distance: Callable[[Gan], float], name: str, monitor: training.Monitor
) -> int:
    """Leaves the generator at the checkpoint with the least `distance`, and returns that step."""
    best, least, best_step = copy.deepcopy(gan.generator), torch.tensor(math.inf, dtype=torch.float64), torch.tensor(0)
    learning = [*gan.generating.parts, *gan.discriminating.parts]
    device = training.best_device()
    lessons, improve = [training.placed(each, device) for each in gan.lessons], training.replayed(gan.improve, device)
    for step, chosen in checkpoints.batches(name, [*learning, best, least, best_step], items, BATCH, steps, device):
        gan.pace(step / steps)
        losses = improve(*(training.take(each, chosen) for each in lessons))
        if training.is_report_step(step, steps):
            figures = training.finite(name, step, **losses)
            gan.generating.publish()
            # An autograd graph that outlived this call would spoil the capture of the next step.
            with torch.no_grad():
                figures |= training.finite(name, step, frechet=torch.tensor(distance(gan)))
            monitor(name, step, steps, figures)
            if figures["frechet"] < least:
                least.fill_(figures["frechet"])
                best_step.fill_(step)
                best.load_state_dict(gan.generator.state_dict())
    gan.generator.load_state_dict(best.state_dict())
    return int(best_step)
