import numpy as np
import pandas as pd
import pytest
import torch

from toolwear_ml import spill
from toolwear_ml.balance.resampling import resample
from toolwear_ml.balance.synthesis import synthesise
from toolwear_ml.classifiers.fitting import train_classifier
from toolwear_ml.classifiers.predictions import predict_items
from toolwear_ml.recipes import GANS, Recipe
from toolwear_ml.rig import Rig
from toolwear_ml.samples import Samples
from toolwear_ml.settings import Settings

BRIEF = Settings(gan_steps=2, view_steps=4, image_steps=4, cwt_scales=4)
RIG = Rig(channels=("a", "b"), sample_rate_hz=1000, stage_limits_um=(66, 165), wear_limit_um=165)
CUTS = pd.MultiIndex.from_product([["a", "b"], range(12)], names=["cutter", "cut"])
LABELS = pd.DataFrame({"wear_um": ([50.0] * 4 + [100.0] * 8) * 2}, CUTS)


@pytest.fixture(autouse=True)
def pieces_of_20_items(monkeypatch):
    monkeypatch.setattr(spill, "_PIECE_BYTES", 20 * 2 * 64 * 4)


def simulated(scratch):
    values = np.random.default_rng(0).standard_normal((len(CUTS), 4, 2, 64), np.float32)
    values[1, :, 0] = np.nan
    return Samples.of_cuts(zip(CUTS, values, strict=True), LABELS["wear_um"], RIG, scratch)


def outcome(recipe, real):
    gan = recipe.balancer in GANS
    synthetic = synthesise(recipe.balancer, real, LABELS, RIG, BRIEF).samples if gan else None
    classifier = train_classifier(recipe, real, 3, synthetic=synthetic)
    weights = {name: network.state_dict() for name, network in classifier.networks.items()}
    return weights, predict_items(classifier, real, np.ones(len(real), bool))


@pytest.mark.parametrize("name", ["gan-ensemble", "cgan-fft", "smote-fft", "augment-time", "undersample-gasf"])
def test_from_disk_it_learns_the_same_weights_as_in_memory(name, tmp_path, monkeypatch):
    recipe, in_memory = Recipe.parse(name, BRIEF), simulated(tmp_path)
    expected_weights, expected_items = outcome(recipe, in_memory)
    monkeypatch.setattr(spill, "memory_budget", lambda: 1)
    on_disk = simulated(tmp_path)

    weights, items = outcome(recipe, on_disk)

    assert [isinstance(each.values, np.memmap) for each in (in_memory, on_disk)] == [False, True]
    torch.testing.assert_close(weights, expected_weights, rtol=0, atol=0)
    pd.testing.assert_frame_equal(items, expected_items, check_exact=True)


@pytest.mark.parametrize("balancer", ["undersample", "augment", "smote"])
def test_a_balanced_set_stays_on_disk_and_leaves_no_file(balancer, tmp_path, monkeypatch):
    monkeypatch.setattr(spill, "memory_budget", lambda: 1)

    balanced = resample(balancer, simulated(tmp_path / "scratch"), seed=0)

    assert isinstance(balanced.values, np.memmap)
    assert len(balanced.values) == len(balanced.rows)
    assert not balanced.shortfall()
    assert not list((tmp_path / "scratch").iterdir())


def test_without_a_scratch_folder_nothing_goes_to_disk(monkeypatch):
    monkeypatch.setattr(spill, "memory_budget", lambda: 1)

    assert not isinstance(simulated(None).values, np.memmap)


def test_statistics_come_from_one_piece_spread_over_the_chosen_items():
    values = np.arange(100, dtype=np.float32)[:, None, None] * np.ones((2, 64), np.float32)

    assert spill.thinned(values)[:, 0, 0].tolist() == list(range(0, 100, 5))
    assert spill.thinned(values, values[:, 0, 0] >= 90)[:, 0, 0].tolist() == list(range(90, 100))
