"""Follows a plan without a daemon, by executing each stage's runs."""

import multiprocessing
import time
import uuid
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from functools import cache, partial
from typing import Any

import dagster as dg

from toolwear_assets.automation.plan import Plan, Run, Stage
from toolwear_assets.automation.recovery import close_killed_runs, close_leftovers, slot_holders
from toolwear_assets.defs.run_logger import logger
from toolwear_assets.defs.steps import LOCK_TAG
from toolwear_assets.defs.workspace import Names, Workspace
from toolwear_assets.deployment import on_a_cluster
from toolwear_assets.home import BusyError
from toolwear_assets.rig import build_definitions
from toolwear_ml.errors import InputError

definitions = cache(build_definitions)


@dataclass
class Driver:
    """`failures` are those of optional runs, which stop nothing."""

    plan: Plan
    runs: int = 0
    failures: list[InputError] = field(default_factory=list)
    _lock: str = field(default_factory=lambda: f"command-{uuid.uuid4().hex[:12]}")

    @contextmanager
    def alone(self) -> Iterator[None]:
        """Wait for any other command on this rig, and tidy up after one that was killed."""
        home, instance = self.plan.workspace.home, self.plan.instance
        with ExitStack() as held:
            try:
                held.enter_context(home.lock("refresh", wait=False))
            except BusyError:
                logger().info("Waiting for another run to finish")
                held.enter_context(home.lock("refresh"))
            held.enter_context(home.plant.lock(self._lock))
            close_killed_runs(instance, home)
            close_leftovers(instance, home)
            yield

    def follow(self, stages: list[Stage]) -> None:
        for stage in stages:
            work = stage()
            for change in work.keys:
                change.apply(self.plan.instance)
            self.runs += len(work.runs)
            for run, failure in zip(work.runs, self._execute(list(work.runs), work.pool), strict=True):
                if failure and not run.optional:
                    raise failure
                self.failures += [failure] if failure else []

    def _execute(self, runs: list[Run], pool: str | None) -> Iterator[InputError | None]:
        workspace, instance = self.plan.workspace, self.plan.instance
        if not on_a_cluster():
            for run in runs:
                self._wait_for(pool)
                logger().info(run.saying)
                yield _execute_here(instance, workspace, self._lock, run)
        elif runs:
            # Two runs in one process deadlock in Dagster's logging.
            logger().info("\n".join(run.saying for run in runs))
            processes = multiprocessing.get_context("forkserver")
            processes.set_forkserver_preload([__name__])
            with ProcessPoolExecutor(self.plan.runs_at_once(pool), processes) as executor:
                yield from executor.map(partial(_execute_on_workers, workspace.model_dump(), self._lock), runs)

    def _wait_for(self, pool: str | None) -> None:
        said = False
        while pool and (holders := slot_holders(self.plan.instance, self.plan.workspace.home, pool)):
            if not said:
                logger().info("Waiting for the `%s` pool, which run %s holds", pool, holders[0])
            said = True
            time.sleep(1)


def job_named(rig: str | None, name: str) -> dg.JobDefinition:
    return definitions(rig).resolve_job_def(Names(rig).of(name))


def _request(workspace: Workspace, lock: str, run: Run) -> dict[str, Any]:
    return {
        "run_config": workspace.run_config() | {"loggers": {"console": {"config": {"log_level": "CRITICAL"}}}},
        "tags": run.all_tags | {LOCK_TAG: lock},
        "asset_selection": [workspace.names.key(asset) for asset in run.assets] or None,
    }


def _execute_here(instance: dg.DagsterInstance, workspace: Workspace, lock: str, run: Run) -> InputError | None:
    try:
        job_named(workspace.rig, run.job).execute_in_process(instance=instance, **_request(workspace, lock, run))
    except dg.Failure as failure:
        if isinstance(failure.__cause__, InputError):
            return failure.__cause__
        raise
    return None


def _execute_on_workers(config: dict[str, Any], lock: str, run: Run) -> InputError | None:
    """A worker's error arrives as text. Its traceback stays in the run's log."""
    # Each worker has a home folder of its own.
    here, there = (
        Workspace(**config),
        Workspace(**{name: each for name, each in config.items() if name != "home_folder"}),
    )
    job = dg.build_reconstructable_job(
        __name__, job_named.__name__, reconstructable_kwargs={"rig": here.rig, "name": run.job}
    )
    with here.home.instance() as instance:
        result = dg.execute_job(job, instance, **_request(there, lock, run))
    if result.success:
        return None
    failures: list[Any] = [event.event_specific_data for event in result.all_events if event.is_failure]
    error = next((failure.error for failure in failures if failure and failure.error), None)
    while error and error.cause:
        error = error.cause
    said = error and (error.message.partition(": ")[2].strip() or error.message.strip())
    return InputError(f"The `{result.job_def.name}` run {result.run_id} failed. {said or ''}")
