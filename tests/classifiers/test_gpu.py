import numpy as np
import pandas as pd
import pytest
import torch

from toolwear_ml import training
from toolwear_ml.balance.synthesis import synthesise
from toolwear_ml.classifiers.fitting import train_classifier
from toolwear_ml.errors import DivergedError
from toolwear_ml.learners import PlainLearner
from toolwear_ml.recipes import Recipe
from toolwear_ml.rig import Rig
from toolwear_ml.samples import Samples
from toolwear_ml.settings import Settings

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")

BRIEF = Settings(gan_steps=25, view_steps=25, image_steps=25)
RIG = Rig(channels=("a", "b", "c"), sample_rate_hz=1000, stage_limits_um=(66, 165), wear_limit_um=165)


def outcome(name):
    """A GAN's windows or a classifier's weights, from simulated noise in which one channel moves in steps."""
    rows = pd.DataFrame({"cutter": ["a", "b"] * 150, "cut": range(300), "stage": [0] * 100 + [1] * 200})
    values = np.random.default_rng(0).standard_normal((300, 3, 256), np.float32)
    values[:, 2] = values[:, 2, ::4].repeat(4, axis=1)
    real = Samples(values, rows)
    if name in ("gan", "cgan"):
        return torch.from_numpy(
            synthesise(name, real, rows.set_index(["cutter", "cut"])[[]], RIG, BRIEF).samples.values
        )
    networks = train_classifier(Recipe.parse(name, BRIEF), real, 2).networks.values()
    return torch.cat([weights.flatten() for network in networks for weights in network.parameters()])


@pytest.mark.parametrize("name", ["gan", "cgan", "weights-ensemble", "none-gasf:image_magnitude=true", "none-mtf"])
def test_neither_the_graph_nor_streaming_changes_the_result(name, monkeypatch):
    replayed = outcome(name)
    assert torch.equal(outcome(name), replayed)

    monkeypatch.setattr(training, "memory_budget", lambda device: 0)
    assert torch.equal(outcome(name), replayed)

    monkeypatch.setattr(training, "replayed", lambda step, device: step)
    assert torch.equal(outcome(name), replayed)


def test_a_replayed_step_sees_new_batches_new_rates_and_fresh_noise():
    layer = torch.nn.Linear(1, 1, bias=False, device="cuda")
    learning, calls = PlainLearner(layer, 1.0), []

    def step(batch):
        calls.append(batch)
        learning.descend(layer.weight.sum())
        return {"batch": batch + 0, "noise": torch.randn_like(batch)}

    run, start, seen = training.replayed(step, torch.device("cuda")), layer.weight.item(), []
    for number in range(8):
        learning.set_rate(number)
        seen.append([figure.item() for figure in run(torch.tensor(float(number), device="cuda")).values()])

    assert len(calls) == 3
    assert [batch for batch, _ in seen] == list(range(8))
    assert len({noise for _, noise in seen}) == 8
    assert start - layer.weight.item() == pytest.approx(sum(range(8)), rel=1e-3)


def test_a_loss_that_stops_being_a_number_inside_the_graph_raises(monkeypatch):
    set_rate, rates = PlainLearner.set_rate, iter([1e-3] * 10)
    monkeypatch.setattr(PlainLearner, "set_rate", lambda learning, _: set_rate(learning, next(rates, torch.nan)))

    with pytest.raises(DivergedError, match="step 12"):
        outcome("none-fft")
