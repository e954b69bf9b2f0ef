"""Where all state lives. This class owns every path; `cluster.home` puts the same things on shared services."""

import json
import os
import re
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field, replace
from importlib.resources import files
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

from filelock import FileLock, Timeout

from toolwear_assets.files import FileKeyValueStore, KeyValueStore, draft_in, write_atomically
from toolwear_assets.mlflow_store import MlflowStore, choose_mlflow
from toolwear_ml.errors import InputError

if TYPE_CHECKING:
    from dagster import DagsterInstance

    from toolwear_assets.store import Store

HOME_VARIABLE = "TOOLWEAR_HOME"
REPORTS_VARIABLE = "TOOLWEAR_REPORTS_URL"
DEFAULT_HOME = ".toolwear"
_FORMAT_VERSION = 1


class BusyError(Exception):
    """Another process holds the lock."""


def identifier(rig: str) -> str:
    """Return a rig's name in the letters that Dagster allows. One that loses letters gains a checksum."""
    plain = re.sub(r"[^A-Za-z0-9_]", "_", rig)
    return plain if rig.isascii() else f"{plain.strip('_') or 'rig'}_{zlib.crc32(rig.encode()):08x}"


def prefixed(rig: str | None, name: str) -> str:
    return f"{identifier(rig)}_{name}" if rig else name


def _quick_event_log(dagster: Path) -> dict[str, Any]:
    config = {"base_dir": str(dagster / "history" / "runs")}
    return {"event_log_storage": {"module": "toolwear_assets.event_log", "class": "KeptOpenEventLog", "config": config}}


@dataclass(frozen=True)
class Home:
    """With `rig`, its notes, locks, reports and model are that rig's own. The store and the instance are shared."""

    root: Path
    rig: str | None = None
    mlflow_url: str | None = field(default=None, repr=False)

    def __str__(self) -> str:
        return f"{self.root}, rig {self.rig}," if self.rig else str(self.root)

    def of_rig(self, rig: str | None) -> Self:
        return replace(self, rig=rig)

    @property
    def plant(self) -> Self:
        """The part that all rigs share."""
        return self.of_rig(None)

    @property
    def store(self) -> "Store":
        from toolwear_assets.store import Store

        return Store(self.root / "store")

    @property
    def mlflow_name(self) -> str:
        """The name of both its registered model and its experiment."""
        return prefixed(self.rig, "toolwear")

    @property
    def mlflow(self) -> MlflowStore:
        return choose_mlflow(self.root, self.mlflow_name, self.plant.lock, self.mlflow_url)

    @property
    def notes(self) -> KeyValueStore:
        return FileKeyValueStore(self.root / self._own(""))

    @property
    def dagster(self) -> Path:
        return self.root / "dagster"

    @property
    def logs(self) -> Path:
        return self.root / "logs"

    @property
    def simulated(self) -> Path:
        return self.root / "simulated"

    @property
    def record_url(self) -> str:
        """The database that holds the record of verdicts."""
        return f"sqlite:///{self.root / 'verdicts.db'}"

    @property
    def reports_folder(self) -> str:
        """The way from the fleet page to this rig's own pages."""
        return self._own("")

    def report(self, name: str) -> Path:
        return self.root / "reports" / self._own(f"{name}.html")

    def reports_in(self, folder: str) -> set[str]:
        """Return the names of the reports in a folder of theirs."""
        return {f"{folder}/{file.stem}" for file in self.report(f"{folder}/any").parent.glob("*.html")}

    def read_report(self, name: str) -> bytes | None:
        return self.report(name).read_bytes() if self.report(name).is_file() else None

    def address(self, report: str) -> str:
        """Return where `toolwear ui`, or a cluster's `reports` service, serves a report."""
        return f"{os.environ.get(REPORTS_VARIABLE, 'http://127.0.0.1:3001')}/{self._own(f'{report}.html')}"

    def publish(self, name: str, page: str) -> str:
        """Write a report, and return its address."""
        write_atomically(self.report(name), page)
        return self.address(name)

    @contextmanager
    def lock(self, name: str, wait: bool = True) -> Iterator[None]:
        """It ends with the process that holds it, however that ends."""
        with ExitStack() as held:
            try:
                held.enter_context(FileLock(self.root / "locks" / self._own(name)).acquire(blocking=wait))
            except Timeout:
                raise BusyError(name) from None
            yield

    def has_lock(self, name: str) -> bool:
        """Return whether a lock is this home's, and not that of another home in the same Dagster instance."""
        return (self.root / "locks" / self._own(name)).exists()

    def remember(self, data: Path, settings: dict[str, Any], rigs: list[str]) -> None:
        """Set what the UI, the sensors and the schedule work on from now on. `rigs` are those of a plant folder."""
        self.plant._write("current.json", data=str(data), settings=settings, rigs=rigs)

    def remembered(self) -> tuple[str | None, dict[str, Any]]:
        """Return the data folder and the settings. A plant's settings are those of all its rigs."""
        current = self.plant._read("current.json")
        data, is_in_plant = current.get("data"), self.rig in current.get("rigs", [])
        if self.rig:
            data = str(Path(current["data"], self.rig)) if is_in_plant else None
        return data, current.get("settings", {})

    def rigs(self) -> list[str | None]:
        """Return the plant's rigs, or None alone for a home of one data folder."""
        return self.plant._read("current.json").get("rigs") or [None]

    def _own(self, name: str) -> str:
        return f"rigs/{identifier(self.rig)}/{name}" if self.rig else name

    def release(self, cutter: str, label_version: str) -> None:
        with self.lock("released"):
            self._write("released.json", cutters=self.released() | {cutter: label_version})

    def released(self) -> dict[str, str]:
        """Return the version of each cutter's labels that a person has vouched for."""
        return self._read("released.json").get("cutters", {})

    def _write(self, name: str, **content: Any) -> None:
        self.notes.write(name, json.dumps({"format": _FORMAT_VERSION, **content}, indent=2))

    def _read(self, name: str) -> dict[str, Any]:
        text = self.notes.read(name)
        try:
            return {} if text is None else json.loads(text)
        except ValueError:
            raise InputError(
                f"{self.root / self._own(name)} is damaged. Delete it, then use `toolwear run DATA`."
            ) from None

    def instance(self) -> "DagsterInstance":
        """Return the home's instance, with a quicker event log unless dagster.yaml sets the storage."""
        import yaml
        from dagster import DagsterInstance

        with self.plant.lock("dagster"):
            if not self.dagster.exists():
                # Its databases are made aside, since one whose creation was cut short never opens.
                with draft_in(self.root) as draft:
                    overrides = _quick_event_log(draft) | {"telemetry": {"enabled": False}}
                    DagsterInstance.local_temp(str(draft), overrides).dispose()
                    draft.rename(self.dagster)
            config = self._dagster_yaml(first_from="toolwear_assets")
        if {"storage", "event_log_storage"} & (yaml.safe_load(config.read_bytes()) or {}).keys():
            return DagsterInstance.from_config(str(self.dagster))
        overrides = _quick_event_log(self.dagster) | {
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
