"""The GAN paper's generator (its Table 2), discriminator (Table 3) and losses (Equations 7 and 8)."""

import math

import torch
from torch import Tensor, nn
from torch.nn.functional import softplus

from toolwear_ml import training
from toolwear_ml.balance.adversarial import Gan
from toolwear_ml.layers import as_rows, row_convolution
from toolwear_ml.learners import learner

_SLOPE = 0.2
_LEARNING_RATE = 2e-4


class Generator(nn.Module):
    """Standard normal noise `(n, *noise_shape)` to windows `(n, channels, samples)` in [-1, 1]."""

    def __init__(self, channels: int, samples: int) -> None:
        super().__init__()
        self.samples = samples
        self.noise_shape = (128, math.ceil(samples / 2))
        blocks: list[nn.Module] = []
        for inputs in (128, 64, 64):
            blocks += [nn.Upsample(scale_factor=(1, 2)), row_convolution(inputs, 64, 2), nn.LeakyReLU(_SLOPE)]
        self.layers = nn.Sequential(*blocks, nn.Upsample(scale_factor=(1, 2)), row_convolution(64, channels), nn.Tanh())

    def forward(self, noise: Tensor) -> Tensor:
        return self.layers(as_rows(noise))[:, :, 0, : self.samples]


class Discriminator(nn.Module):
    """Windows to one logit each, high for real."""

    def __init__(self, channels: int, samples: int) -> None:
        super().__init__()
        blocks: list[nn.Module] = [row_convolution(channels, 128, 2), nn.LeakyReLU(_SLOPE)]
        for inputs, outputs, stride in ((128, 128, 2), (128, 64, 1), (64, 64, 1)):
            blocks += [
                row_convolution(inputs, outputs, stride),
                nn.LeakyReLU(_SLOPE),
                nn.BatchNorm2d(outputs),
            ]
        self.layers = nn.Sequential(*blocks, nn.Flatten(), nn.Linear(64 * math.ceil(samples / 4), 1))

    def forward(self, windows: Tensor) -> Tensor:
        return self.layers(as_rows(windows))[:, 0]


class PaperGan(Gan):
    """Learns one stage's `windows`, min-max scaled by `all_windows`, and ignores conditions."""

    generator: Generator

    def __init__(self, windows: Tensor, all_windows: Tensor) -> None:
        low, high = all_windows.amin(dim=(0, 2), keepdim=True), all_windows.amax(dim=(0, 2), keepdim=True)
        device = training.best_device()
        self.middle, self.reach = ((high + low) / 2).to(device), ((high - low) / 2).to(device)
        self.divisor = self.reach.masked_fill(self.reach == 0, 1)
        self.lessons = [windows]
        self.generator, self.discriminator = Generator(*windows.shape[1:]), Discriminator(*windows.shape[1:])
        for layer in (*self.generator.layers, *self.discriminator.layers):
            if isinstance(layer, nn.Conv2d | nn.Linear) and layer.bias is not None:
                nn.init.xavier_uniform_(layer.weight)
                nn.init.zeros_(layer.bias)
        self.generating, self.discriminating = (
            learner(network.to(device, memory_format=torch.channels_last), _LEARNING_RATE, (0.5, 0.999), of_rows=True)  # type: ignore[call-overload]
            for network in (self.generator, self.discriminator)
        )

    def improve(self, *batch: Tensor) -> dict[str, Tensor]:
        real = (batch[0] - self.middle) / self.divisor
        with training.fast_precision(real.device):
            # With channels last, as the convolutions read it.
            fake = self.generating.running(self.generating.noise(len(real), *self.generator.noise_shape[::-1]).mT)
            real_score, fake_score = self._scores(real, fake.detach())
            discriminator_loss = softplus(-real_score).mean() + softplus(fake_score).mean()
        self.discriminating.descend(discriminator_loss)
        with training.fast_precision(real.device):
            # The non-saturating form of Equation 7: the same optimum, with a gradient early on.
            generator_loss = softplus(-self._scores(real, fake)[1]).mean()
        self.generating.descend(generator_loss)
        return {"generator_loss": generator_loss.detach(), "discriminator_loss": discriminator_loss.detach()}

    def draw(self, conditions: Tensor) -> Tensor:
        noise = torch.randn(len(conditions), *self.generator.noise_shape[::-1], device=self.middle.device).mT
        return self.generator(noise) * self.reach + self.middle

    def _scores(self, real: Tensor, fake: Tensor) -> tuple[Tensor, ...]:
        """In one batch: normalised apart, the two would lose the very differences that are to be learnt."""
        return self.discriminating.running(torch.cat([real, fake])).chunk(2)
