"""Runs whose steps go to Celery's workers."""

from multiprocessing.connection import wait
from typing import Any

import dagster as dg
from dagster_celery import celery_executor

from toolwear_assets.cluster.celery_settings import SETTINGS
from toolwear_assets.cluster.services import BROKER_VARIABLE
from toolwear_assets.cluster.watched_run import WatchedRun
from toolwear_assets.engine import Engine, Run, run_config
from toolwear_assets.resources import Workspace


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
        under_way: dict[Any, WatchedRun] = {}
        try:
            while waiting or under_way:
                while waiting and len(under_way) < at_once:
                    watched = WatchedRun(waiting.pop(), config, instance)
                    under_way[watched.outcome] = watched
                for outcome in wait(list(under_way)):
                    under_way.pop(outcome).finish()
        finally:
            for watched in under_way.values():
                watched.cancel()
