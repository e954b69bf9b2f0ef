"""The tracker on cutters that it has not seen, beside its baselines."""

from collections.abc import Callable, Collection
from contextlib import closing
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import pandas as pd

from toolwear_ml.errors import InputError
from toolwear_ml.evaluation import wear_scores as scores
from toolwear_ml.evaluation.folds import require_two_cutters, tracker_groups
from toolwear_ml.evaluation.forest import forest_estimates
from toolwear_ml.evaluation.life import held_out_lives
from toolwear_ml.evaluation.lives import fixed_interval
from toolwear_ml.evaluation.wear_result import OF_LIFE, TrackerEvaluation
from toolwear_ml.lives.history import teaches_lives, worn_tools_needed
from toolwear_ml.lives.measured import cut_history, true_lives
from toolwear_ml.parallel import piece_by_piece
from toolwear_ml.records import CutTable
from toolwear_ml.tracker import Tracker
from toolwear_ml.tracker.early_life import early_life_is_measured
from toolwear_ml.tracker.usage import with_shared_conditions


def evaluate_tracker(
    table: CutTable,
    inspect_every: int | None = None,
    risk: float = 0.1,
    classifier_stage: Callable[[tuple[str, ...]], pd.Series | None] | None = None,
    progress: Callable[[str], None] | None = None,
    suspects: Collection[str] = (),
) -> TrackerEvaluation:
    """Hold out each labelled cutter in turn, its wear hidden except at multiples of `inspect_every`.

    `classifier_stage(held_out)` gives the output of classifiers that never saw those cutters.
    `suspects` get predictions like the others, but nothing learns from their wear or is scored against it.
    Where the table teaches lives, every tool is held out in turn, and cuts left is the life tracker's.
    """
    if inspect_every is not None and inspect_every < 1:
        raise InputError(f"Inspections come every 1 or more cuts, not every {inspect_every}.")
    believed = table.with_wear_where(~table.labels.index.get_level_values("cutter").isin(suspects))
    if not teaches_lives(believed):
        return _evaluate_wear(table, inspect_every, risk, classifier_stage, progress, suspects)
    believed = replace(believed, labels=with_shared_conditions(believed.labels))
    rows, metrics = held_out_lives(believed, _inspected(believed, inspect_every), risk, progress)
    metrics["measured_cutters"] = len(believed.labelled_cutters)
    metrics = {name: float(value) for name, value in metrics.items() if pd.notna(value)}
    rows = rows.join(believed.labels["wear_um"].rename("measured_um"), on=["cutter", "cut"])
    lived = TrackerEvaluation(table.rig, inspect_every, risk, rows, metrics, {})
    if metrics["measured_cutters"] < 2:
        return lived
    return _joined(lived, _evaluate_wear(believed, inspect_every, risk, None, progress, ()))


def _joined(lived: TrackerEvaluation, worn: TrackerEvaluation) -> TrackerEvaluation:
    """Return the first with the second's micrometres, and their figures."""
    rows, wear = (each.predictions.set_index(["cutter", "cut"]) for each in (lived, worn))
    wear = wear.filter(regex="_um$|^stage$")
    rows = wear.combine_first(rows)[list(dict.fromkeys([*rows, *wear]))].reset_index()
    own = {
        name: value for name, value in worn.metrics.items() if not name.removeprefix("no_sensor_").startswith(OF_LIFE)
    }
    return replace(worn, predictions=rows, metrics=own | lived.metrics)


def _evaluate_wear(
    table: CutTable,
    inspect_every: int | None,
    risk: float,
    classifier_stage: Callable[[tuple[str, ...]], pd.Series | None] | None,
    progress: Callable[[str], None] | None,
    suspects: Collection[str],
) -> TrackerEvaluation:
    cutters = table.labelled_cutters
    trusted = [cutter for cutter in cutters if cutter not in suspects]
    require_two_cutters(trusted, "The data", worn_tools_needed(table))
    table = table.of(cutters)
    table = replace(table, labels=with_shared_conditions(table.labels))
    history = cut_history(table.of(trusted))
    lives = true_lives(history, table.rig.limit_um)
    groups = tracker_groups(cutters)
    shown = [(held_out, classifier_stage(held_out) if classifier_stage else None) for held_out in groups]
    folds: list[_Fold] = []
    intervals: dict[str, float] = {}
    with closing(piece_by_piece(partial(_held_out, table, trusted, inspect_every, risk), shown)) as results:
        for number, held_out in enumerate(groups, 1):
            if progress:
                progress(f"Holding out {', '.join(held_out)} ({number} of {len(groups)})")
            folds.append(next(results))
            scored = [cutter for cutter in held_out if cutter in trusted]
            intervals |= dict.fromkeys(scored, fixed_interval(lives.drop(scored), risk))
    rows = pd.concat(fold.rows for fold in folds).sort_values(["cutter", "cut"], ignore_index=True)
    is_trusted = rows["cutter"].isin(trusted)
    predictions = _with_truth(rows[is_trusted].reset_index(drop=True), table, lives)
    metrics = {
        **scores.wear_scores(predictions),
        **scores.stage_scores(predictions, table.rig),
        **scores.life_scores(predictions),
        **scores.phm_scores(predictions, history, table.rig),
        **scores.rule_scores(predictions, history, lives, pd.Series(intervals)),
        "cutters": len(trusted),
        "censored_cutters": (~lives["passed"]).sum(),
        "early_life_measured": early_life_is_measured(table.of(trusted).labels),
        "folds": len(groups),
        "folds_using_classifier": sum(fold.uses_classifier for fold in folds),
        "sensor_share": sum(fold.sensor_share for fold in folds) / len(folds),
    }
    return TrackerEvaluation(
        rig=table.rig,
        inspect_every=inspect_every,
        risk=risk,
        predictions=predictions if is_trusted.all() else pd.concat([predictions, rows[~is_trusted]], ignore_index=True),
        metrics={name: float(value) for name, value in metrics.items() if pd.notna(value)},
        drivers=pd.concat(fold.drivers for fold in folds).fillna(0).abs().mean().sort_values(ascending=False).to_dict(),
    )


class _Fold(NamedTuple):
    rows: pd.DataFrame
    drivers: pd.DataFrame
    uses_classifier: bool
    sensor_share: float


def _held_out(
    table: CutTable,
    trusted: list[str],
    inspect_every: int | None,
    risk: float,
    fold: tuple[tuple[str, ...], pd.Series | None],
) -> _Fold:
    held_out, stages = fold
    training, running = table.of(set(trusted) - set(held_out)), _inspected(table.of(held_out), inspect_every)
    tracker = Tracker.fit(training, stages)
    rows = _with_baselines(tracker.predict(running, risk, stages), training, running)
    return _Fold(rows, tracker.drivers(running), tracker.uses_classifier, tracker.sensor_share)


def _inspected(table: CutTable, every: int | None) -> CutTable:
    cuts = table.labels.index.get_level_values("cut")
    return table.with_wear_where((cuts % every == 0) & (cuts > 0) if every else False)


def _with_baselines(predictions: pd.DataFrame, training: CutTable, running: CutTable) -> pd.DataFrame:
    """Add the baselines' estimates. The no-sensor one is the tracker itself, fitted without signals."""
    blind = Tracker.fit(training.without_signals()).predict(running)
    left = blind.filter(["cuts_left", "minutes_left"]).add_prefix("no_sensor_")
    forest = forest_estimates(training, running).to_numpy()
    estimates = blind[["wear_um", "low_um", "high_um"]].set_axis(
        ["no_sensor_um", *scores.INTERVALS["no_sensor_"]], axis=1
    )
    return predictions.join(estimates).assign(forest_um=forest).join(left)


def _with_truth(predictions: pd.DataFrame, table: CutTable, lives: pd.DataFrame) -> pd.DataFrame:
    labels = table.labels.reindex(pd.MultiIndex.from_frame(predictions[["cutter", "cut"]])).reset_index()
    life = lives[lives["passed"]].reindex(predictions["cutter"]).reset_index()
    left = (life["cut"] - predictions["cut"]).where(lambda cuts: cuts >= 0)
    predictions = predictions.assign(measured_um=labels["wear_um"], true_cuts_left=left.astype(float))
    minutes = predictions.filter(like="minutes_left")
    if minutes.empty or minutes.isna().any(axis=None):
        return predictions.drop(columns=minutes.columns)
    return predictions.assign(true_minutes_left=(life["age"] - labels["minutes"]).where(left.notna()).astype(float))
