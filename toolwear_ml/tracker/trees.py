"""The member that assumes no shape: extremely randomised trees, kept as plain arrays."""

from typing import Literal, Self

import numpy as np

from toolwear_ml.tracker.baseline import BaselineCurve
from toolwear_ml.tracker.constants import CONSTANTS
from toolwear_ml.tracker.cuts import Cuts, Examples
from toolwear_ml.tracker.relevance import Emphasis
from toolwear_ml.tracker.stored import Array, Indices, Stored

_LEAF = -1


class Trees(Stored):
    """All trees' nodes in one run. A node's `value` is its threshold, or in a leaf its score.

    A node's left child follows it, and its right child is `skip` nodes on.
    """

    kind: Literal["trees"] = "trees"
    level: Emphasis
    change: Emphasis
    roots: Indices
    column: Indices
    value: Array
    skip: Indices

    @classmethod
    def fit(cls, examples: Examples, baseline: BaselineCurve, level: Emphasis, change: Emphasis) -> Self:
        # Imported here, because predicting must not wait for scikit-learn.
        from sklearn import config_context
        from sklearn.tree import ExtraTreeRegressor

        inputs = plain_inputs(examples.cuts, baseline, level, change)
        # Trees ignore scale, so a column is emphasised by being offered more often.
        shares = np.r_[level.weights, change.weights] ** 2 + 1e-9
        drawn = np.searchsorted(shares.cumsum() / shares.sum(), (np.arange(60) + 0.5) / 60)
        offered = np.r_[drawn, np.repeat(np.arange(len(shares), inputs.shape[1]), 3)]
        shown = np.asfortranarray(inputs[:, offered], np.float32)
        random, trees = np.random.RandomState(0), []
        grower = ExtraTreeRegressor(min_samples_leaf=1 + len(shown) // 150, max_features=0.3, random_state=random)
        # Checking its parameters and making it a generator would take longer than growing a tree.
        with config_context(skip_parameter_validation=True):
            for seed in range(CONSTANTS.trees):
                random.seed(seed)
                trees.append(grower.fit(shown, examples.score, check_input=False).tree_)
        feature = np.concatenate([tree.feature for tree in trees])
        value = np.concatenate([np.where(tree.feature < 0, tree.value.ravel(), tree.threshold) for tree in trees])
        skip = np.concatenate([tree.children_right - np.arange(tree.node_count) for tree in trees])
        return cls(
            level=level,
            change=change,
            roots=np.cumsum([0, *(tree.node_count for tree in trees[:-1])]),
            column=np.where(feature < 0, _LEAF, offered[feature]),
            value=value.round(4),
            skip=skip.clip(min=0),
        )

    def score(self, cuts: Cuts, baseline: BaselineCurve) -> Array:
        inputs = plain_inputs(cuts, baseline, self.level, self.change)
        nodes, rows = np.tile(self.roots, (len(inputs), 1)), np.arange(len(inputs))[:, None]
        while (branching := self.column[nodes] != _LEAF).any():
            left = inputs[rows, self.column[nodes]] <= self.value[nodes]
            nodes += branching * np.where(left, 1, self.skip[nodes])
        return self.value[nodes].mean(axis=1)


def plain_inputs(cuts: Cuts, baseline: BaselineCurve, level: Emphasis, change: Emphasis) -> Array:
    """Return a row a cut: the emphasised levels and changes, age, the conditions, and last the baseline's score."""
    statistics = np.c_[cuts.level[:, level.columns], cuts.change[:, change.columns]]
    return np.c_[statistics, cuts.age, cuts.exposure, baseline.score(cuts.age, cuts.exposure)]
