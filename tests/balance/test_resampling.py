import numpy as np
import pytest

from toolwear_ml.balance.resampling import class_weights, resample

BALANCERS = ["undersample", "augment", "smote"]


@pytest.mark.parametrize("balancer", BALANCERS)
@pytest.mark.parametrize("counts", [(3, 20, 9), (1, 20, 2), (0, 20, 4), (0, 20, 0)])
def test_every_stage_present_ends_equal(milled, balancer, counts):
    balanced = resample(balancer, milled(counts), seed=0)
    each = min(filter(None, counts)) if balancer == "undersample" else 20
    assert list(np.bincount(balanced.stages, minlength=3)) == [each if count else 0 for count in counts]
    assert balanced.values.dtype == np.float32
    assert np.isfinite(balanced.values).all()


@pytest.mark.parametrize("balancer", BALANCERS)
def test_the_seed_decides_the_result(milled, balancer):
    first, again, other = (resample(balancer, milled((5, 20)), seed).values for seed in (0, 0, 1))
    assert np.array_equal(first, again)
    assert not np.array_equal(first, other)


@pytest.mark.parametrize("balancer", BALANCERS)
def test_nothing_gives_nothing(milled, balancer):
    assert len(resample(balancer, milled((0, 0)), seed=0)) == 0


@pytest.mark.parametrize("balancer", ["augment", "smote"])
def test_a_missing_channel_stays_wholly_missing(milled, balancer):
    real = milled((8, 60))
    real.values[:, 0] = real.values[0, 1] = np.nan
    missing = np.isnan(resample(balancer, real, seed=0).values[len(real) :])
    assert np.array_equal(missing.any(axis=2), missing.all(axis=2))
    assert missing[:, 0].all()
    assert 0 < missing[:, 1].mean() < 1
    assert not missing[:, 2].any()


def test_smote_draws_on_the_line_between_two_items(milled):
    real = milled((2, 10))
    start, end = real.values[:2]
    made = resample("smote", real, seed=0).values[len(real) :]
    along = ((made - start) * (end - start)).sum(axis=(1, 2)) / np.square(end - start).sum()
    assert ((along > 0) & (along < 1)).all()
    np.testing.assert_allclose(made, start + along[:, None, None] * (end - start), rtol=1e-4)


def test_augmented_items_are_new_but_keep_level_and_swing(milled):
    real = milled((1, 30))
    balanced = resample("augment", real, seed=0)
    source, made = real.values[0], balanced.values[len(real) :]
    assert np.array_equal(balanced.values[: len(real)], real.values)
    assert len(np.unique(made, axis=0)) == len(made)
    np.testing.assert_allclose(made.mean(axis=2) / source.mean(axis=1), 1, atol=0.05)
    np.testing.assert_allclose(made.std(axis=2) / source.std(axis=1), 1, atol=0.25)


def test_class_weights_give_each_stage_the_same_total():
    stages = np.repeat([0, 1, 2], [2, 30, 8])
    np.testing.assert_allclose(np.bincount(stages, class_weights(stages, 3)[stages]), 40 / 3, rtol=1e-6)
