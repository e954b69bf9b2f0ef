"""Which MLflow a home uses, and how to reach it. MLflow itself is imported only when it is needed."""

import json
import os
import re
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any
from urllib.parse import quote

from toolwear_assets.files import draft_in, write_atomically
from toolwear_assets.mlflow_repair import before_move, follow_a_move, restore_experiment
from toolwear_ml.errors import InputError

if TYPE_CHECKING:
    from mlflow import MlflowClient

UI_VARIABLE, TRACKING_VARIABLE = "TOOLWEAR_MLFLOW_UI", "MLFLOW_TRACKING_URI"
OUR_TAG, DAGSTER_RUN_TAG = "toolwear", "dagster_run_id"
_DATABASE, _CHOICE = Path("mlflow", "mlflow.db"), "mlflow.json"
_SERVERS, _DATABASES = ("http://", "https://"), ("sqlite:///", "postgresql", "mysql", "mssql")
_SECONDS_TO_ANSWER = 15
_TICK_SECONDS, _COARSE_TICK_SECONDS = 0.02, 2

Lock = Callable[[str], AbstractContextManager[None]]


@dataclass(frozen=True)
class MlflowStore:
    """MLflow on a database. `name` is that of the experiment and of the registered model.

    A new experiment keeps its files in `artifacts`. If `choice` is given, the address is noted there once it answers.
    """

    uri: str = field(repr=False)
    name: str
    lock: Lock = field(repr=False)
    artifacts: Path | None = None
    choice: Path | None = None

    @property
    def shown(self) -> str:
        """Its address, without any user and password."""
        return _without_login(self.uri)

    @property
    def ui(self) -> str:
        """The address of its UI."""
        return os.environ.get(UI_VARIABLE, "http://127.0.0.1:5000").rstrip("/")

    def link(self, *route: str) -> str:
        """Return the address of a page of MLflow's UI."""
        return f"{self.ui}/#/{'/'.join(map(quote, route))}"

    def exists(self) -> bool:
        return True

    def stamp(self, alias: str) -> str | None:
        """Return a text that changes whenever the alias moves, without importing MLflow. None if there is none."""
        return None

    def connect(self) -> "MlflowClient":
        """Return a client. The process's own tracking URI is neither used nor changed."""
        with self.explained():
            client = self._client()
            client.get_experiment_by_name(self.name)
        if self.choice and not self.choice.exists():
            write_atomically(self.choice, json.dumps({"format": 1, "uri": self.shown}))
            print(f"This home now keeps its runs and models in the MLflow at {self.shown}.", file=sys.stderr)
        return client

    def experiment_id(self, name: str | None = None) -> str:
        """Return the id of the experiment, which is created if it is missing, and restored if it was deleted."""
        client, name = self.connect(), name or self.name
        with self.lock("mlflow"), self.explained():
            if (found := client.get_experiment_by_name(name)) is None:
                return client.create_experiment(name, self.artifacts.as_uri() if self.artifacts else None)
            restore_experiment(client, found)
        return found.experiment_id

    def open_runs(self) -> dict[str, str]:
        """Return each run of ours that has not ended, with the Dagster run that started it."""
        client = self.connect()
        with self.explained():
            experiment = client.get_experiment_by_name(self.name)
            ours = f"status = 'RUNNING' AND tags.{OUR_TAG} = 'true'"
            runs = client.search_runs([experiment.experiment_id], ours) if experiment else []
        return {run.info.run_id: run.data.tags[DAGSTER_RUN_TAG] for run in runs}

    @contextmanager
    def explained(self) -> Iterator[None]:
        """Turn MLflow's errors into ones that name the remedy."""
        from mlflow.exceptions import MlflowException
        from sqlalchemy.exc import SQLAlchemyError

        try:
            yield
        except (MlflowException, SQLAlchemyError) as error:
            cause = _without_login(str(getattr(error, "orig", error)).partition("\n")[0])
            raise InputError(self._trouble(cause)) from None

    def _client(self) -> "MlflowClient":
        from toolwear_assets.mlflow_schema import outdated_revision

        is_new = self.uri.startswith("sqlite:///") and not Path(self.uri.removeprefix("sqlite:///")).exists()
        if not is_new and outdated_revision(self.uri, self.shown):
            raise InputError(
                f"MLflow's database {self.shown} has the schema of an older MLflow, and others may depend on that. "
                "Back it up and run `mlflow db upgrade` on it, or set TOOLWEAR_MLFLOW_URL to a server in front of it."
            )
        return _client_of(self.uri)

    def _trouble(self, cause: str) -> str:
        return f"MLflow at {self.shown} cannot be used ({cause}). Check it, and {TRACKING_VARIABLE}."


@dataclass(frozen=True)
class MlflowServer(MlflowStore):
    """A team's or a cluster's server."""

    @property
    def ui(self) -> str:
        return os.environ.get(UI_VARIABLE, self.shown).rstrip("/")

    def stamp(self, alias: str) -> str | None:
        found = self._probe("registered-models/alias", name=self.name, alias=alias).get("model_version")
        return found and f"{found['version']} {found.get('run_id')}"

    def _client(self) -> "MlflowClient":
        self._probe("experiments/get-by-name", experiment_name=self.name)
        return _client_of(self.uri)

    def _probe(self, route: str, **about: str) -> dict[str, Any]:
        """Ask once, where MLflow's client would take a second to import and then retry for minutes.

        A server that is down is an error. Any other refusal returns nothing, and is left to the client, which knows
        more ways to log in.
        """
        import requests

        user, password, token, workspace = (
            os.environ.get(f"MLFLOW_{name}")
            for name in ("TRACKING_USERNAME", "TRACKING_PASSWORD", "TRACKING_TOKEN", "WORKSPACE")
        )
        try:
            answer = requests.get(
                f"{self.uri}/api/2.0/mlflow/{route}",
                about,
                headers={"Authorization": token and f"Bearer {token}", "X-MLFLOW-WORKSPACE": workspace},
                auth=(user, password) if user and password else None,
                verify=os.environ.get("MLFLOW_TRACKING_SERVER_CERT_PATH", True),
                timeout=_SECONDS_TO_ANSWER,
            )
            if answer.status_code < 500:
                return answer.json() if answer.ok else {}
            cause = f"HTTP {answer.status_code}"
        except (requests.exceptions.SSLError, requests.JSONDecodeError):
            return {}
        except requests.RequestException as error:
            # The error's own text would put the address, which may hold a password, into the log.
            cause = type(error).__name__
        raise InputError(f"The MLflow server did not answer ({cause}). Check {self.shown}.")

    def _trouble(self, cause: str) -> str:
        return (
            f"The MLflow server at {self.shown} refused ({cause}). If it needs a login, set MLFLOW_TRACKING_USERNAME "
            "and MLFLOW_TRACKING_PASSWORD, or MLFLOW_TRACKING_TOKEN."
        )


@dataclass(frozen=True)
class MlflowFolder(MlflowStore):
    """The home's own SQLite database, with its files beside it."""

    artifacts: Path = field(kw_only=True)

    @property
    def database(self) -> Path:
        return self.artifacts.with_name(_DATABASE.name)

    def exists(self) -> bool:
        return self.database.exists()

    def stamp(self, alias: str) -> str | None:
        """Any write to the database changes it, once the file system's clock has moved on from the last one."""
        if not self.exists() or self.database.with_name(f"{self.database.name}-wal").exists():
            return None
        status = self.database.stat()
        # On Windows `st_ctime` is when the file was created.
        written = max(status.st_ctime, status.st_mtime)
        age = time.time() - written
        if written.is_integer() and age < _COARSE_TICK_SECONDS:
            return None
        time.sleep(min(max(_TICK_SECONDS - age, 0), _TICK_SECONDS))
        return f"{status.st_size} {status.st_mtime_ns} {status.st_ctime_ns}"

    def open_runs(self) -> dict[str, str]:
        """Here every run that Dagster started is ours, in whichever place the home then was."""
        if not self.exists():
            return {}
        client = self.connect()
        with self.explained():
            ours = [
                each.experiment_id
                for each in client.search_experiments()
                if each.name == self.name or each.name.startswith(before_move(self.name))
            ]
            runs = client.search_runs(ours, "status = 'RUNNING'") if ours else []
        return {run.info.run_id: owner for run in runs if (owner := run.data.tags.get(DAGSTER_RUN_TAG))}

    def _client(self) -> "MlflowClient":
        from toolwear_assets.mlflow_schema import copy_database, migrate_file

        # Made aside and under a lock: a creation that is cut short, or that meets another, breaks the database.
        with self.lock("mlflow"):
            if not self.exists():
                with draft_in(self.database.parent) as draft:
                    _client_of(f"sqlite:///{draft / 'new.db'}").create_experiment(self.name, self.artifacts.as_uri())
                    # MLflow keeps that file open, and Windows renames no open file.
                    copy_database(draft / "new.db", draft / "closed.db")
                    (draft / "closed.db").rename(self.database)
            migrate_file(self.database)
            client = _client_of(self.uri)
            follow_a_move(client, self.name, self.artifacts.as_uri())
        return client

    def _trouble(self, cause: str) -> str:
        return (
            f"MLflow's database {self.database} cannot be read ({cause}). Restore it from a backup, "
            "or move it away and the next run will register the model afresh."
        )


def choose_mlflow(root: Path, name: str, lock: Lock, team_url: str | None) -> MlflowStore:
    """Return the MLflow of the home at `root`: the team's, the one that it remembers or adopts, or its own."""
    choice, artifacts = root / _CHOICE, (root / _DATABASE).with_name("artifacts")
    is_new = not any((root / file).exists() for file in (_CHOICE, _DATABASE, "champion.json"))
    offered, remembered = _adoptable(os.environ.get(TRACKING_VARIABLE, "")), _remembered(choice)
    # The note holds no password, so the variable may supply one.
    takes_offer = offered and (is_new or _without_login(offered) == remembered)
    if not (uri := team_url or (offered if takes_offer else remembered)):
        return MlflowFolder(f"sqlite:///{root / _DATABASE}", name, lock, artifacts=artifacts)
    if uri.startswith(_SERVERS):
        return MlflowServer(uri, name, lock, choice=choice if is_new else None)
    return MlflowStore(uri, name, lock, artifacts, choice if is_new else None)


def _client_of(uri: str) -> "MlflowClient":
    from mlflow import MlflowClient

    return MlflowClient(uri, uri)


def _adoptable(uri: str) -> str | None:
    """Return the address of a server or a database. Another home's own, as exported to serve its model, is neither."""
    if uri.startswith("sqlite:///"):
        file = Path(uri.removeprefix("sqlite:///")).resolve()
        is_of_a_home = file.match(str(_DATABASE)) and (file.parents[1] / "locks").exists()
        return None if is_of_a_home else f"sqlite:///{file}"
    return uri.rstrip("/") if uri.startswith(_SERVERS + _DATABASES) else None


def _remembered(choice: Path) -> str | None:
    try:
        return json.loads(choice.read_bytes())["uri"]
    except FileNotFoundError:
        return None
    except (ValueError, KeyError):
        raise InputError(f"{choice} is damaged. Delete it, and set TOOLWEAR_MLFLOW_URL to your server.") from None


def _without_login(text: str) -> str:
    return re.sub(r"(?<=://)[^/\s]*@", "", text)
