"""A run in a process of its own, which hands out its steps. Two in one process deadlock in Dagster's logging."""

import multiprocessing
import os
import signal
import uuid
from collections.abc import Iterator
from contextlib import closing, suppress
from multiprocessing.connection import Connection
from typing import Any

import dagster as dg
from dagster._core.instance.ref import InstanceRef

from toolwear_assets.engine import Run
from toolwear_assets.pipeline.classifiers import CellsFailedError
from toolwear_assets.progress import logger
from toolwear_ml.errors import InputError

_WATCHED_TAG = "toolwear/watched"
_GRAPH = "toolwear_assets.graph"


class WatchedRun:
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
