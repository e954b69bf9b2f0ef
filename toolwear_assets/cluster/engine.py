"""Runs whose steps go to Celery's workers."""

import multiprocessing
import os
import signal
import uuid
from collections.abc import Iterator
from contextlib import closing, suppress
from multiprocessing.connection import Connection, wait
from typing import Any

import dagster as dg
from dagster._core.instance.ref import InstanceRef
from dagster_celery import celery_executor

from toolwear_assets.cluster.celery_settings import SETTINGS
from toolwear_assets.cluster.services import BROKER_VARIABLE
from toolwear_assets.engine import Engine, Run, run_config
from toolwear_assets.pipeline.classifiers import CellsFailedError
from toolwear_assets.progress import logger
from toolwear_assets.resources import Workspace
from toolwear_ml.errors import InputError

_WATCHED_TAG = "toolwear/watched"
_GRAPH = "toolwear_assets.graph"


class CeleryEngine(Engine):
    @property
    def executor(self) -> dg.ExecutorDefinition:
        broker = {"env": BROKER_VARIABLE}
        return celery_executor.configured({"broker": broker, "backend": broker, "config_source": SETTINGS})

    def runs_at_once(self, instance: dg.DagsterInstance, pool: str | None = None) -> int:
        if pool:
            return max(instance.event_log_storage.get_concurrency_info(pool).slot_count, 1)
        queue = instance.get_concurrency_config().run_queue_config
        return max(queue.max_concurrent_runs if queue else 1, 1)

    def execute(self, runs: list[Run], workspace: Workspace, instance: dg.DagsterInstance, pool: str | None) -> None:
        # Each worker has a home folder of its own.
        config = run_config(workspace.model_copy(update={"home_folder": None}))
        waiting, at_once = runs[::-1], self.runs_at_once(instance, pool)
        under_way: dict[Any, _Watched] = {}
        try:
            while waiting or under_way:
                while waiting and len(under_way) < at_once:
                    watched = _Watched(waiting.pop(), config, instance)
                    under_way[watched.outcome] = watched
                for outcome in wait(list(under_way)):
                    under_way.pop(outcome).finish()
        finally:
            for watched in under_way.values():
                watched.cancel()


class _Watched:
    """A run, and the process that hands out its steps. Two runs in one process deadlock in Dagster's logging."""

    def __init__(self, run: Run, config: dict[str, Any], instance: dg.DagsterInstance) -> None:
        logger().info(run.saying)
        processes = multiprocessing.get_context("forkserver")
        processes.set_forkserver_preload([_GRAPH])
        self.run, (self.outcome, tell) = run, processes.Pipe(duplex=False)
        self.instance, self.mark = instance, {_WATCHED_TAG: uuid.uuid4().hex}
        about = {"run_config": config, "tags": {**run.tags, **self.mark}, "asset_selection": run.assets}
        self.process = processes.Process(target=_execute, args=(run.job.name, instance.get_ref(), tell), kwargs=about)
        with tell:
            self.process.start()

    def finish(self) -> None:
        try:
            with closing(self.outcome):
                failure = self.outcome.recv()
        except EOFError:
            failure = InputError(f"The process of a `{self.run.job.name}` run ended early. Run it again.")
        self.process.join()
        if failure and not isinstance(failure, self.run.tolerated):
            raise failure

    def cancel(self) -> None:
        for run in self.instance.get_runs(dg.RunsFilter(statuses=[dg.DagsterRunStatus.STARTED], tags=self.mark)):
            self.instance.report_run_canceling(run)
        if self.process.pid and self.process.is_alive():
            with suppress(ProcessLookupError):
                os.kill(self.process.pid, signal.SIGINT)
        with suppress(InputError):
            self.finish()


def _execute(job: str, instance_ref: InstanceRef, tell: Connection, **about: Any) -> None:
    with suppress(KeyboardInterrupt), dg.DagsterInstance.from_ref(instance_ref) as instance:
        result = dg.execute_job(dg.build_reconstructable_job(_GRAPH, "job_named", (job,)), instance, **about)
        tell.send(None if result.success else _failure(result))


def _failure(result: dg.JobExecutionResult) -> InputError:
    """A worker's error arrives as text. Its traceback stays in the run's log."""
    failures: list[Any] = [each.event_specific_data for each in result.all_events if each.is_failure]
    errors = [cause for failure in failures for cause in _chain(failure and failure.error)]
    if cells := [error for error in errors if error.cls_name == CellsFailedError.__name__]:
        return CellsFailedError(_said(cells[0]))
    own = [error for error in errors if not (error.cls_name or "").startswith("DagsterExecutionStep")]
    return InputError(f"The `{result.job_def.name}` run {result.run_id} failed. {_said(own[0]) if own else ''}")


def _chain(error: Any) -> Iterator[Any]:
    while error:
        yield error
        error = error.cause


def _said(error: Any) -> str:
    return error.message.partition(": ")[2].strip() or error.message.strip()
