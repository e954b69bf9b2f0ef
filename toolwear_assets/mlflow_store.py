"""The home's MLflow database. MLflow itself is imported only when it is needed."""

import sqlite3
from contextlib import closing
from typing import TYPE_CHECKING, Any

from toolwear_assets.files import draft_in
from toolwear_assets.home import Home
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
    for (there,) in query(home, "SELECT artifact_location FROM experiments WHERE name = ?", EXPERIMENT):
        for table, column in _ADDRESSES.items() if there != here else ():
            rewrite = (
                f"UPDATE {table} SET {column} = ?2 || substr({column}, length(?1) + 1) WHERE instr({column}, ?1) = 1"
            )
            query(home, f"{rewrite} AND instr({column}, ?2) != 1", there, here)


def open_runs(home: Home) -> dict[str, str]:
    """Each MLflow run that has not ended, with the Dagster run that started it."""
    if not home.mlflow_database.exists() or not query(home, "SELECT 1 FROM runs WHERE status = 'RUNNING'"):
        return {}
    client = connect(home)
    experiment = client.get_experiment_by_name(EXPERIMENT)
    runs = client.search_runs([experiment.experiment_id], "status = 'RUNNING'") if experiment else []
    return {run.info.run_id: run.data.tags.get("dagster_run_id", "") for run in runs}


def query(home: Home, statement: str, *values: str) -> list[Any]:
    """Answers at once, where MLflow would first be imported and then retry for minutes."""
    try:
        with closing(sqlite3.connect(home.mlflow_database, timeout=60)) as database, database:
            return database.execute(statement, values).fetchall()
    except sqlite3.Error as error:
        raise InputError(
            f"MLflow's database {home.mlflow_database} cannot be read ({error}). Restore it from a backup, "
            "or move it away and the next run will register the model afresh."
        ) from None
