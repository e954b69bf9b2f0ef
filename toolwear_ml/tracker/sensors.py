"""The estimate from the sensors: statistics in, a score for each cut out."""

from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
import pandas as pd

from toolwear_ml.records import CLASSIFIER_STAGE, CutTable
from toolwear_ml.tracker.baseline import BaselineCurve
from toolwear_ml.tracker.constants import CONSTANTS
from toolwear_ml.tracker.cuts import Cuts, cutter_numbers
from toolwear_ml.tracker.ensemble import Ensemble
from toolwear_ml.tracker.features import Features, require_statistics
from toolwear_ml.tracker.stored import Array, Mask, Stored
from toolwear_ml.tracker.usage import Usage

_VIEWS = ("level", "change", "highest", "lowest")


@dataclass(frozen=True)
class Reading:
    """A column for each of a table's `labels`, with `scores` as `Ensemble.scores` gives them.

    `missing` is the share of the statistics that a cut lacks, and `slack` how far a score may fall from its peak.
    """

    scores: Array
    missing: Array
    slack: float = 0.0


class SensorModel(Stored):
    """The ensemble has a `share` of the estimate, and the baseline the rest."""

    kind: Literal["ensemble"] = "ensemble"
    features: Features
    ensemble: Ensemble
    share: float

    @property
    def channels(self) -> list[str]:
        return self.features.channels

    @property
    def uses_classifier(self) -> bool:
        return CLASSIFIER_STAGE in self.channels

    def require_inputs(self, table: CutTable) -> None:
        """Refuse a table without a spread that the model reads, or without most of what it leans on."""
        statistics = [item for item in self.features.statistics if item.name != CLASSIFIER_STAGE]
        require_statistics(table, [item for item in statistics if item.is_spread])
        absent = np.array([item.name not in table.summaries for item in self.features.statistics])
        if self.ensemble.reliance(len(absent)) @ (absent & ~self.features.secondary) > 0.5:
            require_statistics(table, statistics)

    def read(self, table: CutTable, usage: Usage, baseline: BaselineCurve) -> Reading:
        values = self.features.read(table)
        return self._reading(with_statistics(cuts_of(table, usage), self.features, values, baseline), values, baseline)

    def read_without_each_channel(
        self, table: CutTable, usage: Usage, baseline: BaselineCurve
    ) -> tuple[Reading, dict[str, Reading]]:
        """Return the whole reading too. No statistic's views depend on another's, so they are made only twice."""
        values, bare = self.features.read(table), cuts_of(table, usage)
        heard, unheard = (with_statistics(bare, self.features, each, baseline) for each in (values, values * np.nan))
        channels = np.array([item.channel or item.name for item in self.features.statistics])

        def without(hidden: Mask) -> Reading:
            views = {name: np.where(hidden, getattr(unheard, name), getattr(heard, name)) for name in _VIEWS}
            return self._reading(replace(bare, **views), values * np.where(hidden, np.nan, 1), baseline)

        return self._reading(heard, values, baseline), {each: without(channels == each) for each in self.channels}

    def missing(self, values: pd.DataFrame) -> Array:
        """Return the share of what the members lean on that each cut lacks. It is 1 only if the cut was not heard."""
        absent = values.isna().to_numpy()
        return np.where(absent.all(axis=1), 1, np.minimum(absent @ self.ensemble.reliance(absent.shape[1]), 0.999))

    def _reading(self, cuts: Cuts, values: pd.DataFrame, baseline: BaselineCurve) -> Reading:
        return Reading(blended(self.ensemble.scores(cuts, baseline), cuts, baseline, self.share), self.missing(values))


def blended(sensed: Array, cuts: Cuts, baseline: BaselineCurve, share: float) -> Array:
    """Return the sensors' share of their scores and the rest of the baseline's."""
    scores = np.empty_like(sensed)
    for rows in cuts.by_cutter:
        age, exposure = cuts.age[rows], cuts.exposure[rows]
        path = baseline.path(age, exposure)
        # The members hold age at the oldest training cutter's, and steady signals must not stop wear for good.
        overtime = CONSTANTS.unsensed_overtime * (path - baseline.path(baseline.terms.held(age), exposure))
        lead = share * (sensed[:, rows] + overtime - path)
        # Wear does not heal, so a spike would stay for good: a sudden rise counts in full once it is repeated.
        scores[:, rows] = path + np.minimum(lead, np.c_[[0, 0], lead[:, :-1]] + CONSTANTS.sudden_rise)
    return scores


def unsensed(cuts: Cuts, baseline: BaselineCurve) -> Array:
    """Return the baseline's scores, in the shape of the ensemble's."""
    return np.tile(np.concatenate([baseline.path(cuts.age[own], cuts.exposure[own]) for own in cuts.by_cutter]), (2, 1))


def cuts_of(table: CutTable, usage: Usage) -> Cuts:
    """Return the table's cuts with their age and conditions, and no statistics yet."""
    labels, nothing = table.labels, np.empty((len(table.labels), 0))
    return Cuts(cutter_numbers(labels), usage.ages(labels)["age"].to_numpy(), usage.exposure(labels), *[nothing] * 4)


def with_statistics(cuts: Cuts, features: Features, values: pd.DataFrame, baseline: BaselineCurve) -> Cuts:
    return Cuts(cuts.cutter, cuts.age, cuts.exposure, *features.views(values, baseline.score(cuts.age, cuts.exposure)))
