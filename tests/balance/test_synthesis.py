import json
from dataclasses import asdict

import numpy as np
import pytest
import torch

from toolwear_ml.balance import adversarial
from toolwear_ml.balance.paper_gan import PaperGan
from toolwear_ml.balance.synthesis import Synthesiser, synthesise
from toolwear_ml.errors import DivergedError
from toolwear_ml.settings import Settings
from toolwear_ml.training import best_device, unmonitored

BRIEF = Settings(gan_steps=2)
both_kinds = pytest.mark.parametrize("kind", ["gan", "cgan"])


def labels_of(samples, **conditions):
    return samples.rows.assign(wear_um=1.0, **conditions).drop(columns="stage").set_index(["cutter", "cut"])


@both_kinds
@pytest.mark.parametrize(("channels", "length"), [(1, 64), (3, 101)])
def test_minority_stages_are_filled_to_the_majority(milled, rig, kind, channels, length):
    real = milled((1, 12, 5), channels, length)
    synthesis = synthesise(kind, real, labels_of(real), rig, BRIEF)
    assert synthesis.samples.values.shape == (18, channels, length)
    assert synthesis.samples.values.dtype == np.float32
    assert np.isfinite(synthesis.samples.values).all()
    assert not (real + synthesis.samples).shortfall()
    quality = json.loads(json.dumps([asdict(stage) for stage in synthesis.quality], allow_nan=False))
    assert [(stage["stage"], stage["count"]) for stage in quality] == [("initial", 11), ("failure", 7)]


@both_kinds
@pytest.mark.parametrize("counts", [(0, 0, 0), (0, 9, 0), (4, 4, 4)])
def test_nothing_to_fill(milled, rig, kind, counts):
    real = milled(counts)
    synthesis = synthesise(kind, real, labels_of(real), rig, BRIEF)
    assert synthesis.samples.values.shape == (0, 3, 64)
    assert synthesis.quality == []


@both_kinds
def test_the_seed_decides_the_result(milled, rig, kind):
    real = milled((5, 9))
    first, again, other = (
        synthesise(kind, real, labels_of(real), rig, Settings(gan_steps=2, seed=seed)).samples.values
        for seed in (0, 0, 1)
    )
    assert np.array_equal(first, again)
    assert not np.array_equal(first, other)


@both_kinds
def test_missing_and_constant_channels(milled, rig, kind):
    real = milled((5, 9))
    real.values[:, 0] = real.values[:3, 1] = np.nan
    real.values[:, 2] = 7
    labels = labels_of(real, feed=np.nan, material=["steel", None] * 7)
    made = synthesise(kind, real, labels, rig, BRIEF).samples.values
    assert np.isnan(made[:, 0]).all()
    assert (made[:, 1].std(axis=1) > 0).all()
    assert (made[:, 2] == 7).all()


@both_kinds
def test_the_best_step_is_the_lowest_point_of_the_curve(milled, rig, kind):
    real, curve = milled((40, 50)), {}

    def monitor(name, step, steps, figures):
        curve[step] = figures["frechet"]

    [quality] = synthesise(kind, real, labels_of(real), rig, Settings(gan_epochs=3, gan_steps=0), monitor).quality
    assert list(curve) == [1, 2, 3, 4, 5, 6]
    assert quality.best_step == min(curve, key=curve.get)


def test_the_best_checkpoint_is_restored(milled):
    windows = torch.from_numpy(milled((8,)).values).to(best_device())
    gan, weights = PaperGan(windows, windows), []

    def distance(gan):
        weights.append(next(gan.generator.parameters()).clone())
        return abs(len(weights) - 2.0)

    assert adversarial.train(gan, len(windows), 4, distance, "gan", unmonitored) == 2
    assert torch.equal(next(gan.generator.parameters()), weights[1])
    assert not torch.equal(weights[1], weights[3])


@both_kinds
def test_a_loss_that_is_not_a_number_raises(milled, rig, kind):
    real = milled((5, 9))
    real.values[0, 0, 0] = np.inf
    with pytest.raises(DivergedError, match=kind):
        synthesise(kind, real, labels_of(real), rig, BRIEF)


def test_the_conditioned_gan_follows_stage_and_conditions(milled, rig):
    real = milled((60, 90, 60))
    deep = (real.rows["cutter"] == "odd").to_numpy()
    real.values[deep, 1] += 10
    labels = labels_of(real, depth=np.where(deep, 3.0, 1.0))
    synthesiser = Synthesiser("cgan", real, labels, rig, Settings(gan_steps=60))
    for stage in (0, 2):
        for chosen in (deep, ~deep):
            wanted = real.values[chosen & (real.stages == stage), 1]
            made = synthesiser.imitate(real.rows[chosen], labels, stage, 100)[:, 1]
            assert made.mean() == pytest.approx(wanted.mean(), abs=2.5)
            assert made.std(axis=1).mean() == pytest.approx(wanted.std(axis=1).mean(), rel=0.3)


def test_the_conditioned_gan_is_nearer_than_the_papers_and_passes_the_checks(milled, rig):
    real = milled((60, 160))
    [paper], [conditioned] = (
        synthesise(kind, real, labels_of(real), rig, Settings(gan_steps=40)).quality for kind in ("gan", "cgan")
    )
    assert conditioned.frechet < paper.frechet / 2
    assert not conditioned.collapsed
    assert not conditioned.copying
