"""Tidying up after a process that was killed."""

import shutil
import time
from contextlib import suppress

import dagster as dg

from toolwear_assets.files import DRAFT
from toolwear_assets.home import BusyError, Home
from toolwear_assets.mlflow_store import MlflowFolder
from toolwear_ml.errors import InputError

REFRESH_TAG = "toolwear/refresh"
_UNDER_WAY = [dg.DagsterRunStatus.STARTING, dg.DagsterRunStatus.STARTED, dg.DagsterRunStatus.CANCELING]
UNFINISHED = [dg.DagsterRunStatus.QUEUED, dg.DagsterRunStatus.NOT_STARTED, *_UNDER_WAY]
_DRAFTS_LAST_SECONDS = 7 * 24 * 3600


def close_abandoned_refreshes(instance: dg.DagsterInstance, home: Home) -> None:
    """Call it holding the refresh lock: a refresh run that is still open then has no process behind it."""
    _fail(instance, list(instance.get_runs(dg.RunsFilter(statuses=UNFINISHED, tags={REFRESH_TAG: "true"}))))
    mlflow = home.mlflow
    for run_id, owner_id in mlflow.open_runs().items():
        # On an MLflow that others use, a Dagster run that is unknown here is another deployment's.
        owner = instance.get_run_by_id(owner_id)
        if owner.is_finished if owner else isinstance(mlflow, MlflowFolder):
            mlflow.connect().set_terminated(run_id, "KILLED")
    for draft in home.store.root.glob(f"{DRAFT}*"):
        with suppress(FileNotFoundError):
            if time.time() - draft.stat().st_mtime > _DRAFTS_LAST_SECONDS:
                shutil.rmtree(draft)


def close_refreshes_if_abandoned(instance: dg.DagsterInstance, home: Home) -> None:
    """MLflow being out of reach holds up nothing here: the next refresh closes its runs."""
    with suppress(BusyError, InputError), home.lock("refresh", wait=False):
        close_abandoned_refreshes(instance, home)


def close_runs_of_a_stopped_code_server(instance: dg.DagsterInstance, home: Home) -> None:
    """Call it before Dagster's code server starts: the runs of the last one ended with it."""
    under_way = instance.get_runs(dg.RunsFilter(statuses=_UNDER_WAY))
    _fail(instance, [run for run in under_way if REFRESH_TAG not in run.tags])
    close_refreshes_if_abandoned(instance, home)


def _fail(instance: dg.DagsterInstance, runs: list[dg.DagsterRun]) -> None:
    for run in runs:
        instance.event_log_storage.free_concurrency_slots_for_run(run.run_id)
        instance.report_run_failed(run, "Its process ended before it finished.")
