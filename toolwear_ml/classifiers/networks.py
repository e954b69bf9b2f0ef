"""Building, fitting and running one network."""

from collections.abc import Callable, Sequence

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn.functional import cross_entropy

from toolwear_ml import training
from toolwear_ml.balance.resampling import class_weights
from toolwear_ml.classifiers.base import Network
from toolwear_ml.classifiers.image_cnn import ImageCNN
from toolwear_ml.classifiers.stacker import Stacker
from toolwear_ml.classifiers.view_cnn import ViewCNN
from toolwear_ml.recipes import VIEWS
from toolwear_ml.samples import Samples
from toolwear_ml.settings import Settings

_LEARNING_RATE = 1e-3
_INFERENCE_BATCH = 64
_MOST_PREPARED_BYTES = 2**29


def build_network(kind: str, channels: int, length: int, stages: int, settings: Settings) -> Network:
    network: Network
    with training.seeded(settings.seed):
        if kind == "stacker":
            network = Stacker(len(VIEWS), stages)
        elif kind in VIEWS:
            network = ViewCNN(kind, channels, length, stages, settings.cwt_scales)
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
    inputs, targets = torch.from_numpy(samples.values).to(device), torch.tensor(samples.stages, device=device)
    weights = torch.from_numpy(class_weights(samples.stages, network.stages)).to(device) if weighted else None
    optimiser = torch.optim.Adam(network.parameters(), _LEARNING_RATE, fused=True)
    warm_up = max(steps // 10, 1)
    schedule = torch.optim.lr_scheduler.LambdaLR(optimiser, lambda done: min((done + 1) / warm_up, 1.02 - done / steps))
    prepare, recent = _preparation(network, inputs, uses=steps * batch), []
    with training.seeded(seed):
        for step, chosen in training.batches(len(inputs), batch, steps, device):
            prepared = prepare(chosen)
            with training.fast_precision(device):
                logits = network(*prepared)
            loss = cross_entropy(logits.float(), targets[chosen], weights)
            optimiser.zero_grad()
            loss.backward()
            optimiser.step()
            schedule.step()
            recent.append(torch.stack([loss.detach(), (logits.argmax(1) == targets[chosen]).float().mean()]))
            if training.is_report_step(step, steps):
                report(step, *torch.stack(recent).mean(0))
                recent.clear()


def _preparation(network: Network, inputs: Tensor, uses: int) -> Callable[[Tensor], Sequence[Tensor]]:
    """Gives the chosen items' views. They are expanded once if they will be used again and fit in memory."""
    dtype = training.fast_dtype(inputs.device)
    size = len(inputs) * dtype.itemsize * sum(part.numel() for part in network.prepare(inputs[:1]))
    if uses <= len(inputs) or size > _MOST_PREPARED_BYTES:
        return lambda chosen: network.prepare(inputs[chosen])
    # Kept with channels last, as the convolutions want them, so that a batch is a copy of whole rows.
    chunks = ([part.movedim(1, -1).to(dtype) for part in network.prepare(chunk)] for chunk in inputs.split(64))
    views = [torch.cat(parts) for parts in zip(*chunks, strict=True)]
    return lambda chosen: [view.index_select(0, chosen).movedim(-1, 1) for view in views]


@torch.no_grad()
def probabilities(network: Network, values: NDArray[np.float32]) -> NDArray[np.float32]:
    """`(n, stages)`, in full precision."""
    device = training.best_device()
    parts = torch.from_numpy(values).split(_INFERENCE_BATCH)
    return torch.cat([network(*network.prepare(part.to(device))).softmax(1) for part in parts]).numpy(force=True)
