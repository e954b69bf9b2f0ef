"""Training a recipe on one fold's training items."""

from collections.abc import Callable
from dataclasses import dataclass

import torch

from toolwear_ml import spill, training
from toolwear_ml.balance.resampling import resample
from toolwear_ml.classifiers.base import Network
from toolwear_ml.classifiers.classifier import HALVES, Blueprint, StageClassifier
from toolwear_ml.classifiers.networks import fit_network
from toolwear_ml.recipes import GANS, Recipe, plugins_of
from toolwear_ml.samples import Samples

_VIEW_BATCH = 64
_INNER_EFFORT, _WARM_EFFORT = 0.5, 0.25
_STACKER_BATCH, _STACKER_STEPS = 256, 100

Reuse = Callable[[str, str, Network, Callable[[], None]], None]
"""Given a name, a balancer, an untrained network and the call that trains it, leaves the network trained."""


def _always_train(name: str, balancer: str, network: Network, train: Callable[[], None]) -> None:
    train()


def train_classifier(
    recipe: Recipe,
    real: Samples,
    stages: int,
    *,
    synthetic: Samples | None = None,
    cross_fit: bool = False,
    monitor: training.Monitor = training.unmonitored,
    reuse: Reuse = _always_train,
) -> StageClassifier:
    """`real` holds measured items of training cutters only. An ensemble is always cross-fitted."""
    cutters = sorted(real.rows["cutter"].unique())
    _, channels, length = real.values.shape
    blueprint = Blueprint(
        recipe=recipe,
        channels=channels,
        length=length,
        stages=stages,
        first_half=cutters[::2],
        trained_on=cutters,
        plugins=tuple(plugin for plugin in plugins_of(recipe.name) if plugin.kind == "view"),
    )
    trainer = _Trainer(blueprint, synthetic, monitor, reuse)
    subset_balancer = _subset_balancer(recipe)
    networks = {}
    for kind in recipe.members:
        start, effort = None, 1.0
        if recipe.settings.warm_start and len(cutters) > 1:
            earlier = real[real.rows["cutter"].ne(cutters[-1]).to_numpy()]
            start, effort = trainer.member(f"{kind}.earlier", kind, earlier, subset_balancer), _WARM_EFFORT
        networks[kind] = trainer.member(kind, kind, real, recipe.balancer, effort, start)

    is_ensemble = len(recipe.members) > 1
    if cross_fit or is_ensemble:
        halves = blueprint.half_of(real.rows)
        for half in HALVES:
            others = real[halves != half] if (halves != half).any() else real
            for kind in recipe.members:
                networks[f"{kind}.{half}"] = trainer.member(
                    f"{kind}.{half}", kind, others, subset_balancer, _INNER_EFFORT
                )
    if is_ensemble:
        outputs = Samples(StageClassifier(blueprint, networks).out_of_fold_outputs(real), real.rows)
        networks["stacker"] = blueprint.network("stacker")
        trainer.fit("stacker", networks["stacker"], outputs, _STACKER_BATCH, _STACKER_STEPS, recipe.balancer != "none")
    return StageClassifier(blueprint, networks)


def possible_members(recipe: Recipe) -> list[tuple[str, str]]:
    """Return each name and balancer that `train_classifier` may pass to `reuse`."""
    subsets = [(f"{kind}.{part}", _subset_balancer(recipe)) for kind in recipe.members for part in ("earlier", *HALVES)]
    return [*((kind, recipe.balancer) for kind in recipe.members), *subsets]


def _subset_balancer(recipe: Recipe) -> str:
    # The GAN has seen every training cutter, so its windows would carry the missing ones into a subset.
    return "weights" if recipe.balancer in GANS else recipe.balancer


@dataclass(frozen=True)
class _Trainer:
    blueprint: Blueprint
    synthetic: Samples | None
    monitor: training.Monitor
    reuse: Reuse

    def member(
        self,
        name: str,
        kind: str,
        real: Samples,
        balancer: str,
        effort: float = 1,
        start: Network | None = None,
    ) -> Network:
        network = self.blueprint.network(kind)
        recipe, settings = self.blueprint.recipe, self.blueprint.recipe.settings

        def train() -> None:
            if start is None:
                network.fit_scales(torch.from_numpy(spill.thinned(real.values)).to(training.best_device()))
            else:
                network.load_state_dict(start.state_dict())
            balanced = self._balance(real, balancer)
            batch, epochs, most = (
                (settings.image_batch, settings.image_epochs, settings.image_steps)
                if recipe.reads_images
                else (_VIEW_BATCH, settings.view_epochs, settings.view_steps)
            )
            steps = max(round(effort * training.step_count(len(balanced), batch, epochs, most)), 1)
            self.fit(name, network, balanced, batch, steps, balancer == "weights")

        self.reuse(name, balancer, network, train)
        return network

    def fit(self, name: str, network: Network, samples: Samples, batch: int, steps: int, weighted: bool) -> None:
        def report(step: int, loss: torch.Tensor, accuracy: torch.Tensor) -> None:
            self.monitor(name, step, steps, training.finite(name, step, loss=loss, accuracy=accuracy))

        seed = self.blueprint.recipe.settings.seed
        fit_network(network, samples, batch=batch, steps=steps, weighted=weighted, seed=seed, report=report)

    def _balance(self, real: Samples, balancer: str) -> Samples:
        if balancer in GANS:
            if self.synthetic is None:
                raise ValueError(f"{self.blueprint.recipe.name} needs synthetic windows")
            return real + self.synthetic
        return (
            real if balancer in ("none", "weights") else resample(balancer, real, self.blueprint.recipe.settings.seed)
        )
