import numpy as np
import pytest
import torch
from scipy.linalg import sqrtm

from toolwear_ml.balance.frechet import FeatureSpace, frechet_distance


def test_distance_equals_the_textbook_formula():
    random = np.random.default_rng(0)
    first, second = (random.normal(mean, 1, (50, 6)) @ random.normal(size=(6, 6)) for mean in (0, 1))
    a, b = np.cov(first.T), np.cov(second.T)
    expected = np.square(first.mean(0) - second.mean(0)).sum() + np.trace(a + b - 2 * sqrtm(a @ b).real)
    assert frechet_distance(torch.tensor(first), torch.tensor(second)) == pytest.approx(expected)


@pytest.mark.parametrize("count", [1, 3, 100])
def test_a_set_is_at_no_distance_from_itself(count):
    features = torch.randn(count, 20)
    assert frechet_distance(features, features) == pytest.approx(0, abs=1e-8)


@pytest.mark.parametrize(
    "spoil",
    [lambda w: w * 1.5, lambda w: w[..., torch.randperm(64)], lambda w: (w + w.roll(1, 2)) / 2],
    ids=["louder", "shuffled", "smoothed"],
)
def test_features_tell_spoiled_windows_from_fresh_ones(milled, spoil):
    real, fresh = (torch.from_numpy(milled((300,), seed=seed).values) for seed in (0, 1))
    space = FeatureSpace(real)
    assert frechet_distance(space(real), space(spoil(fresh))) > 5 * frechet_distance(space(real), space(fresh))
