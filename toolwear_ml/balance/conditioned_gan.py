"""The GAN paper's future work: one GAN for all stages, conditioned on stage and cutting conditions."""

import torch
from torch import Tensor
from torch.nn.functional import softplus

from toolwear_ml import spill, training
from toolwear_ml.balance.adversarial import Gan
from toolwear_ml.balance.conditioned_networks import (
    ConditionedDiscriminator,
    ConditionedGenerator,
    log_spectrum,
)
from toolwear_ml.balance.frechet import FeatureSpace
from toolwear_ml.learners import PlainLearner

_GENERATOR_RATE, _DISCRIMINATOR_RATE = 4e-3, 2e-3
_BETAS = (0.5, 0.99)
_SPECTRUM_WEIGHT = 0.075
_BLUR = 0.3


class ConditionedGan(Gan):
    """The first `stages` columns of `conditions` are the stage, one-hot."""

    generator: ConditionedGenerator

    def __init__(self, windows: Tensor, conditions: Tensor, stages: int) -> None:
        device = training.best_device()
        typical = torch.from_numpy(spill.thinned(windows.numpy())).to(device)
        self.space = FeatureSpace(typical)
        features = self.space(windows)
        self.lessons = [windows, features, conditions]
        # A few cutters give a few points among all conditions. Blurred, they also teach what lies between.
        self.blur = _BLUR * (torch.arange(conditions.shape[1], device=device) >= stages)
        self.generator = ConditionedGenerator(self.space.channels(typical), len(self.blur))
        self.discriminator = ConditionedDiscriminator(windows.shape[1], features.shape[1], len(self.blur))
        self.generating = PlainLearner(self.generator.to(device), _GENERATOR_RATE, _BETAS)
        self.discriminating = PlainLearner(self.discriminator.to(device), _DISCRIMINATOR_RATE, _BETAS)

    def pace(self, progress: float) -> None:
        share = min(20 * progress, 1, 2 * (1.02 - progress))
        self.generating.set_rate(share * _GENERATOR_RATE)
        self.discriminating.set_rate(share * _DISCRIMINATOR_RATE)

    def improve(self, *batch: Tensor) -> dict[str, Tensor]:
        windows, real_features, conditions = batch
        real, conditions = self.space.channels(windows), self._blurred(conditions)
        twins = self.generator(conditions.repeat(2, 1))
        twin_features = self.space.of_standardised(twins)
        fake, fake_features = twins[: len(real)], twin_features[: len(real)]

        real_score = self.discriminator(real, real_features, conditions)
        fake_score = self.discriminator(fake.detach(), fake_features.detach(), conditions)
        discriminator_loss = softplus(-real_score).mean() + softplus(fake_score).mean()
        self.discriminating.descend(discriminator_loss)

        generator_loss = softplus(-self.discriminator(fake, fake_features, conditions)).mean()
        spectrum_loss = _energy_score(log_spectrum(twins), log_spectrum(real))
        matching_loss = _energy_score(twin_features, real_features) + _SPECTRUM_WEIGHT * spectrum_loss
        self.generating.descend(generator_loss + matching_loss)
        return {
            "generator_loss": generator_loss.detach(),
            "discriminator_loss": discriminator_loss.detach(),
            "matching_loss": matching_loss.detach(),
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
