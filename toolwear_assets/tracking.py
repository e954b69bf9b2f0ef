"""MLflow, imported only when a run needs it."""

import os
import sqlite3
import time
import warnings
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Any
from urllib.parse import quote

import dagster as dg

from toolwear_assets.files import draft_in
from toolwear_assets.home import MLFLOW_UI_VARIABLE, Home
from toolwear_assets.progress import Progress, logger
from toolwear_ml.errors import InputError

if TYPE_CHECKING:
    from mlflow import MlflowClient

EXPERIMENT = "toolwear"
# The experiment's comes last: while it is unchanged, the move is taken up again.
_ADDRESSES = {
    "runs": "artifact_uri",
    "logged_models": "artifact_location",
    "model_versions": "storage_location",
    "experiments": "artifact_location",
}


def tracking_uri(home: Home) -> str:
    return f"sqlite:///{home.mlflow_database}"


def connect(home: Home) -> "MlflowClient":
    import mlflow

    # Made aside and under a lock: a creation that is cut short, or that meets another, breaks the database.
    with home.lock("mlflow"):
        if not home.mlflow_database.exists():
            with draft_in(home.mlflow) as draft:
                client = mlflow.MlflowClient(f"sqlite:///{draft / 'new.db'}")
                client.create_experiment(EXPERIMENT, (home.mlflow / "artifacts").as_uri())
                (draft / "new.db").rename(home.mlflow_database)
        _follow_a_move(home)
    mlflow.set_tracking_uri(tracking_uri(home))
    mlflow.set_registry_uri(tracking_uri(home))
    return mlflow.MlflowClient()


def _follow_a_move(home: Home) -> None:
    """MLflow stores absolute addresses and has no call to change them, so a moved home would use its old folder."""
    here = (home.mlflow / "artifacts").as_uri()
    for (there,) in _query(home, "SELECT artifact_location FROM experiments WHERE name = ?", EXPERIMENT):
        for table, column in _ADDRESSES.items() if there != here else ():
            rewrite = (
                f"UPDATE {table} SET {column} = ?2 || substr({column}, length(?1) + 1) WHERE instr({column}, ?1) = 1"
            )
            _query(home, f"{rewrite} AND instr({column}, ?2) != 1", there, here)


def open_runs(home: Home) -> dict[str, str]:
    """Each MLflow run that has not ended, with the Dagster run that started it."""
    if not home.mlflow_database.exists() or not _query(home, "SELECT 1 FROM runs WHERE status = 'RUNNING'"):
        return {}
    client = connect(home)
    experiment = client.get_experiment_by_name(EXPERIMENT)
    runs = client.search_runs([experiment.experiment_id], "status = 'RUNNING'") if experiment else []
    return {run.info.run_id: run.data.tags.get("dagster_run_id", "") for run in runs}


def _query(home: Home, statement: str, *values: str) -> list[Any]:
    """Answers at once, where MLflow would first be imported and then retry for minutes."""
    try:
        with closing(sqlite3.connect(home.mlflow_database, timeout=60)) as database, database:
            return database.execute(statement, values).fetchall()
    except sqlite3.Error as error:
        raise InputError(
            f"MLflow's database {home.mlflow_database} cannot be read ({error}). Restore it from a backup, "
            "or move it away and the next run will register the model afresh."
        ) from None


def ui_link(*route: str) -> dg.MetadataValue:
    address = os.environ.get(MLFLOW_UI_VARIABLE, "http://127.0.0.1:5000")
    return dg.MetadataValue.url(f"{address}/#/{'/'.join(map(quote, route))}")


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
            connect(self.home).log_batch(run["run_id"], metrics)
        except MlflowException as error:
            logger().warning("The figures could not be added to MLflow run %s: %s", run["run_id"], error)

    def session(self) -> Any:
        if self._mlflow is None:
            self.enter_context(warnings.catch_warnings(action="ignore", category=dg.BetaWarning))
            from dagster_mlflow import mlflow_tracking

            connect(self.home)
            config = {"experiment_name": EXPERIMENT, "mlflow_tracking_uri": tracking_uri(self.home)}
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
