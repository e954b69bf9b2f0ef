"""The job that prunes the home, and its schedule."""

import os
from collections.abc import Collection

import dagster as dg
from pydantic import Field

from toolwear_assets.defs.steps import plain_failures
from toolwear_assets.defs.workspace import Names, Workspace
from toolwear_assets.pruning.prune import JOB, Prune

CRON_VARIABLE = "TOOLWEAR_PRUNE_CRON"


class PruneConfig(dg.Config):
    dry_run: bool = Field(False, description="Say what would be freed, and remove nothing.")
    runs_older_than_days: float | None = Field(
        None, ge=0, description="Also remove the runs of that age that nothing rests on. Empty: keep all history."
    )


def build_prune_job(names: Names, other_jobs: Collection[str]) -> dg.JobDefinition:
    @dg.op(name=names.of("free_unused"), required_resource_keys={names.workspace})
    def free_unused(context: dg.OpExecutionContext, config: PruneConfig) -> None:
        with plain_failures(names):
            home = getattr(context.resources, names.workspace).home
            prune = Prune(home, context.instance, [*other_jobs, JOB], config.dry_run)
            context.log.info(prune.summary(prune.run(config.runs_older_than_days)))

    @dg.job(name=names.of(JOB), executor_def=dg.in_process_executor)
    def job() -> None:
        """As `toolwear prune`: frees the stored results that nothing uses."""
        free_unused()

    return job


def build_prune_schedule(workspace: Workspace, job: dg.JobDefinition) -> dg.ScheduleDefinition:
    @dg.schedule(
        name=workspace.names.of("scheduled_pruning"),
        job=job,
        cron_schedule=os.environ.get(CRON_VARIABLE, "0 1 * * *"),
        default_status=dg.DefaultScheduleStatus.RUNNING,
        description="Frees the stored results that nothing uses. It keeps all run history.",
    )
    def schedule() -> dg.RunRequest | dg.SkipReason:
        first, *others = workspace.home.rigs()
        if workspace.rig in others:
            return dg.SkipReason(f"The schedule of {first} prunes for the whole plant.")
        return dg.RunRequest()

    return schedule
