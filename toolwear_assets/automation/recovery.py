"""Tidying up after a process that was killed. Dagster's run monitoring does not do so under its default launcher."""

from collections.abc import Iterator
from contextlib import suppress

import dagster as dg

from toolwear_assets.defs.steps import LOCK_TAG
from toolwear_assets.home import BusyError, Home
from toolwear_assets.mlflow_store import MlflowFolder

UNDER_WAY = [dg.DagsterRunStatus.STARTING, dg.DagsterRunStatus.STARTED, dg.DagsterRunStatus.CANCELING]
UNFINISHED = [dg.DagsterRunStatus.QUEUED, dg.DagsterRunStatus.NOT_STARTED, *UNDER_WAY]


def killed_runs(instance: dg.DagsterInstance, home: Home) -> Iterator[dg.DagsterRun]:
    """Yield each open run whose tags name a lock of this home that nobody holds, while holding that lock."""
    for run in instance.get_runs(dg.RunsFilter(statuses=UNFINISHED)):
        if (lock := run.tags.get(LOCK_TAG)) and home.plant.has_lock(lock):
            with suppress(BusyError), home.plant.lock(lock, wait=False):
                if (now := instance.get_run_by_id(run.run_id)) and not now.is_finished and now.tags[LOCK_TAG] == lock:
                    yield now


def close_killed_runs(instance: dg.DagsterInstance, home: Home) -> None:
    """Fail each killed run, and free its slots."""
    for run in killed_runs(instance, home):
        _fail(instance, run)


def close_runs_of_a_stopped_code_server(instance: dg.DagsterInstance, home: Home) -> None:
    """Call it before the code server of the home's own instance starts: the runs of the last one ended with it."""
    for run in instance.get_runs(dg.RunsFilter(statuses=UNDER_WAY)):
        if not ((lock := run.tags.get(LOCK_TAG)) and home.plant.has_lock(lock)):
            _fail(instance, run)
    close_killed_runs(instance, home)


def slot_holders(instance: dg.DagsterInstance, home: Home, pool: str) -> list[str]:
    """Return the live runs that fill a pool, after freeing the slots of dead ones. Empty if it has room."""
    close_killed_runs(instance, home)
    storage = instance.event_log_storage
    info = storage.get_concurrency_info(pool)
    for run_id in info.active_run_ids | info.pending_run_ids | info.assigned_run_ids:
        if (run := instance.get_run_by_id(run_id)) is None or run.is_finished:
            storage.free_concurrency_slots_for_run(run_id)
    info = storage.get_concurrency_info(pool)
    return sorted(info.active_run_ids) if info.active_slot_count >= info.slot_count else []


def close_leftovers(instance: dg.DagsterInstance, home: Home) -> None:
    """End the MLflow runs of Dagster runs that have ended."""
    mlflow = home.mlflow
    for run_id, owner_id in mlflow.open_runs().items():
        # On an MLflow that others use, a Dagster run that is unknown here is another deployment's.
        owner = instance.get_run_by_id(owner_id)
        if owner.is_finished if owner else isinstance(mlflow, MlflowFolder):
            mlflow.connect().set_terminated(run_id, "KILLED")


def _fail(instance: dg.DagsterInstance, run: dg.DagsterRun) -> None:
    instance.event_log_storage.free_concurrency_slots_for_run(run.run_id)
    instance.report_run_failed(run, "Its process ended before it finished.")
