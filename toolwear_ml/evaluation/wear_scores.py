"""The figures of a tracker evaluation, from its held-out predictions."""

from collections.abc import Collection

import numpy as np
import pandas as pd

from toolwear_ml.evaluation.lives import PHM_RANGE_UM, last_cuts_at, phm_score, rule_outcome
from toolwear_ml.evaluation.stages import StageScore
from toolwear_ml.records import stage_of
from toolwear_ml.rig import Rig
from toolwear_ml.tracker.constants import COVERAGE

ESTIMATES = {"": "wear_um", "no_sensor_": "no_sensor_um", "forest_": "forest_um"}
INTERVALS = {"": ("low_um", "high_um"), "no_sensor_": ("no_sensor_low_um", "no_sensor_high_um")}
ALPHA = 0.2
_LATE_SHARE_OF_LIFE = 0.25


def wear_scores(predictions: pd.DataFrame) -> dict[str, float]:
    """Errors and coverage over the measured cuts; late is the last quarter of a cutter's record."""
    cuts = predictions.dropna(subset="measured_um")
    covered = cuts["measured_um"].between(cuts["low_um"], cuts["high_um"])
    late = cuts["cut"] >= (1 - _LATE_SHARE_OF_LIFE) * cuts.groupby("cutter")["cut"].transform("max")
    return {
        **{f"{name}mae_um": (cuts[column] - cuts["measured_um"]).abs().mean() for name, column in ESTIMATES.items()},
        **_interval_scores(cuts),
        "late_coverage": covered[late].mean(),
        "cuts": len(cuts),
    }


def _interval_scores(cuts: pd.DataFrame) -> dict[str, float]:
    """Return coverage, width, and Winkler's score: the width, and a penalty for each µm by which it misses."""
    scores = {}
    # An evaluation that version 0.2 stored has no interval of the no-sensor model.
    for name, (low, high) in ((name, bounds) for name, bounds in INTERVALS.items() if bounds[0] in cuts):
        width, miss = (
            cuts[high] - cuts[low],
            (cuts["measured_um"].clip(cuts[low], cuts[high]) - cuts["measured_um"]).abs(),
        )
        scores[f"{name}coverage"] = (miss == 0).mean()
        scores[f"{name}width_um"] = width.mean()
        scores[f"{name}interval_score_um"] = (width + 2 / (1 - COVERAGE) * miss).mean()
    return scores


def stage_scores(predictions: pd.DataFrame, rig: Rig) -> dict[str, float]:
    """Macro-F1 over the stages that were measured."""
    cuts = predictions.dropna(subset="measured_um")
    stages = stage_of(cuts["measured_um"], rig)
    return {
        f"{name}stage_macro_f1": StageScore.of(stages, stage_of(cuts[column], rig), len(rig.stage_names)).macro_f1
        for name, column in ESTIMATES.items()
    }


def life_scores(predictions: pd.DataFrame, methods: Collection[str] = ("", "no_sensor_")) -> dict[str, float]:
    """Errors of what is left, over the cuts before the limit of the cutters that pass it.

    α-λ accuracy is the share of those cuts at which cuts left is right within `ALPHA` of itself, or one cut.
    """
    cuts = predictions.dropna(subset="true_cuts_left")
    if cuts.empty:
        return {}
    scores = {
        f"{name}{unit}_left_mae": (cuts[f"{name}{unit}_left"] - cuts[f"true_{unit}_left"]).abs().mean()
        for name in methods
        for unit in ("cuts", "minutes")
        if f"true_{unit}_left" in cuts
    }
    allowed = np.maximum(ALPHA * cuts["true_cuts_left"], 1)
    for name in methods:
        scores[f"{name}alpha_lambda"] = ((cuts[f"{name}cuts_left"] - cuts["true_cuts_left"]).abs() <= allowed).mean()
    covered = cuts["true_cuts_left"].between(cuts["cuts_left_low"], cuts["cuts_left_high"])
    return scores | {"cuts_left_coverage": covered.mean()}


def phm_scores(predictions: pd.DataFrame, history: pd.DataFrame, rig: Rig) -> dict[str, float]:
    """The mean over cutters worn through PHM 2010's range, on rigs whose limits are that range."""
    if (rig.stage_limits_um[:1], rig.wear_limit_um) != (PHM_RANGE_UM[:1], PHM_RANGE_UM[1]):
        return {}
    measured = history["wear_um"].dropna()
    estimates = predictions.set_index(["cutter", "cut"])
    cutters = measured[measured > PHM_RANGE_UM[1]].index.unique("cutter")
    return {
        f"{name}phm_score": float(
            np.mean([phm_score(measured[cutter], estimates[column][cutter]) for cutter in cutters])
        )
        for name, column in ESTIMATES.items()
        if len(cutters)
    }


def rule_scores(
    predictions: pd.DataFrame, history: pd.DataFrame, lives: pd.DataFrame, intervals: pd.Series
) -> dict[str, float]:
    """The tracker's rule beside fixed intervals: one learnt from the other cutters, one from hindsight."""
    if not lives["passed"].any():
        return {}
    recorded = history.reset_index().groupby("cutter")["cut"].max()
    replaced = predictions[predictions["verdict"] == "replace"].groupby("cutter")["cut"].min()
    rule = rule_outcome(np.fmin(replaced.reindex(recorded.index), recorded), lives)
    ages = np.sort(lives.loc[lives["passed"], "age"])
    hindsight = pd.Series(ages[min(int(rule["cutters_past_limit"]), len(ages) - 1)], lives.index)
    outcomes = {
        "rule": rule,
        "fixed": rule_outcome(last_cuts_at(history, intervals), lives),
        "hindsight": rule_outcome(last_cuts_at(history, hindsight), lives),
    }
    return {f"{name}_{key}": value for name, outcome in outcomes.items() for key, value in outcome.items()}
