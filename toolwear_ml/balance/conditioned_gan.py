"""The GAN paper's future work: one GAN for all stages, conditioned on stage and cutting conditions."""

import torch
from torch import Tensor
from torch.nn.functional import softplus

from toolwear_ml.balance.adversarial import Gan, descend
from toolwear_ml.balance.conditioned_networks import (
    ConditionedDiscriminator,
    ConditionedGenerator,
    log_spectrum,
)
from toolwear_ml.balance.frechet import FeatureSpace

_GENERATOR_RATE, _DISCRIMINATOR_RATE = 4e-3, 2e-3
_SPECTRUM_WEIGHT = 0.075
_BLUR = 0.3


class ConditionedGan(Gan):
    """The first `stages` columns of `conditions` are the stage, one-hot."""

    generator: ConditionedGenerator

    def __init__(self, windows: Tensor, conditions: Tensor, stages: int) -> None:
        self.space = FeatureSpace(windows)
        self.windows, self.features, self.conditions = windows, self.space(windows), conditions
        # A few cutters give a few points among all conditions. Blurred, they also teach what lies between.
        self.blur = _BLUR * (torch.arange(conditions.shape[1], device=windows.device) >= stages)
        self.generator = ConditionedGenerator(self.space.channels(windows), len(self.blur)).to(windows.device)
        self.discriminator = ConditionedDiscriminator(windows.shape[1], self.features.shape[1], len(self.blur))
        self.generator_optimiser, self.discriminator_optimiser = (
            torch.optim.Adam(network.to(windows.device).parameters(), betas=(0.5, 0.99), fused=True)
            for network in (self.generator, self.discriminator)
        )

    def improve(self, chosen: Tensor, progress: float) -> dict[str, Tensor]:
        pace = min(20 * progress, 1, 2 * (1.02 - progress))
        self.generator_optimiser.param_groups[0]["lr"] = pace * _GENERATOR_RATE
        self.discriminator_optimiser.param_groups[0]["lr"] = pace * _DISCRIMINATOR_RATE

        conditions = self._blurred(self.conditions[chosen])
        real, real_features = self.space.channels(self.windows[chosen]), self.features[chosen]
        twins = self.generator(conditions.repeat(2, 1))
        twin_features = self.space.of_standardised(twins)
        fake, fake_features = twins[: len(chosen)], twin_features[: len(chosen)]

        real_score = self.discriminator(real, real_features, conditions)
        fake_score = self.discriminator(fake.detach(), fake_features.detach(), conditions)
        discriminator_loss = softplus(-real_score).mean() + softplus(fake_score).mean()
        descend(self.discriminator_optimiser, discriminator_loss)

        generator_loss = softplus(-self.discriminator(fake, fake_features, conditions)).mean()
        spectrum_loss = _energy_score(log_spectrum(twins), log_spectrum(real))
        matching_loss = _energy_score(twin_features, real_features) + _SPECTRUM_WEIGHT * spectrum_loss
        descend(self.generator_optimiser, generator_loss + matching_loss)
        return {
            "generator_loss": generator_loss,
            "discriminator_loss": discriminator_loss,
            "matching_loss": matching_loss,
        }

    def draw(self, conditions: Tensor) -> Tensor:
        channels = self.space.channels
        return self.generator(self._blurred(conditions)) * channels.spread + channels.centre

    def _blurred(self, conditions: Tensor) -> Tensor:
        return conditions + self.blur * torch.randn_like(conditions)


def _energy_score(twins: Tensor, real: Tensor) -> Tensor:
    """Pulls two fakes to a real window and pushes them apart: least when they vary as real ones do."""
    first, second = twins.flatten(1).chunk(2)
    real = real.flatten(1)
    return ((first - real).norm(dim=1) + (second - real).norm(dim=1) - (first - second).norm(dim=1)).mean()
