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
        return cls(Path(path or os.environ.get(HOME_VARIABLE, DEFAULT_HOME)).expanduser().resolve())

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
        current = {"format": _FORMAT_VERSION, "data": str(data), "settings": settings}
        write_atomically(self.root / "current.json", json.dumps(current, indent=2))

    def remembered(self) -> tuple[str | None, dict[str, Any]]:
        file = self.root / "current.json"
        if not file.exists():
            return None, {}
        try:
            current = json.loads(file.read_bytes())
            return current["data"], current["settings"]
        except (ValueError, KeyError):
            raise InputError(f"{file} is damaged. Delete it, then use `toolwear run DATA` again.") from None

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
        log = {"module": "toolwear_assets.event_log", "class": "KeptOpenEventLog"}
        log_config = {"config": {"base_dir": str(self.dagster / "history" / "runs")}}
        return DagsterInstance.local_temp(str(self.dagster), {"event_log_storage": log | log_config})
