"""A rig's jobs: one for each layer of the graph, and those that stand for a command."""

import os
from collections.abc import Callable
from typing import Any

import dagster as dg
from pydantic import Field

from toolwear_assets import promotion
from toolwear_assets.automation.housekeeping import build_prune_job
from toolwear_assets.defs.cuts import IMAGE_CHECK
from toolwear_assets.defs.steps import note_start_of_plan, plain_failures
from toolwear_assets.defs.workspace import Names, Workspace
from toolwear_assets.deployment import BROKER_VARIABLE, celery_settings, on_a_cluster
from toolwear_assets.registry import Registry
from toolwear_assets.results.cuts import CUT_ASSETS, IMAGES
from toolwear_ml.recipes import Recipe

_LAYERS = {
    "ingest": (CUT_ASSETS, "Clean cuts and take their features and images."),
    "record_labels": (["wear_labels"], "Record the labelled cutters, and bring the folds up to date."),
    "synthesise": (["synthetic_windows"], "Train the GAN of some folds."),
    "train_classifiers": (["stage_classifier", "classifier_evaluation"], "Train and evaluate recipes × folds."),
    "register_networks": (["registered_networks"], "Register each configured recipe's network in MLflow."),
    "publish": (["wear_tracker", "evaluation_report", "champion_model"], "Fit the tracker, report and register it."),
    "compare": (["experiment_comparison"], "Compare every recipe evaluated so far."),
    "score_fleet": (["fleet_status", "live_accuracy"], "Score every cutter with the champion, and judge its verdicts."),
    "retrain": (
        ["wear_labels", "wear_tracker", "champion_model", "fleet_status", "live_accuracy", "evaluation_report"],
        "The main job, as `toolwear run`: from the labels to a promotion decision and the fleet. "
        "The papers' networks then follow in runs of their own.",
    ),
}
_RUN_TAGS = {"score_fleet": {"dagster/priority": "1"}}


class ExperimentConfig(dg.Config):
    recipes: list[str] = Field([], description="Each balancer-classifier. Empty: all of both papers' recipes.")
    seeds: int = Field(3, description="How many seeds the finalists, or the recipes named here, are trained under.")


class ReleaseConfig(dg.Config):
    cutter: str = Field(description="The quarantined cutter whose wear you have checked.")


class RollbackConfig(dg.Config):
    version: int | None = Field(None, description="The version to make champion. Empty: the one before.")


class PromoteConfig(dg.Config):
    version: int = Field(description="The version to make champion, whatever the promotion rule said of it.")


def backfill_recipes(workspace: Workspace, config: ExperimentConfig) -> str:
    """As `toolwear experiment`: checks the request. Its backfills and the comparison follow in runs of their own."""
    for name in config.recipes:
        Recipe.parse(name, workspace.settings)
    workspace.screened(ask_champion=False).trainable_cutters()
    return "The experiment's runs follow, tagged toolwear/plan with this run's id. Terminate any one to stop them."


def vouch_for_labels(workspace: Workspace, config: ReleaseConfig) -> str:
    """As `toolwear release`: lets a quarantined cutter into training."""
    return workspace.release(config.cutter)


def move_alias(workspace: Workspace, config: RollbackConfig) -> str:
    """As `toolwear rollback`: makes an earlier version champion."""
    return promotion.roll_back(Registry(workspace.home), config.version)


def overrule_refusal(workspace: Workspace, config: PromoteConfig) -> str:
    """As `toolwear promote`: makes a version champion that the promotion rule refused."""
    return promotion.promote(Registry(workspace.home), config.version)


_COMMANDS: dict[str, Callable[[Workspace, Any], str]] = {
    "experiment": backfill_recipes,
    "release_cutter": vouch_for_labels,
    "roll_back": move_alias,
    "promote": overrule_refusal,
}


def executor() -> dg.ExecutorDefinition:
    if not on_a_cluster():
        # A process for each step would spend longer importing than most steps spend working.
        return dg.in_process_executor
    from dagster_celery import celery_executor

    broker, settings = {"env": BROKER_VARIABLE}, celery_settings(os.environ[BROKER_VARIABLE])
    return celery_executor.configured({"broker": broker, "backend": broker, "config_source": settings})


def build_jobs(names: Names) -> dict[str, Any]:
    """Return the jobs by their names without the rig's prefix."""
    image_check = dg.AssetSelection.checks(dg.AssetCheckKey(names.key(IMAGES), IMAGE_CHECK))
    selections: dict[str, tuple[dg.AssetSelection, str]] = {
        name: (dg.AssetSelection.assets(*map(names.key, assets)) - image_check, text)
        for name, (assets, text) in _LAYERS.items()
    }
    selections["check_images"] = image_check, "Compare a sample of the stored images with pyts's."
    jobs = {
        name: dg.define_asset_job(
            names.of(name), selection, description=text, executor_def=executor(), run_tags=_RUN_TAGS.get(name)
        )
        for name, (selection, text) in selections.items()
    } | {name: _command(names, name, act) for name, act in _COMMANDS.items()}
    return jobs | {"prune": build_prune_job(names, list(jobs))}


def _command(names: Names, name: str, act: Callable[[Workspace, Any], str]) -> dg.JobDefinition:
    config = act.__annotations__["config"]

    @dg.op(
        name=names.of(act.__name__), config_schema=config.to_config_schema(), required_resource_keys={names.workspace}
    )
    def command(context: dg.OpExecutionContext) -> None:
        with plain_failures(names):
            context.log.info(act(getattr(context.resources, names.workspace), config(**context.op_config)))
        note_start_of_plan(context, names)

    @dg.job(name=names.of(name), description=act.__doc__, executor_def=dg.in_process_executor)
    def job() -> None:
        command()

    return job
