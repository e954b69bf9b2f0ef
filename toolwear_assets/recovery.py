"""Tidying up after a process that was killed."""

import dagster as dg

from toolwear_assets.home import Home
from toolwear_assets.tracking import EXPERIMENT, connect

REFRESH_TAG = "toolwear/refresh"
UNFINISHED = [
    dg.DagsterRunStatus.QUEUED,
    dg.DagsterRunStatus.NOT_STARTED,
    dg.DagsterRunStatus.STARTING,
    dg.DagsterRunStatus.STARTED,
    dg.DagsterRunStatus.CANCELING,
]


def close_abandoned_runs(instance: dg.DagsterInstance, home: Home) -> None:
    """Call it holding the refresh lock: any refresh run that is still open then has no process behind it."""
    for run in instance.get_runs(dg.RunsFilter(statuses=UNFINISHED, tags={REFRESH_TAG: "true"})):
        instance.event_log_storage.free_concurrency_slots_for_run(run.run_id)
        instance.report_run_failed(run, "Its process ended before it finished.")
    if home.mlflow.exists():
        _close_mlflow_runs(instance, home)


def _close_mlflow_runs(instance: dg.DagsterInstance, home: Home) -> None:
    client = connect(home)
    experiment = client.get_experiment_by_name(EXPERIMENT)
    for run in client.search_runs([experiment.experiment_id] if experiment else [], "status = 'RUNNING'"):
        owner = instance.get_run_by_id(run.data.tags.get("dagster_run_id", ""))
        if owner is None or owner.is_finished:
            client.set_terminated(run.info.run_id, "KILLED")
