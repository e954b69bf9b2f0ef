"""Trainings as MLflow runs, through dagster-mlflow, and links to them."""

import time
import warnings
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import dagster as dg

from toolwear_assets.home import Home
from toolwear_assets.mlflow_store import EXPERIMENT, ui_address
from toolwear_assets.progress import Progress, logger


def ui_link(*route: str) -> dg.MetadataValue:
    return dg.MetadataValue.url(ui_address(*route))


def run_link(run: Mapping[str, str]) -> dg.MetadataValue:
    return ui_link("experiments", run["experiment_id"], "runs", run["run_id"])


@dataclass
class MlflowJournal(ExitStack):
    """Opens dagster-mlflow's run for this Dagster run at the first training, and nests each training in it."""

    home: Home
    context: dg.AssetExecutionContext
    _mlflow: Any = field(default=None, init=False)

    def __post_init__(self) -> None:
        ExitStack.__init__(self)

    @contextmanager
    def training(self, name: str, parameters: Mapping[str, object]) -> Iterator["_Log"]:
        logger().info("Training %s", name)
        mlflow = self.session()
        with mlflow.start_run(run_name=name, nested=True, tags={"dagster_run_id": self.context.run.run_id}) as run:
            mlflow.log_params(dict(parameters))
            yield _Log(mlflow, {"experiment_id": run.info.experiment_id, "run_id": run.info.run_id})

    def add_figures(self, run: Mapping[str, str], figures: Mapping[str, float]) -> None:
        from mlflow.entities import Metric
        from mlflow.exceptions import MlflowException

        metrics = [Metric(name, value, int(time.time() * 1000), 0) for name, value in figures.items()]
        try:
            self.home.mlflow.connect().log_batch(run["run_id"], metrics)
        except MlflowException as error:
            logger().warning("The figures could not be added to MLflow run %s: %s", run["run_id"], error)

    def session(self) -> Any:
        if self._mlflow is None:
            self.enter_context(warnings.catch_warnings(action="ignore", category=dg.BetaWarning))
            from dagster_mlflow import mlflow_tracking

            self.home.mlflow.connect()
            config = {"experiment_name": EXPERIMENT, "mlflow_tracking_uri": self.home.mlflow.uri}
            resources = dg.build_resources(
                {"mlflow": mlflow_tracking.configured(config)},
                instance=self.context.instance,
                dagster_run=self.context.run,
                log_manager=self.context.log,
            )
            self._mlflow = self.enter_context(resources).mlflow
            # dagster-mlflow's own hook leaves runs open under asset backfills.
            self.enter_context(self._mlflow.active_run())
        return self._mlflow


@dataclass(frozen=True)
class _Log:
    mlflow: Any
    run: dict[str, str]
    progress: Progress = field(default_factory=Progress)

    def monitor(self, name: str, step: int, steps: int, figures: Mapping[str, float]) -> None:
        self.mlflow.log_metrics({f"{name}/{label}": value for label, value in figures.items()}, step=step)
        shown = ", ".join(f"{label} {value:.3g}" for label, value in figures.items())
        self.progress(f"{name}: step {step:,} of {steps:,}, {shown}")

    def picture(self, name: str, png: bytes) -> None:
        with TemporaryDirectory() as folder:
            (file := Path(folder) / name).write_bytes(png)
            self.mlflow.log_artifact(str(file))
