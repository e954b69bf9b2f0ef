"""Filling minority stages with windows from a GAN."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
import torch
from numpy.typing import NDArray

from toolwear_ml import spill, training
from toolwear_ml.balance.adversarial import BATCH, Gan, train
from toolwear_ml.balance.conditioned_gan import ConditionedGan
from toolwear_ml.balance.conditions import ConditionCoder
from toolwear_ml.balance.frechet import FeatureSpace, frechet_distance
from toolwear_ml.balance.gaps import complete_windows
from toolwear_ml.balance.paper_gan import PaperGan
from toolwear_ml.balance.quality import Quality, judge
from toolwear_ml.balance.resampling import made_up
from toolwear_ml.rig import Rig
from toolwear_ml.samples import Samples
from toolwear_ml.settings import Settings

_CHECKPOINT_WINDOWS = 256
_DRAWN = 1024


@dataclass(frozen=True)
class Synthesis:
    """Just the synthetic windows, and a verdict on each stage that they fill."""

    samples: Samples
    quality: list[Quality]


def synthesise(
    kind: str,
    real: Samples,
    labels: pd.DataFrame,
    rig: Rig,
    settings: Settings,
    monitor: training.Monitor = training.unmonitored,
) -> Synthesis:
    """`kind` is `gan` or `cgan`. `real` holds the measured windows of training cutters only."""
    synthetic = real[np.arange(0)]
    if not len(real) or not real.shortfall():
        return Synthesis(synthetic, [])
    synthesiser = Synthesiser(kind, real, labels, rig, settings, monitor)
    for stage, count in real.shortfall().items():
        synthetic += made_up(synthesiser.imitate(real.rows, labels, stage, count), stage)
    return Synthesis(synthetic, judge(real, synthetic, rig.stage_names, synthesiser.best_steps))


class Synthesiser:
    """Trains, on being made, the GANs that draw the minority stages of `real`."""

    def __init__(
        self,
        kind: str,
        real: Samples,
        labels: pd.DataFrame,
        rig: Rig,
        settings: Settings,
        monitor: training.Monitor = training.unmonitored,
    ) -> None:
        if kind not in ("gan", "cgan"):
            raise ValueError(f"`{kind}` is neither gan nor cgan")
        self.gans: dict[int, Gan] = {}
        self.best_steps: dict[int, int] = {}
        self.seed = settings.seed
        self.coder = ConditionCoder(real.rows, labels, len(rig.stage_names))
        self.scratch = real.scratch
        self.never_recorded = np.all([np.isnan(piece).all(axis=(0, 2)) for piece in spill.pieces(real.values)], axis=0)

        windows, conditions = complete_windows(real), self.coder(real.rows, labels)
        space = FeatureSpace(torch.from_numpy(spill.thinned(windows.numpy())))
        features = space(windows)
        members = {stage: np.flatnonzero(real.stages == stage) for stage in real.shortfall()}
        steps = {
            stage: training.step_count(len(chosen), BATCH, settings.gan_epochs, settings.gan_steps)
            for stage, chosen in members.items()
        }

        def fit(gan: Gan, name: str, items: int, stages: list[int]) -> None:
            def distance(gan: Gan) -> float:
                # The same noise at every checkpoint, so that luck does not choose one.
                with training.seeded(self.seed):
                    drawn = [gan.generate(conditions[_spread(members[s], _CHECKPOINT_WINDOWS)]) for s in stages]
                pairs = zip(stages, drawn, strict=True)
                return float(np.mean([frechet_distance(features[members[s]], space(made)) for s, made in pairs]))

            best_step = train(gan, items, sum(steps[stage] for stage in stages), distance, name, monitor)
            self.gans |= dict.fromkeys(stages, gan)
            self.best_steps |= dict.fromkeys(stages, best_step)

        with training.seeded(self.seed):
            if kind == "cgan":
                gan: Gan = ConditionedGan(windows, conditions, self.coder.stages)
                fit(gan, kind, len(real), list(members))
            else:
                for stage, chosen in members.items():
                    own = spill.joined(spill.pieces(windows.numpy(), chosen), real.scratch)
                    gan = PaperGan(torch.from_numpy(own), windows)
                    fit(gan, f"{kind} {rig.stage_names[stage]}", len(chosen), [stage])

    def imitate(self, rows: pd.DataFrame, labels: pd.DataFrame, stage: int, count: int) -> NDArray[np.float32]:
        """`count` windows of a stage, under the cutting conditions of that stage's `rows`."""
        chosen = _spread(np.flatnonzero(rows["stage"] == stage), count)
        conditions = self.coder(rows.iloc[chosen], labels)
        with training.seeded(self.seed + 1 + stage):
            windows = spill.joined(
                (self.gans[stage].generate(part).numpy() for part in conditions.split(_DRAWN)), self.scratch
            )
        windows[:, self.never_recorded] = np.nan
        return windows


def _spread(indices: NDArray[np.intp], count: int) -> NDArray[np.intp]:
    return indices[np.arange(count) * len(indices) // count]
