"""Where MLflow keeps the home's runs and models. MLflow itself is imported only when it is needed."""

import os
import re
import sqlite3
from abc import ABC, abstractmethod
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any
from urllib.parse import quote

from toolwear_assets.files import draft_in
from toolwear_assets.home import MLFLOW_UI_VARIABLE, Home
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
_ALIASED_RUN = """
    SELECT run_id FROM model_versions JOIN registered_model_aliases USING (name, version) WHERE name = ? AND alias = ?
"""


def ui_address(*route: str) -> str:
    return f"{os.environ.get(MLFLOW_UI_VARIABLE, 'http://127.0.0.1:5000')}/#/{'/'.join(map(quote, route))}"


class MlflowStore(ABC):
    @property
    @abstractmethod
    def uri(self) -> str: ...

    @abstractmethod
    def aliased_run(self, model: str, alias: str) -> str | None:
        """Answers or fails at once, where MLflow would first be imported and then retry for minutes."""

    @abstractmethod
    def _prepare(self) -> None:
        """Leaves a store that answers and has the experiment."""

    @property
    def shown(self) -> str:
        """Its address, without any user and password."""
        return re.sub(r"//[^/]*@", "//", self.uri)

    def exists(self) -> bool:
        return True

    def connect(self) -> "MlflowClient":
        import mlflow

        self._prepare()
        mlflow.set_tracking_uri(self.uri)
        mlflow.set_registry_uri(self.uri)
        return mlflow.MlflowClient()

    def open_runs(self) -> dict[str, str]:
        """Each MLflow run that has not ended, with the Dagster run that started it."""
        client = self.connect()
        experiment = client.get_experiment_by_name(EXPERIMENT)
        runs = client.search_runs([experiment.experiment_id], "status = 'RUNNING'") if experiment else []
        return {run.info.run_id: run.data.tags.get("dagster_run_id", "") for run in runs}


@dataclass(frozen=True)
class MlflowFolder(MlflowStore):
    home: Home

    @property
    def database(self) -> Path:
        return self.home.root / "mlflow" / "mlflow.db"

    @property
    def artifacts(self) -> Path:
        return self.database.with_name("artifacts")

    @property
    def uri(self) -> str:
        return f"sqlite:///{self.database}"

    def exists(self) -> bool:
        return self.database.exists()

    def aliased_run(self, model: str, alias: str) -> str | None:
        return next((run for (run,) in self._query(_ALIASED_RUN, model, alias)), None)

    def open_runs(self) -> dict[str, str]:
        any_open = self.exists() and self._query("SELECT 1 FROM runs WHERE status = 'RUNNING'")
        return super().open_runs() if any_open else {}

    def _prepare(self) -> None:
        import mlflow

        # Made aside and under a lock: a creation that is cut short, or that meets another, breaks the database.
        with self.home.lock("mlflow"):
            if not self.exists():
                with draft_in(self.database.parent) as draft:
                    client = mlflow.MlflowClient(f"sqlite:///{draft / 'new.db'}")
                    client.create_experiment(EXPERIMENT, self.artifacts.as_uri())
                    (draft / "new.db").rename(self.database)
            self._follow_a_move()

    def _follow_a_move(self) -> None:
        """MLflow stores absolute addresses and has no call to change them, so a moved home would use its old folder."""
        here = self.artifacts.as_uri()
        for (there,) in self._query("SELECT artifact_location FROM experiments WHERE name = ?", EXPERIMENT):
            for table, column in _ADDRESSES.items() if there != here else ():
                rewrite = f"UPDATE {table} SET {column} = ?2 || substr({column}, length(?1) + 1)"
                self._query(f"{rewrite} WHERE instr({column}, ?1) = 1 AND instr({column}, ?2) != 1", there, here)

    def _query(self, statement: str, *values: str) -> list[Any]:
        try:
            with closing(sqlite3.connect(self.database, timeout=60)) as database, database:
                return database.execute(statement, values).fetchall()
        except sqlite3.Error as error:
            raise InputError(
                f"MLflow's database {self.database} cannot be read ({error}). Restore it from a backup, "
                "or move it away and the next run will register the model afresh."
            ) from None
