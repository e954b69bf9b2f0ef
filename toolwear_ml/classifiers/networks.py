"""Building, fitting and running one network."""

import math
from collections.abc import Callable, Sequence

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn.functional import cross_entropy

from toolwear_ml import checkpoints, training
from toolwear_ml.balance.resampling import class_weights
from toolwear_ml.classifiers.base import Network
from toolwear_ml.classifiers.image_cnn import ImageCNN
from toolwear_ml.classifiers.stacker import Stacker
from toolwear_ml.classifiers.view_cnn import ViewCNN
from toolwear_ml.learners import learner
from toolwear_ml.plugins import Plugin
from toolwear_ml.recipes import VIEWS
from toolwear_ml.samples import Samples
from toolwear_ml.settings import Settings

_LEARNING_RATE = 1e-3
_INFERENCE_BATCH = 64
_LARGE_VIEWS_BYTES = 2**29
"""Keeping more than this must save over half of the expanding."""


def build_network(kind: str | Plugin, channels: int, length: int, stages: int, settings: Settings) -> Network:
    network: Network
    with training.seeded(settings.seed):
        if kind == "stacker":
            network = Stacker(len(VIEWS), stages)
        elif isinstance(kind, Plugin) or kind in VIEWS:
            network = ViewCNN(kind, channels, length, stages, settings)
        else:
            network = ImageCNN(kind, channels, length, stages, settings.image_magnitude)
    return network.to(training.best_device(), memory_format=torch.channels_last)  # type: ignore[call-overload]


def fit_network(
    network: Network,
    samples: Samples,
    *,
    batch: int,
    steps: int,
    weighted: bool,
    seed: int,
    report: Callable[[int, Tensor, Tensor], None],
) -> None:
    """`report` is told the step, and the loss and accuracy since it was last told."""
    device = training.best_device()
    inputs = training.placed(torch.from_numpy(samples.values), device)
    targets = torch.tensor(samples.stages, device=device)
    weights = torch.from_numpy(class_weights(samples.stages, network.stages)).to(device) if weighted else None
    learning = learner(network, _LEARNING_RATE, of_rows=isinstance(network, ViewCNN))

    def learn(stages: Tensor, *prepared: Tensor) -> dict[str, Tensor]:
        with training.fast_precision(device):
            logits = learning.running(*prepared)
        loss = cross_entropy(logits.float(), stages, weights)
        learning.descend(loss)
        return {"loss": loss.detach(), "accuracy": (logits.argmax(1) == stages).float().mean()}

    run, warm_up = training.replayed(learn, device), max(steps // 10, 1)
    prepare, recent = _preparation(network, inputs, device, uses=steps * batch), []
    with training.seeded(seed):
        for step, chosen in checkpoints.batches("network", learning.parts, len(inputs), batch, steps, device):
            learning.set_rate(_LEARNING_RATE * min(step / warm_up, 1.02 - (step - 1) / steps))
            recent.append(torch.stack([*run(training.take(targets, chosen), *prepare(chosen)).values()]))
            if training.is_report_step(step, steps):
                report(step, *torch.stack(recent).mean(0))
                recent.clear()
    learning.publish()


def _preparation(
    network: Network, inputs: Tensor, device: torch.device, uses: int
) -> Callable[[Tensor], Sequence[Tensor]]:
    """Gives the chosen items' views. They are expanded once if they will be used again and fit in memory."""
    dtype = training.fast_dtype(device)
    # Kept with channels last, as the convolutions want them, so that a batch is a copy of whole rows.
    shapes = [(len(inputs), *part.movedim(1, -1).shape[1:]) for part in network.prepare(inputs[:1].to(device))]
    size = dtype.itemsize * sum(map(math.prod, shapes))
    repaid = uses > len(inputs) * (2 if size > _LARGE_VIEWS_BYTES else 1)
    if not repaid or size > training.memory_budget(device):
        return lambda chosen: [part.to(dtype) for part in network.prepare(training.take(inputs, chosen))]
    views = [torch.empty(shape, dtype=dtype, device=device) for shape in shapes]
    for chunk, *places in zip(*(whole.split(_INFERENCE_BATCH) for whole in (inputs, *views)), strict=True):
        for place, part in zip(places, network.prepare(chunk.to(device)), strict=True):
            place.copy_(part.movedim(1, -1))
    return lambda chosen: [training.take(view, chosen).movedim(-1, 1) for view in views]


@torch.no_grad()
def probabilities(network: Network, values: NDArray[np.float32]) -> NDArray[np.float32]:
    """`(n, stages)`, in full precision."""
    device = training.best_device()
    parts = torch.from_numpy(values).split(_INFERENCE_BATCH)
    return torch.cat([network(*network.prepare(part.to(device))).softmax(1) for part in parts]).numpy(force=True)
