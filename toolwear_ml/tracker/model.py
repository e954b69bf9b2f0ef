"""The wear tracker: fitted on whole cutters, then run along a new one cut by cut."""

from dataclasses import replace
from typing import Annotated, Any, Self

import numpy as np
import pandas as pd
from pydantic import Field, model_validator

from toolwear_ml.errors import InputError
from toolwear_ml.operations import Operations
from toolwear_ml.plugins import Plugin
from toolwear_ml.records import CLASSIFIER_STAGE, CutTable, stage_of
from toolwear_ml.tracker.baseline import BaselineCurve
from toolwear_ml.tracker.calibration import Calibration
from toolwear_ml.tracker.constants import CONSTANTS, Z_90
from toolwear_ml.tracker.course import Course
from toolwear_ml.tracker.cuts import Cuts
from toolwear_ml.tracker.follower import Follower
from toolwear_ml.tracker.inspections import InspectionFilter
from toolwear_ml.tracker.life import Forecast
from toolwear_ml.tracker.migration import SavedRegression, migrated
from toolwear_ml.tracker.sensors import Reading, SensorModel, cuts_of, unsensed
from toolwear_ml.tracker.stored import Array
from toolwear_ml.tracker.training import fitted_parts


class Tracker(Follower):
    """`highest_um` is the most wear measured in training. Below the age `assumed_until`, none was measured."""

    baseline: BaselineCurve
    sensors: Annotated[SensorModel | SavedRegression, Field(discriminator="kind")] | None
    inspections: InspectionFilter
    calibration: Calibration
    highest_um: float
    assumed_until: float

    def __repr__(self) -> str:
        return f"<Tracker: sensors carry {self.sensor_share:.0%} of the weight; {self.rig.brief}>"

    __str__ = __repr__

    @model_validator(mode="before")
    @classmethod
    def _migrate(cls, fields: Any) -> Any:
        try:
            return migrated(fields) if isinstance(fields, dict) and "design" in fields else fields
        except (LookupError, TypeError) as error:
            raise ValueError(f"This is no whole tracker of version 0.2: {error!r}") from error

    @classmethod
    def fit(cls, table: CutTable, classifier_stage: pd.Series | None = None) -> Self:
        """`classifier_stage` is the classifiers' out-of-fold expected stage of each cut."""
        if not (cutters := table.labelled_cutters):
            raise InputError("No cutter has measured wear on a usable cut. Add a wear table to a cutter's folder.")
        table = _with_stage(table, classifier_stage)
        operations = Operations.fit(table)
        return cls(**fitted_parts(operations.levelled(table.of(cutters))), operations=operations)

    @property
    def sensor_share(self) -> float:
        return self.sensors.share if self.sensors else 0.0

    @property
    def uses_classifier(self) -> bool:
        return self.sensors is not None and self.sensors.uses_classifier

    @property
    def plugins(self) -> tuple[Plugin, ...]:
        """The members that plug-ins gave it."""
        return self.sensors.ensemble.plugins if isinstance(self.sensors, SensorModel) else ()

    def drivers(self, table: CutTable) -> pd.DataFrame:
        """Return how far each cut's estimate moves, in µm, when a channel is hidden and the baseline stands in."""
        if self.sensors is None:
            return pd.DataFrame(index=table.labels.index)
        table = self._levelled(table)
        to_um = self.baseline.scale.to_um
        whole, hidden = self.sensors.read_without_each_channel(table, self.usage, self.baseline)
        moves = {channel: to_um(whole.scores[0]) - to_um(reading.scores[0]) for channel, reading in hidden.items()}
        return pd.DataFrame(moves, table.labels.index)

    def rows(self, table: CutTable, risk: float, classifier_stage: pd.Series | None, at_once: bool) -> pd.DataFrame:
        table = self._levelled(_with_stage(table, classifier_stage))
        self.usage.require_inputs(table.labels)
        cuts, scale = cuts_of(table, self.usage), self.baseline.scale
        measured_um = table.labels["wear_um"].to_numpy(float)
        score, spread = self._estimate(table, cuts)
        latest_um = table.labels["wear_um"].groupby("cutter").ffill()
        if at_once:
            noise = np.sqrt(self.inspections.variances[-1])
            score = np.where(np.isnan(measured_um), score, scale.to_score(measured_um))
            spread = np.where(np.isnan(measured_um), spread, np.minimum(spread, noise))
        else:
            latest_um = latest_um.groupby("cutter").shift()
        most_um = max(CONSTANTS.most_wear_limits * self.rig.limit_um, self.highest_um)
        ceiling_um = np.fmax(most_um, latest_um.to_numpy(float))
        wear_um = np.fmax(np.minimum(scale.to_um(score), ceiling_um), latest_um.to_numpy(float))
        score = scale.to_score(wear_um)
        found = {
            "wear_um": wear_um,
            "low_um": np.minimum(scale.to_um(score - Z_90 * spread), wear_um),
            "high_um": np.clip(scale.to_um(score + Z_90 * spread), wear_um, ceiling_um + self.rig.limit_um),
            "stage": np.array(self.rig.stage_names)[stage_of(wear_um, self.rig)],
        }
        forecast = Forecast(self.usage, self.baseline, self.inspections, self.rig.limit_um, risk)
        pace = self.usage.ages(table.labels)["pace"].to_numpy()
        return pd.DataFrame(found | forecast.columns(score, spread, cuts.age, pace, cuts.exposure), table.labels.index)

    def _estimate(self, table: CutTable, cuts: Cuts) -> tuple[Array, Array]:
        """Return each cut's score and spread, given the measurements of earlier cuts."""
        reading = self._read(table, cuts)
        measured = self.baseline.scale.to_score(table.labels["wear_um"].to_numpy(float))
        heard = reading.missing < 1
        # The held-out errors say nothing of these cases, so each widens the interval.
        untried = self.usage.unfamiliar(table.labels) + np.maximum(1 - cuts.age / (self.assumed_until + 1e-12), 0)
        by_age = 1 - self.sensor_share * (1 - CONSTANTS.unsensed_overtime)
        score, spread = np.empty((2, len(heard)))
        for rows in cuts.by_cutter:
            course = Course.of(
                reading.scores[:, rows], heard[rows], cuts.age[rows], cuts.exposure[rows], self.baseline, reading.slack
            )
            widening = np.sqrt(1 + reading.missing[rows])
            unknown = self.inspections.straying(course.unheard) + CONSTANTS.default_spread**2 * untried[rows]
            unknown += (by_age * CONSTANTS.overtime_spread * self.baseline.overtime(cuts.age[rows])) ** 2
            uninspected = np.sqrt((widening * self.calibration.spread(course)) ** 2 + unknown)
            corrected, narrowed = self.inspections.follow(course, measured[rows])
            score[rows] = np.where(np.isnan(corrected), course.score, corrected)
            spread[rows] = np.fmin(uninspected, widening * self.calibration.inspected_factor * narrowed)
        return score, np.maximum(spread, CONSTANTS.least_spread)

    def _read(self, table: CutTable, cuts: Cuts) -> Reading:
        if self.sensors is None:
            return Reading(unsensed(cuts, self.baseline), np.zeros_like(cuts.age))
        self.sensors.require_inputs(table)
        if table.summaries.index.empty:
            table = replace(table, summaries=table.labels[[]])
        return self.sensors.read(table, self.usage, self.baseline)


def _with_stage(table: CutTable, classifier_stage: pd.Series | None) -> CutTable:
    """Return the table with the classifiers' stage as one more statistic."""
    if classifier_stage is None or classifier_stage.empty:
        return table
    stage = classifier_stage.reindex(table.summaries.index).astype(float).where(table.summaries.notna().any(axis=1))
    return replace(table, summaries=table.summaries.assign(**{CLASSIFIER_STAGE: stage}))
