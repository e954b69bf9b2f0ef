"""A home whose state is on shared services. Its folder holds only this machine's settings and copies."""

from contextlib import AbstractContextManager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

from toolwear_assets.cluster.database import Database
from toolwear_assets.cluster.store import SharedStore, open_bucket, reaching
from toolwear_assets.home import Home
from toolwear_assets.mlflow_store import MlflowServer

if TYPE_CHECKING:
    from dagster import DagsterInstance


@dataclass(frozen=True)
class ClusterHome(Home):
    database_url: str = field(default="", repr=False)
    broker_url: str = field(default="", repr=False)
    bucket_url: str = ""

    def __str__(self) -> str:
        return f"The cluster's rig {self.rig}" if self.rig else "The cluster"

    @property
    def store(self) -> SharedStore:
        return SharedStore(self.root / "cluster" / "copies", self._bucket / "store", self.plant.notes)

    @property
    def mlflow(self) -> MlflowServer:
        return MlflowServer(str(self.mlflow_url), self.mlflow_name, self.plant.lock)

    @property
    def notes(self) -> Database:
        return Database(self.database_url, self._own(""))

    @property
    def dagster(self) -> Path:
        return self.root / "cluster" / "dagster"

    @property
    def record_url(self) -> str:
        return self.database_url

    def report(self, name: str) -> Path:
        return self._bucket / "reports" / self._own(f"{name}.html")

    def reports_in(self, folder: str) -> set[str]:
        with reaching(self._bucket):
            return super().reports_in(folder)

    def read_report(self, name: str) -> bytes | None:
        """In one request, since a worker may be replacing it."""
        report: Any = self.report(name)
        with reaching(self._bucket), suppress(FileNotFoundError):
            return report.fs.cat_file(report.path)
        return None

    def publish(self, name: str, page: str) -> str:
        with reaching(self._bucket):
            self.report(name).write_bytes(page.encode())
        return self.address(name)

    def lock(self, name: str, wait: bool = True) -> AbstractContextManager[None]:  # type: ignore[override]
        return self.notes.lock(name, wait)

    def has_lock(self, name: str) -> bool:
        return True

    def instance(self) -> "DagsterInstance":
        from dagster import DagsterInstance

        # Under a lock, since the first to open it creates its tables.
        with self.plant.lock("dagster"):
            return DagsterInstance.from_config(str(self._dagster_yaml(first_from=__package__).parent))

    def create_bucket(self) -> None:
        bucket = self._bucket
        name = bucket.path.partition("/")[0]
        with reaching(bucket):
            if not bucket.fs.exists(name):
                bucket.fs.mkdir(name)

    @property
    def _bucket(self) -> Any:
        return open_bucket(self.bucket_url)
