"""The GAN paper's future work: one GAN for all stages, conditioned on stage and cutting conditions."""

import torch
from torch import Tensor, nn
from torch.nn.functional import softplus

from toolwear_ml.balance.adversarial import Gan, descend
from toolwear_ml.balance.frechet import FeatureSpace, power_spectrum, signal_features

_LATENT, _HIDDEN, _SOURCES = 32, 128, 4
_SLOPE = 0.2


def _unit(signals: Tensor) -> Tensor:
    swing = signals - signals.mean(dim=2, keepdim=True)
    return swing * (swing.square().mean(dim=2, keepdim=True) + 1e-6).rsqrt()


def _log_spectrum(windows: Tensor) -> Tensor:
    return (power_spectrum(_unit(windows)) + 1e-6).log()


class Generator(nn.Module):
    def __init__(self, windows: Tensor, conditions: int) -> None:
        super().__init__()
        _, channels, self.length = windows.shape
        self.low, self.high = windows.amin(dim=(0, 2))[:, None], windows.amax(dim=(0, 2))[:, None]
        bins = self.length // 2
        self.style = nn.Sequential(
            nn.Linear(_LATENT + conditions, _HIDDEN),
            nn.LeakyReLU(_SLOPE),
            nn.Linear(_HIDDEN, _HIDDEN),
            nn.LeakyReLU(_SLOPE),
        )
        self.sizes = [1, 1, 1, 1, 1, 16, _SOURCES]
        self.head = nn.Linear(_HIDDEN + _LATENT + conditions, channels * sum(self.sizes))
        nn.init.normal_(self.head.weight, std=0.01)
        nn.init.zeros_(self.head.bias)
        self.level = windows.mean(dim=(0, 2))[:, None]
        self.log_swing = (windows.std(dim=2) + 0.01).log().mean(dim=0)[:, None]
        self.envelope = nn.Parameter(_log_spectrum(windows).mean(dim=0) / 2)
        place = ((torch.arange(bins) + 0.5) / bins) ** (2 / 3) * 15
        self.bumps = nn.Parameter(
            (1 - (place - torch.arange(16)[:, None]).abs()).clamp(min=0).repeat(channels, 1, 1)
        )
        self.mixing = nn.Parameter(0.3 * torch.randn(channels, _SOURCES))

    def forward(self, conditions: Tensor) -> Tensor:
        count, (channels, bins), device = len(conditions), self.envelope.shape, conditions.device
        code = torch.cat([torch.randn(count, _LATENT, device=device), conditions], dim=1)
        controls = self.head(torch.cat([self.style(code), code], dim=1)).view(count, channels, -1)
        level, log_swing, skew, tails, squash, tilt, mixing = controls.split(self.sizes, dim=2)
        noise = torch.randn(count, channels + _SOURCES, bins * 2, device=device)
        excitation = noise[:, :channels] + (2 * (self.mixing + mixing)) @ noise[:, channels:]
        excitation = excitation.view(count, channels, bins, 2)
        gain = (self.envelope + torch.einsum("nck,ckb->ncb", tilt, self.bumps)).exp()
        gain = gain * (excitation.square().sum(dim=3) + 0.1).rsqrt()
        spectrum = torch.view_as_complex(nn.functional.pad(excitation * gain[..., None], (0, 0, 1, 0)))
        shape = _unit(torch.fft.irfft(spectrum, self.length))
        size = shape.abs()
        shape = _unit(shape + skew * size + 0.3 * tails * shape * size + squash * (2 * shape).tanh())
        windows = self.level + level + (self.log_swing + log_swing).exp() * shape
        return windows.clamp(self.low, self.high)


class Discriminator(nn.Module):
    def __init__(self, features: int, conditions: int) -> None:
        super().__init__()
        self.layers = nn.Sequential(
            nn.Linear(features + conditions, _HIDDEN),
            nn.LeakyReLU(_SLOPE),
            nn.Linear(_HIDDEN, _HIDDEN),
            nn.LeakyReLU(_SLOPE),
            nn.Linear(_HIDDEN, 1),
        )

    def forward(self, features: Tensor, conditions: Tensor) -> Tensor:
        return self.layers(torch.cat([features, conditions], dim=1))[:, 0]


class ConditionedGan(Gan):
    generator: Generator

    def __init__(self, windows: Tensor, conditions: Tensor) -> None:
        self.space = FeatureSpace(windows)
        self.conditions, self.real = conditions, self.space(windows)
        self.generator = Generator(self.space.channels(windows), conditions.shape[1]).to(windows.device)
        self.discriminator = Discriminator(self.real.shape[1], conditions.shape[1]).to(windows.device)
        self.generator_optimiser, self.discriminator_optimiser = (
            torch.optim.Adam(network.parameters(), 2e-3, betas=(0.5, 0.99), fused=True)
            for network in (self.generator, self.discriminator)
        )

    def improve(self, chosen: Tensor, progress: float) -> dict[str, Tensor]:
        conditions, real = self.conditions[chosen], self.real[chosen]
        fake = (signal_features(self.generator(conditions)) - self.space.centre) / self.space.spread
        discriminator_loss = (
            softplus(-self.discriminator(real, conditions)).mean()
            + softplus(self.discriminator(fake.detach(), conditions)).mean()
        )
        descend(self.discriminator_optimiser, discriminator_loss)
        generator_loss = softplus(-self.discriminator(fake, conditions)).mean()
        energy = 2 * (fake - real).norm(dim=1).mean() - torch.pdist(fake).mean()
        descend(self.generator_optimiser, generator_loss + energy)
        return {"generator_loss": generator_loss, "discriminator_loss": discriminator_loss}

    def draw(self, conditions: Tensor) -> Tensor:
        return self.generator(conditions) * self.space.channels.spread + self.space.channels.centre
