"""The folder that holds all state. This class owns every path in it."""

import json
import os
from dataclasses import dataclass
from importlib.resources import files
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

from filelock import FileLock

from toolwear_assets.files import draft_in, write_atomically
from toolwear_ml.errors import InputError

if TYPE_CHECKING:
    from dagster import DagsterInstance

HOME_VARIABLE = "TOOLWEAR_HOME"
MLFLOW_UI_VARIABLE, REPORTS_VARIABLE = "TOOLWEAR_MLFLOW_UI", "TOOLWEAR_REPORTS_URL"
DEFAULT_HOME = ".toolwear"
_FORMAT_VERSION = 1


@dataclass(frozen=True)
class Home:
    root: Path

    @classmethod
    def at(cls, path: str | Path | None = None) -> Self:
        root = Path(path or os.environ.get(HOME_VARIABLE, DEFAULT_HOME)).expanduser().resolve()
        if set(str(root)) & set("?%"):
            raise InputError(f"{root} cannot be a home: database addresses cannot hold ? or %. Give another --home.")
        return cls(root)

    @property
    def store(self) -> Path:
        return self.root / "store"

    @property
    def dagster(self) -> Path:
        return self.root / "dagster"

    @property
    def mlflow(self) -> Path:
        return self.root / "mlflow"

    @property
    def mlflow_database(self) -> Path:
        return self.mlflow / "mlflow.db"

    @property
    def logs(self) -> Path:
        return self.root / "logs"

    @property
    def simulated(self) -> Path:
        return self.root / "simulated"

    @property
    def champion_pointer(self) -> Path:
        return self.root / "champion.json"

    def report(self, name: str) -> Path:
        return self.root / "reports" / f"{name}.html"

    def lock(self, name: str) -> FileLock:
        return FileLock(self.root / "locks" / name)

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
        write_atomically(self.root / name, json.dumps({"format": _FORMAT_VERSION, **content}, indent=2))

    def _read(self, name: str) -> dict[str, Any]:
        try:
            return json.loads((self.root / name).read_bytes())
        except FileNotFoundError:
            return {}
        except ValueError:
            raise InputError(f"{self.root / name} is damaged. Delete it, then use `toolwear run DATA`.") from None

    def instance(self) -> "DagsterInstance":
        """Dagster's own, except for a quicker event log where dagster.yaml leaves storage at its default."""
        import yaml
        from dagster import DagsterInstance

        config = self.dagster / "dagster.yaml"
        with self.lock("dagster"):
            if not self.dagster.exists():
                # Its databases are made aside, since one whose creation was cut short never opens.
                with draft_in(self.root) as draft:
                    DagsterInstance.local_temp(str(draft), {"telemetry": {"enabled": False}}).dispose()
                    draft.rename(self.dagster)
            if not config.exists():
                write_atomically(config, files("toolwear_assets").joinpath("dagster.yaml").read_text("utf-8"))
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
