"""Runs whose steps go to Celery's workers."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import dagster as dg
from dagster_celery import celery_executor

from toolwear_assets.cluster.celery_settings import SETTINGS
from toolwear_assets.cluster.services import BROKER_VARIABLE
from toolwear_assets.engine import Engine
from toolwear_assets.pipeline.classifiers import CellsFailedError
from toolwear_assets.resources import Workspace
from toolwear_ml.errors import InputError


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

    def execute(
        self,
        job: dg.JobDefinition,
        assets: Sequence[dg.AssetKey] | None,
        workspace: Workspace,
        instance: dg.DagsterInstance,
        tags: Mapping[str, str],
    ) -> None:
        # Each worker has a home folder of its own.
        config = self._run_config(workspace.model_copy(update={"home_folder": None}))
        found_by_workers = dg.build_reconstructable_job("toolwear_assets.graph", "job_named", (job.name,))
        result = dg.execute_job(found_by_workers, instance, config, tags, asset_selection=assets)
        if not result.success:
            raise _failure(result)


def _failure(result: dg.JobExecutionResult) -> InputError:
    """A worker's error arrives as text. Its traceback stays in the run's log."""
    failures: list[Any] = [each.event_specific_data for each in result.all_events if each.is_failure]
    errors = [cause for failure in failures for cause in _chain(failure.error)]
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
