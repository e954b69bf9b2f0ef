"""A member from a plug-in. All that it learns is named arrays, so it is saved as JSON like the others."""

from typing import Literal, Self

import numpy as np

from toolwear_ml.plugins import Plugin
from toolwear_ml.tracker.baseline import BaselineCurve
from toolwear_ml.tracker.cuts import Cuts, Examples
from toolwear_ml.tracker.relevance import Emphasis
from toolwear_ml.tracker.stored import Array, Stored
from toolwear_ml.tracker.trees import plain_inputs


class PluggedMember(Stored):
    kind: Literal["plugin"] = "plugin"
    plugin: Plugin
    level: Emphasis
    change: Emphasis
    state: dict[str, Array]

    @classmethod
    def fit(
        cls, plugin: Plugin, examples: Examples, baseline: BaselineCurve, level: Emphasis, change: Emphasis
    ) -> Self:
        member, inputs = plugin.load(), plain_inputs(examples.cuts, baseline, level, change)
        with plugin.blamed():
            fitted = cls(plugin=plugin, level=level, change=change, state=member.fit(inputs, examples.score.copy()))
            if not all(np.isfinite(values).all() for values in fitted.state.values()):
                raise ValueError("`fit` must return a dict of finite arrays")
        return fitted

    def score(self, cuts: Cuts, baseline: BaselineCurve) -> Array:
        member, inputs = self.plugin.load(), plain_inputs(cuts, baseline, self.level, self.change)
        with self.plugin.blamed():
            state = {name: values.copy() for name, values in self.state.items()}
            scores = np.asarray(member.predict(state, inputs), float)
            if scores.shape != (len(inputs),) or not np.isfinite(scores).all():
                raise ValueError("`predict` must return one finite score for each row")
        return scores
