"""The training baselines: the same networks and steps in eager float32 PyTorch, fed by a DataLoader."""

import copy
from collections.abc import Callable, Iterable, Sequence

import torch
from torch import Tensor, nn
from torch.nn.functional import cross_entropy, softplus
from torch.utils.data import DataLoader, TensorDataset

from toolwear_ml import checkpoints, training

DEVICE = training.best_device()


def gasf_cnn(stages: int) -> nn.Module:
    def norm() -> nn.Module:
        return nn.LocalResponseNorm(9, alpha=0.001, beta=0.75, k=1)

    return nn.Sequential(
        *(nn.Conv2d(3, 64, 16, 4, 6), nn.ReLU(), nn.MaxPool2d(3, 2, ceil_mode=True), norm()),
        *(nn.ZeroPad2d((3, 4, 3, 4)), nn.Conv2d(64, 64, 8), nn.ReLU(), norm(), nn.MaxPool2d(3, 2, ceil_mode=True)),
        *(nn.Flatten(), nn.Linear(64 * 16 * 16, 384), nn.ReLU(), nn.Linear(384, 192), nn.ReLU()),
        nn.Linear(192, stages),
    )


def one_dimensional(layers: Iterable[nn.Module]) -> nn.Module:
    """A network of one-pixel-high images as it would usually be written, with 1-D layers."""

    def plain(layer: nn.Module) -> nn.Module:
        match layer:
            case nn.Conv2d():
                return nn.Conv1d(layer.in_channels, layer.out_channels, 3, layer.stride[1], 1)
            case nn.BatchNorm2d():
                return nn.BatchNorm1d(layer.num_features)
            case nn.MaxPool2d():
                return nn.MaxPool1d(2)
            case nn.Upsample():
                return nn.Upsample(scale_factor=2)
        return copy.deepcopy(layer)

    return nn.Sequential(*map(plain, layers))


@torch.no_grad()
def with_weights_of(source: nn.Module, network: nn.Module) -> nn.Module:
    for weights, wanted in zip(network.parameters(), source.parameters(), strict=True):
        weights.copy_(wanted.reshape(weights.shape))
    return network.to(DEVICE)


def loader(tensors: Iterable[Tensor], batch: int, steps: int) -> DataLoader:
    """It deals the batches that toolwear does, so that the losses can be compared."""
    dataset = TensorDataset(*tensors)
    order = (
        chosen.tolist()
        for _, chosen in checkpoints.batches("plain", [], len(dataset), batch, steps, torch.device("cpu"))
    )
    return DataLoader(dataset, batch_sampler=order, generator=torch.Generator())


def fit_classifier(network: nn.Module, batches: Iterable[Sequence[Tensor]], steps: int) -> list[float]:
    """Every step's loss."""
    optimiser, warm_up, losses = torch.optim.Adam(network.parameters(), 1e-3), max(steps // 10, 1), []
    schedule = torch.optim.lr_scheduler.LambdaLR(optimiser, lambda done: min((done + 1) / warm_up, 1.02 - done / steps))
    for views, stages in batches:
        loss = cross_entropy(network(views.to(DEVICE)), stages.to(DEVICE))
        optimiser.zero_grad()
        loss.backward()
        optimiser.step()
        schedule.step()
        losses.append(loss.detach())
    return torch.stack(losses).tolist()


def fit_gan(
    generator: nn.Module, discriminator: nn.Module, batches: DataLoader, noise: Callable[[], Tensor]
) -> list[float]:
    """Every step's discriminator loss."""
    generating, discriminating = (
        torch.optim.Adam(network.parameters(), 2e-4, betas=(0.5, 0.999)) for network in (generator, discriminator)
    )
    losses = []
    for (windows,) in batches:
        real = windows.to(DEVICE)
        fake = generator(noise())
        real_score, fake_score = discriminator(torch.cat([real, fake.detach()])).chunk(2)
        loss = softplus(-real_score).mean() + softplus(fake_score).mean()
        discriminating.zero_grad()
        loss.backward()
        discriminating.step()
        generating.zero_grad()
        softplus(-discriminator(torch.cat([real, fake])).chunk(2)[1]).mean().backward()
        generating.step()
        losses.append(loss.detach())
    return torch.stack(losses).tolist()
