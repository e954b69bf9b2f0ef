"""Where a step says what it is doing: progress lines in its log, and trainings as MLflow runs."""

import json
import logging
import os
import time
import warnings
from collections.abc import Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Any

import dagster as dg

from toolwear_assets.home import Home
from toolwear_assets.mlflow_store import DAGSTER_RUN_TAG, OUR_TAG
from toolwear_assets.registry import RegisteredModel
from toolwear_assets.results.champion import Packaged

if TYPE_CHECKING:
    from mlflow.entities.model_registry import ModelVersion

_MLFLOW_VARIABLES = ("MLFLOW_TRACKING_URI", "MLFLOW_REGISTRY_URI", "MLFLOW_EXPERIMENT_ID", "MLFLOW_RUN_ID")
_SECONDS_BETWEEN_LINES = 5


def logger() -> logging.Logger:
    """Return the logger whose lines go to the Dagster run's log and, under the command line, to the terminal."""
    return dg.get_dagster_logger("toolwear")


class Progress:
    """Passes on a line only when there has been silence for a while."""

    def __init__(self) -> None:
        self._last = time.monotonic()

    def __call__(self, line: str) -> None:
        if time.monotonic() - self._last >= _SECONDS_BETWEEN_LINES:
            self._last = time.monotonic()
            logger().info("  %s", line)


@dataclass
class MlflowRunLogger(ExitStack):
    """Opens dagster-mlflow's run, named `subject`, at the first training, and nests each training in it."""

    home: Home
    context: dg.AssetExecutionContext
    subject: str
    _mlflow: Any = field(default=None, init=False)

    def __post_init__(self) -> None:
        ExitStack.__init__(self)

    @contextmanager
    def training(self, name: str, parameters: Mapping[str, object], is_network: bool = True) -> Iterator["_Log"]:
        from toolwear_ml import devices

        if is_network and self._mlflow is None and devices.has_idle_gpu():
            logger().warning("%s", devices.gpu_fault())
        logger().info("Training %s, on the %s", name, device := devices.device_name() if is_network else "CPU")
        with self._nested(name, {**parameters, "device": device}) as log:
            yield log

    def register(self, model: RegisteredModel, package: Packaged, name: str, headline: Iterable[str]) -> "ModelVersion":
        """Add a version in a run of that name, which holds its figures. Those in `headline` are also tags."""
        logger().info("Registering %s", name)
        provenance = package.provenance
        tags = {
            **{key: provenance[key] for key in ("fingerprint", "data_version", "code_version")},
            **{key: f"{provenance['metrics'][key]:.4g}" for key in headline},
            "settings": json.dumps(provenance["settings"]),
            "dagster_run": self.context.run.run_id,
            "simulated": str(package.rig.simulated).lower(),
        }
        with self._nested(name, provenance["settings"]) as log:
            self.add_figures(log.run, provenance["metrics"])
            return model.register(package, log.run["run_id"], tags)

    @contextmanager
    def _nested(self, name: str, parameters: Mapping[str, object]) -> Iterator["_Log"]:
        mlflow = self._session()
        with mlflow.start_run(run_name=name, nested=True, tags=self._tags) as run:
            mlflow.log_params(dict(parameters))
            log = _Log(mlflow, {"experiment_id": run.info.experiment_id, "run_id": run.info.run_id})
            try:
                yield log
            finally:
                log.flush()

    def add_figures(self, run: Mapping[str, str], figures: Mapping[str, float]) -> None:
        from mlflow.entities import Metric
        from mlflow.exceptions import MlflowException

        metrics = [Metric(name, value, int(time.time() * 1000), 0) for name, value in figures.items()]
        try:
            self.home.mlflow.connect().log_batch(run["run_id"], metrics)
        except MlflowException as error:
            logger().warning("The figures could not be added to MLflow run %s: %s", run["run_id"], error)

    def link(self, run: Mapping[str, str]) -> dg.MetadataValue:
        """Return the link to a training's run in MLflow's UI."""
        return dg.MetadataValue.url(self.home.mlflow.link("experiments", run["experiment_id"], "runs", run["run_id"]))

    @property
    def _tags(self) -> dict[str, str]:
        return {OUR_TAG: "true", DAGSTER_RUN_TAG: self.context.run.run_id}

    def _session(self) -> Any:
        if self._mlflow is None:
            self.enter_context(warnings.catch_warnings(action="ignore", category=dg.BetaWarning))
            from dagster_mlflow import mlflow_tracking

            store = self.home.mlflow
            # Tagged as it is created, so that a kill never leaves an open run that is not known to be ours.
            with store.explained():
                run = store.connect().create_run(store.experiment_id(), tags=self._tags, run_name=self.subject)
            self.enter_context(_borrowed_globals(store.uri))
            config = {
                "experiment_name": store.name,
                "mlflow_run_id": run.info.run_id,
                # dagster-mlflow renames the run after the job.
                "extra_tags": {"mlflow.runName": self.subject},
            }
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


@contextmanager
def _borrowed_globals(uri: str) -> Iterator[None]:
    """Point MLflow's process-wide state at `uri`, with no active run, and put back what was there.

    dagster-mlflow and `log_model` work only through that state, and MLflow has no public way to read or unset it.
    """
    import mlflow
    from mlflow.tracking import fluent
    from mlflow.tracking._model_registry import utils as registry
    from mlflow.tracking._tracking_service import utils as tracking

    variables = {name: os.environ.pop(name, None) for name in _MLFLOW_VARIABLES}
    tracking_uri, registry_uri = tracking._tracking_uri, registry._registry_uri
    experiment, runs = fluent._active_experiment_id, fluent._active_run_stack.get()
    try:
        fluent._active_run_stack.set([])
        mlflow.set_tracking_uri(uri)
        mlflow.set_registry_uri(uri)
        yield
    finally:
        mlflow.set_tracking_uri(tracking_uri)  # type: ignore[arg-type]
        registry._registry_uri, fluent._active_experiment_id = registry_uri, experiment
        fluent._active_run_stack.set(runs)
        for name in _MLFLOW_VARIABLES:
            os.environ.pop(name, None)
        os.environ.update({name: value for name, value in variables.items() if value is not None})


@dataclass
class _Log:
    """Figures go to MLflow every few seconds, since one write costs as much as several training steps."""

    mlflow: Any
    run: dict[str, str]
    progress: Progress = field(default_factory=Progress)
    _waiting: list[Any] = field(default_factory=list)
    _flushed_at: float = field(default_factory=time.monotonic)

    def monitor(self, name: str, step: int, steps: int, figures: Mapping[str, float]) -> None:
        from mlflow.entities import Metric

        now = int(time.time() * 1000)
        self._waiting += [Metric(f"{name}/{label}", value, now, step) for label, value in figures.items()]
        if time.monotonic() - self._flushed_at >= _SECONDS_BETWEEN_LINES:
            self.flush()
        shown = ", ".join(f"{label} {value:.3g}" for label, value in figures.items())
        self.progress(f"{name}: step {step:,} of {steps:,}, {shown}")

    def flush(self) -> None:
        from mlflow import MlflowClient

        waiting, self._waiting, self._flushed_at = self._waiting, [], time.monotonic()
        if waiting:
            MlflowClient().log_batch(self.run["run_id"], waiting)

    def picture(self, name: str, png: bytes) -> None:
        with TemporaryDirectory() as folder:
            (file := Path(folder) / name).write_bytes(png)
            self.mlflow.log_artifact(str(file))
