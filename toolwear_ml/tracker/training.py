"""Fits the tracker's parts, holding out whole cutters to set the sensors' share and the interval."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy.special import expit

from toolwear_ml.records import CLASSIFIER_STAGE, CutTable
from toolwear_ml.tracker.baseline import BaselineCurve
from toolwear_ml.tracker.calibration import Calibration
from toolwear_ml.tracker.constants import CONSTANTS
from toolwear_ml.tracker.course import Course
from toolwear_ml.tracker.cuts import Examples, evenly
from toolwear_ml.tracker.early_life import early_life_is_measured, with_assumed_early_wear
from toolwear_ml.tracker.ensemble import Ensemble
from toolwear_ml.tracker.features import Features
from toolwear_ml.tracker.inspections import InspectionFilter
from toolwear_ml.tracker.relevance import Agreement, share_of_gains
from toolwear_ml.tracker.scale import WearScale
from toolwear_ml.tracker.sensors import SensorModel, blended, cuts_of, unsensed, with_statistics
from toolwear_ml.tracker.stored import Array, Indices, Mask
from toolwear_ml.tracker.usage import Usage

_MOST_CALIBRATION_CUTTERS = 120


@dataclass(frozen=True)
class _HeldOut:
    """One training cutter, as the parts that were fitted without it see it."""

    rows: Indices
    examples: Examples
    baseline: BaselineCurve
    sensed: Array
    heard: Mask

    def course(self, share: float) -> Course:
        cuts = self.examples.cuts
        scores = blended(self.sensed, cuts, self.baseline, share)
        return Course.of(scores, self.heard, cuts.age, cuts.exposure, self.baseline)

    def nearer(self, ensemble: Ensemble, baseline: BaselineCurve, lacking: float) -> "_HeldOut":
        """Return the estimate moved towards the final fit's by the share of the cutters that its own fit lacked."""
        return replace(
            self, sensed=self.sensed + lacking * (ensemble.scores(self.examples.cuts, baseline) - self.sensed)
        )

    def error_um(self, share: float) -> float:
        to_um = self.examples.scale.to_um
        return float(np.nanmean(np.abs(to_um(self.course(share).score) - to_um(self.examples.score))))


def fitted_parts(table: CutTable) -> dict[str, Any]:
    """Return the fields of a `Tracker`. Every cutter in `table` has measured wear."""
    usage, measured_um = Usage.fit(table.labels), table.labels["wear_um"].to_numpy(float)
    cuts, knows_early_life = cuts_of(table, usage), early_life_is_measured(table.labels)
    wear_um = measured_um if knows_early_life else with_assumed_early_wear(cuts, measured_um)
    scale = WearScale(typical_um=max(float(np.nanmean(wear_um)), 1.0))
    examples = Examples(cuts, scale.to_score(wear_um), scale)
    baseline = BaselineCurve.fit(examples.thinned(CONSTANTS.most_examples))

    features, examples, heard = with_features(table, examples, baseline)
    held_out = _hold_out(examples, heard, features)
    sensors, share = None, 0.0
    if (taught := taught_by(examples, heard)) and features.statistics:
        share = _sensor_share(Agreement.of(taught.cuts.level, taught).consensus, held_out)
        ensemble = Ensemble.fit(taught, baseline, features.secondary)
        sensors = SensorModel(features=features, ensemble=ensemble, share=share)
        held_out = [cutter.nearer(ensemble, baseline, 1 / len(held_out)) for cutter in held_out]

    courses = [(cutter.course(share), scale.to_score(measured_um[cutter.rows])) for cutter in held_out]
    inspections = InspectionFilter.fit(courses)
    return {
        "rig": table.rig,
        "usage": usage,
        "baseline": baseline,
        "sensors": sensors,
        "inspections": inspections,
        "calibration": Calibration.fit(courses, inspections),
        "highest_um": np.nanmax(measured_um),
        "assumed_until": 0.0 if knows_early_life else np.quantile(cuts.age[~np.isnan(measured_um)], 0.25),
    }


def with_features(table: CutTable, examples: Examples, baseline: BaselineCurve) -> tuple[Features, Examples, Mask]:
    """Return the features, the examples with their statistics, and which cuts have any."""
    cuts = examples.cuts
    features = Features.fit(table, baseline.score(cuts.age, cuts.exposure))
    values = features.read(table)
    heard = values.notna().any(axis=1).to_numpy() | (not features.statistics)
    read = replace(examples, cuts=with_statistics(cuts, features, values, baseline))
    if (taught := taught_by(read, heard)) is None:
        return features, read, heard
    is_stage = np.array([item.name == CLASSIFIER_STAGE for item in features.statistics], bool)
    if is_stage.any() and not _classifier_leads(taught, is_stage):
        plain = replace(table, summaries=table.summaries.drop(columns=CLASSIFIER_STAGE))
        return with_features(plain, examples, baseline)
    gains = share_of_gains(taught, baseline.terms.blocks(taught.cuts.age, taught.cuts.exposure)[0])
    if zeroing := np.interp(gains, CONSTANTS.ruling_gains, [0, 1]):
        features = features.model_copy(update={"zeroing": zeroing})
        read = replace(examples, cuts=with_statistics(cuts, features, values, baseline))
    return features, read, heard


def _classifier_leads(taught: Examples, is_stage: Mask) -> bool:
    """Return whether its stage follows wear better than age and every statistic: it is slow to carry along."""
    precision = Agreement.of(np.c_[taught.cuts.level, taught.cuts.age], taught).precision
    return bool(precision[:-1][is_stage].max() >= np.abs(precision).max())


def taught_by(examples: Examples, usable: Mask) -> Examples | None:
    score = np.where(usable, examples.score, np.nan)
    return None if np.isnan(score).all() else replace(examples, score=score).thinned(CONSTANTS.most_examples)


def _hold_out(examples: Examples, heard: Mask, features: Features) -> list[_HeldOut]:
    cutters, folds = examples.cuts.by_cutter, examples.folds(CONSTANTS.calibration_folds)
    chosen = [cutters[number] for number in evenly(np.arange(len(cutters)), _MOST_CALIBRATION_CUTTERS)]
    found = []
    for fold in np.unique(folds):
        if (measured := taught_by(examples, folds != fold)) is None:
            continue
        baseline, taught = BaselineCurve.fit(measured), taught_by(examples, heard & (folds != fold))
        ensemble = Ensemble.fit(taught, baseline, features.secondary) if taught and features.statistics else None
        for rows in (rows for rows in chosen if folds[rows[0]] == fold):
            own = examples[rows]
            sensed = ensemble.scores(own.cuts, baseline) if ensemble else unsensed(own.cuts, baseline)
            found.append(_HeldOut(rows, own, baseline, sensed, heard[rows]))
    return found


def _sensor_share(consensus: float, held_out: list[_HeldOut]) -> float:
    """Return the chance that the sensors help, from the cutters' consensus and their held-out errors."""
    without, with_sensors = (sum(cutter.error_um(share) for cutter in held_out) + 1e-9 for share in (0, 1))
    odds = CONSTANTS.sensor_odds + CONSTANTS.consensus_odds * np.fmin(consensus / CONSTANTS.full_consensus, 1)
    return float(expit(odds + CONSTANTS.odds_per_gain * (len(held_out) - 1) * np.log(without / with_sensors)))
