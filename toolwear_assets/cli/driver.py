"""Follows a plan without a daemon, by executing each stage's runs."""

import logging
import multiprocessing
import sys
import time
import uuid
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from functools import cache, partial
from importlib import import_module
from typing import Any

import dagster as dg

from toolwear_assets.automation.plan import Plan, Run, Stage, Work
from toolwear_assets.automation.recovery import close_killed_runs, close_leftovers, slot_holders
from toolwear_assets.cli.crew import Crew
from toolwear_assets.defs.run_logger import logger
from toolwear_assets.defs.steps import LOCK_TAG
from toolwear_assets.defs.workspace import Names, Workspace
from toolwear_assets.deployment import on_a_cluster
from toolwear_assets.home import BusyError
from toolwear_assets.rig import build_definitions, definitions_of
from toolwear_ml.errors import InputError

definitions = cache(build_definitions)
_without_pool = cache(lambda rig: definitions_of(Workspace(rig=rig), training_pool=None))


class _Terminal(logging.Handler):
    """The message alone: tracebacks stay in Dagster's log."""

    def emit(self, record: logging.LogRecord) -> None:
        # In one write, so that the lines of several processes stay whole.
        sys.stderr.write(record.getMessage() + "\n")


TERMINAL = _Terminal()


def _new_lock() -> str:
    return f"command-{uuid.uuid4().hex[:12]}"


@dataclass
class Driver:
    """`failures` are those of optional runs, which stop nothing."""

    plan: Plan
    runs: int = 0
    failures: list[InputError] = field(default_factory=list)
    _lock: str = field(default_factory=_new_lock)
    _crew: Crew = field(default_factory=Crew)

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
            held.callback(self._dismiss)
            yield

    def follow(self, stages: list[Stage]) -> None:
        for stage in stages:
            work = stage()
            for change in work.keys:
                change.apply(self.plan.instance)
            self.runs += len(work.runs)
            if work.runs:
                self.plan.look_again()
            shared = work.cores > 1 and len(work.runs) > 1
            outcomes = self._share(work) if shared else self._execute(list(work.runs), work.pool)
            for run, failure in zip(work.runs, outcomes, strict=True):
                if failure and not run.optional:
                    raise failure
                self.failures += [failure] if failure else []

    def _execute(self, runs: list[Run], pool: str | None) -> Iterator[InputError | None]:
        workspace, instance = self.plan.workspace, self.plan.instance
        if not on_a_cluster():
            for run in runs:
                self._wait_for(pool)
                yield _execute_here(job_named(workspace.rig, run.job), instance, workspace, self._lock, run)
        elif runs:
            # Two runs in one process deadlock in Dagster's logging.
            logger().info("\n".join(run.saying for run in runs))
            processes = multiprocessing.get_context("forkserver")
            processes.set_forkserver_preload([__name__])
            with ProcessPoolExecutor(self.plan.runs_at_once(pool), processes) as executor:
                yield from executor.map(partial(_execute_on_workers, workspace.model_dump(), self._lock), runs)

    def _share(self, work: Work) -> list[InputError | None]:
        """Execute the runs here and in other processes, a core each. The pool is for a GPU, so they take no slot."""
        workspace = self.plan.workspace
        self._wait_for(work.pool)
        self._crew.grow(min(work.cores, len(work.runs)) - 1, _executing, workspace.model_dump())
        here = partial(_execute_on_a_core, self.plan.instance, workspace, self._lock)
        return self._crew.map(here, work.runs, [run.shares for run in work.runs])

    def _dismiss(self) -> None:
        if self._crew.dismiss():
            close_killed_runs(self.plan.instance, self.plan.workspace.home)
            close_leftovers(self.plan.instance, self.plan.workspace.home)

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


@contextmanager
def _executing(config: dict[str, Any]) -> Iterator[Callable[[Run], InputError | None]]:
    """Set up another process to execute runs. It has a lock of its own, by which its death can be told."""
    workspace, lock = Workspace(**config), _new_lock()
    logger().addHandler(TERMINAL)
    # Before it takes a run, which the command might otherwise finish sooner.
    import_module("toolwear_ml.classifiers.fitting")
    with workspace.home.instance() as instance, workspace.home.plant.lock(lock):
        yield partial(_execute_on_a_core, instance, workspace, lock)


def _execute_on_a_core(instance: dg.DagsterInstance, workspace: Workspace, lock: str, run: Run) -> InputError | None:
    job = _without_pool(workspace.rig).resolve_job_def(workspace.names.of(run.job))
    return _execute_here(job, instance, workspace, lock, run)


def _execute_here(
    job: dg.JobDefinition, instance: dg.DagsterInstance, workspace: Workspace, lock: str, run: Run
) -> InputError | None:
    logger().info(run.saying)
    try:
        job.execute_in_process(instance=instance, **_request(workspace, lock, run))
    except dg.DagsterExecutionInterruptedError:
        raise KeyboardInterrupt from None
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
