"""Where all state lives. This class owns every path; `cluster.home` puts the same things on shared services."""

import json
import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from importlib.resources import files
from pathlib import Path
from typing import TYPE_CHECKING, Any

from filelock import FileLock, Timeout

from toolwear_assets.cluster.services import Services, team_mlflow_url
from toolwear_assets.files import draft_in, write_atomically
from toolwear_assets.mlflow_store import MlflowStore, choose_mlflow
from toolwear_assets.notes import FileNotes, Notes
from toolwear_ml.errors import InputError

if TYPE_CHECKING:
    from dagster import DagsterInstance

    from toolwear_assets.pipeline.store import Store

HOME_VARIABLE = "TOOLWEAR_HOME"
REPORTS_VARIABLE = "TOOLWEAR_REPORTS_URL"
DEFAULT_HOME = ".toolwear"
DEFAULT_MLFLOW_NAME = "toolwear"
_FORMAT_VERSION = 1


class BusyError(Exception):
    """Another process holds the lock."""


@dataclass(frozen=True)
class Home:
    """`mlflow_name` names both its registered model and its experiment."""

    root: Path
    mlflow_name: str = field(default=DEFAULT_MLFLOW_NAME, kw_only=True)

    @staticmethod
    def at(path: str | Path | None = None, mlflow_name: str = DEFAULT_MLFLOW_NAME) -> "Home":
        root = Path(path or os.environ.get(HOME_VARIABLE, DEFAULT_HOME)).expanduser().resolve()
        if set(str(root)) & set("?%"):
            raise InputError(f"{root} cannot be a home: database addresses cannot hold ? or %. Give another --home.")
        if services := Services.from_environment():
            from toolwear_assets.cluster.home import ClusterHome

            return ClusterHome(root, services, mlflow_name=mlflow_name)
        return Home(root, mlflow_name=mlflow_name)

    def __str__(self) -> str:
        return str(self.root)

    @property
    def store(self) -> "Store":
        from toolwear_assets.pipeline.store import Store

        return Store(self.root / "store")

    @property
    def mlflow(self) -> MlflowStore:
        return choose_mlflow(self.root, self.mlflow_name, self.lock, team_mlflow_url())

    @property
    def notes(self) -> Notes:
        return FileNotes(self.root)

    @property
    def dagster(self) -> Path:
        return self.root / "dagster"

    @property
    def logs(self) -> Path:
        return self.root / "logs"

    @property
    def simulated(self) -> Path:
        return self.root / "simulated"

    def report(self, name: str) -> Path:
        return self.root / "reports" / f"{name}.html"

    def publish(self, name: str, page: str) -> str:
        """Writes a report, and gives the address at which `toolwear ui` serves it."""
        write_atomically(self.report(name), page)
        return f"{os.environ.get(REPORTS_VARIABLE, 'http://127.0.0.1:3001')}/{self.report(name).name}"

    @contextmanager
    def lock(self, name: str, wait: bool = True) -> Iterator[None]:
        """It ends with the process that holds it, however that ends."""
        with ExitStack() as held:
            try:
                held.enter_context(FileLock(self.root / "locks" / name).acquire(blocking=wait))
            except Timeout:
                raise BusyError(name) from None
            yield

    def remember(self, data: Path, settings: dict[str, Any]) -> None:
        """What the UI, the sensors and the schedule work on from now on."""
        self._write("current.json", data=str(data), settings=settings)

    def remembered(self) -> tuple[str | None, dict[str, Any]]:
        current = self._read("current.json")
        return current.get("data"), current.get("settings", {})

    def release(self, cutter: str, label_version: str) -> None:
        with self.lock("released"):
            self._write("released.json", cutters=self.released() | {cutter: label_version})

    def released(self) -> dict[str, str]:
        """The version of each cutter's labels that a person has vouched for."""
        return self._read("released.json").get("cutters", {})

    def _write(self, name: str, **content: Any) -> None:
        self.notes.write(name, json.dumps({"format": _FORMAT_VERSION, **content}, indent=2))

    def _read(self, name: str) -> dict[str, Any]:
        text = self.notes.read(name)
        try:
            return {} if text is None else json.loads(text)
        except ValueError:
            raise InputError(f"{self.root / name} is damaged. Delete it, then use `toolwear run DATA`.") from None

    def instance(self) -> "DagsterInstance":
        """Dagster's own, except for a quicker event log where dagster.yaml leaves storage at its default."""
        import yaml
        from dagster import DagsterInstance

        with self.lock("dagster"):
            if not self.dagster.exists():
                # Its databases are made aside, since one whose creation was cut short never opens.
                with draft_in(self.root) as draft:
                    DagsterInstance.local_temp(str(draft), {"telemetry": {"enabled": False}}).dispose()
                    draft.rename(self.dagster)
            config = self._dagster_yaml(first_from="toolwear_assets")
        if {"storage", "event_log_storage"} & (yaml.safe_load(config.read_bytes()) or {}).keys():
            return DagsterInstance.from_config(str(self.dagster))
        event_log = {"module": "toolwear_assets.event_log", "class": "KeptOpenEventLog"}
        overrides = {
            "event_log_storage": event_log | {"config": {"base_dir": str(self.dagster / "history" / "runs")}},
            # A command's output belongs on its terminal, and capturing it starts four processes a run.
            "compute_logs": {
                "module": "dagster._core.storage.noop_compute_log_manager",
                "class": "NoOpComputeLogManager",
            },
        }
        return DagsterInstance.local_temp(str(self.dagster), overrides)

    def _dagster_yaml(self, first_from: str) -> Path:
        config = self.dagster / "dagster.yaml"
        if not config.exists():
            write_atomically(config, files(first_from).joinpath(config.name).read_text("utf-8"))
        return config
