import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn import metrics

from toolwear_ml.errors import InputError
from toolwear_ml.evaluation.folds import classifier_groups, tracker_groups
from toolwear_ml.evaluation.stages import StageScore, pooled
from toolwear_ml.experiment import CATALOGUE
from toolwear_ml.recipes import Recipe
from toolwear_ml.rig import Rig
from toolwear_ml.settings import Settings


@given(st.lists(st.tuples(st.integers(0, 3), st.integers(0, 3)), min_size=1))
def test_scores_equal_scikit_learns_over_the_stages_present(pairs):
    true, predicted = np.array(pairs).T
    present = np.unique(true)

    score = StageScore.of(true, predicted, 4)

    assert score.accuracy == pytest.approx(metrics.accuracy_score(true, predicted))
    assert score.macro_f1 == pytest.approx(metrics.f1_score(true, predicted, labels=present, average="macro"))
    assert score.recall[present] == pytest.approx(metrics.recall_score(true, predicted, labels=present, average=None))
    assert np.isnan(np.delete(score.recall, present)).all()


def test_a_stage_that_training_lacked_is_not_a_zero_in_its_fold_but_counts_when_pooled():
    lacking = StageScore.of([0, 1, 2], [0, 1, 1], 3, untaught=(2,))

    assert np.isnan(lacking.recall[2])
    assert lacking.macro_f1 == pytest.approx((1 + 2 / 3) / 2)
    assert pooled([lacking, StageScore.of([2], [2], 3)]).recall[2] == 0.5


@given(st.integers(2, 60), st.integers(2, 12))
def test_folds_hold_each_cutter_out_once_and_contain_the_trackers_groups(count, most):
    cutters = [f"c{number}" for number in range(count)]

    groups = classifier_groups(cutters, most)

    assert 2 <= len(groups) <= most
    assert sorted(cutter for group in groups for cutter in group) == sorted(cutters)
    assert all(any(set(own) <= set(group) for group in groups) for own in tracker_groups(cutters))


def test_a_recipe_carries_its_own_settings_and_stages():
    rig = Rig(channels=("a",), sample_rate_hz=1, stage_limits_um=(66, 165), wear_limit_um=165)

    recipe = Recipe.parse("none-gasf:severe_stage=true:image_channels=Fx+Fz", Settings.resolve({"preset": "paper"}))

    assert (recipe.settings.image_channels, recipe.settings.image_size) == (["Fx", "Fz"], 256)
    assert recipe.staged(rig).stage_limits_um == (66, 132, 165)
    assert all(Recipe.parse(name, Settings()).name == name for name in CATALOGUE)


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("gan", "not a recipe"),
        ("gan-gasf", "windows, not images"),
        ("none-fft:sed=1", "Did you mean `seed`"),
        ("none-fft:seed=x", "valid integer"),
        ("none-fft:max_folds=2", "whole run"),
    ],
)
def test_a_bad_recipe_is_refused_with_its_cause(name, cause):
    with pytest.raises(InputError, match=cause):
        Recipe.parse(name, Settings())
