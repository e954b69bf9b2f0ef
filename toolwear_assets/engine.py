"""How runs are executed: one by one in this process, or as `cluster.engine` has it."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import dagster as dg

from toolwear_assets.cluster.services import Services
from toolwear_assets.progress import logger
from toolwear_assets.resources import Workspace


@dataclass(frozen=True)
class Run:
    job: dg.JobDefinition
    assets: Sequence[dg.AssetKey] | None
    tags: Mapping[str, str]
    saying: str
    tolerated: tuple[type[Exception], ...] = ()


class Engine:
    @staticmethod
    def configured() -> "Engine":
        if Services.from_environment():
            from toolwear_assets.cluster.engine import CeleryEngine

            return CeleryEngine()
        return Engine()

    @property
    def executor(self) -> dg.ExecutorDefinition:
        # A process for each step would spend longer importing than most steps spend working.
        return dg.in_process_executor

    def runs_at_once(self, instance: dg.DagsterInstance, pool: str | None = None) -> int:
        """One run already uses every core of a machine."""
        return 1

    def execute(self, runs: list[Run], workspace: Workspace, instance: dg.DagsterInstance, pool: str | None) -> None:
        """Runs that do not depend on each other. The first failure that is not tolerated stops them, and is raised."""
        for run in runs:
            logger().info(run.saying)
            with suppress(*run.tolerated):
                run.job.execute_in_process(run_config(workspace), instance, tags=run.tags, asset_selection=run.assets)


def run_config(workspace: Workspace) -> dict[str, Any]:
    return workspace.run_config() | {"loggers": {"console": {"config": {"log_level": "CRITICAL"}}}}
