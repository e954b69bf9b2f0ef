"""Jobs that act on the graph as a whole."""

from functools import partial

import dagster as dg
from pydantic import Field

from toolwear_assets import promotion
from toolwear_assets.refresh import Refresh
from toolwear_assets.registry import Registry
from toolwear_assets.release import release
from toolwear_assets.resources import Workspace

# These only plan and wait. On a worker they would hold the place that their own runs need.
_job = partial(dg.job, executor_def=dg.in_process_executor)


class ExperimentConfig(dg.Config):
    recipes: list[str] = Field([], description="Each balancer-classifier. Empty: all of both papers' recipes.")
    seeds: int = Field(3, description="How many seeds the finalists, or the recipes named here, are trained under.")


class ReleaseConfig(dg.Config):
    cutter: str = Field(description="The quarantined cutter whose wear you have checked.")


class RollbackConfig(dg.Config):
    version: int | None = Field(None, description="The version to make champion. Empty: the one before.")


class PromoteConfig(dg.Config):
    version: int = Field(description="The version to make champion, whatever the promotion rule said of it.")


def _refresh(context: dg.OpExecutionContext, workspace: Workspace) -> Refresh:
    pinned = Workspace.pinned(workspace.home, workspace.data, workspace.settings, workspace.unattended)
    return Refresh(pinned, context.instance)


@dg.op
def refresh_stale_assets(context: dg.OpExecutionContext, workspace: Workspace) -> None:
    _refresh(context, workspace).everything()


@dg.op
def backfill_recipes(context: dg.OpExecutionContext, workspace: Workspace, config: ExperimentConfig) -> None:
    _refresh(context, workspace).experiment(config.recipes, config.seeds)


@dg.op
def vouch_for_labels(context: dg.OpExecutionContext, workspace: Workspace, config: ReleaseConfig) -> None:
    context.log.info(release(workspace, config.cutter))


@dg.op
def move_alias(context: dg.OpExecutionContext, workspace: Workspace, config: RollbackConfig) -> None:
    context.log.info(promotion.roll_back(Registry(workspace.home), config.version))


@dg.op
def overrule_refusal(context: dg.OpExecutionContext, workspace: Workspace, config: PromoteConfig) -> None:
    context.log.info(promotion.promote(Registry(workspace.home), config.version))


@_job(
    description="The main job, as `toolwear run`: from new cuts to a promotion decision, skipping what is up to date."
)
def retrain() -> None:
    refresh_stale_assets()


@_job(description="As `toolwear experiment`: backfills recipes × folds and writes the comparison.")
def experiment() -> None:
    backfill_recipes()


@_job(description="As `toolwear release`: lets a quarantined cutter into training.")
def release_cutter() -> None:
    vouch_for_labels()


@_job(description="As `toolwear rollback`: makes an earlier version champion.")
def roll_back() -> None:
    move_alias()


@_job(description="As `toolwear promote`: makes a version champion that the promotion rule refused.")
def promote() -> None:
    overrule_refusal()
