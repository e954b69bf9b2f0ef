"""How a run's steps are executed: in its own process, or as `cluster.engine` has it."""

from collections.abc import Mapping, Sequence
from typing import Any

import dagster as dg

from toolwear_assets.cluster.services import Services
from toolwear_assets.resources import Workspace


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

    def execute(
        self,
        job: dg.JobDefinition,
        assets: Sequence[dg.AssetKey] | None,
        workspace: Workspace,
        instance: dg.DagsterInstance,
        tags: Mapping[str, str],
    ) -> None:
        """Returns when the run has succeeded, and raises if it has not."""
        job.execute_in_process(self._run_config(workspace), instance, tags=tags, asset_selection=assets)

    def _run_config(self, workspace: Workspace) -> dict[str, Any]:
        return workspace.run_config() | {"loggers": {"console": {"config": {"log_level": "CRITICAL"}}}}
