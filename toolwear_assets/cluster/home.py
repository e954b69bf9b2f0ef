"""A home whose state is on shared services. Its folder holds only this machine's settings and copies."""

from contextlib import AbstractContextManager
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from toolwear_assets.cluster.bucket import open_bucket, reaching
from toolwear_assets.cluster.database import Database
from toolwear_assets.cluster.services import Services
from toolwear_assets.cluster.store import SharedStore
from toolwear_assets.home import Home
from toolwear_assets.mlflow_store import MlflowServer
from toolwear_ml.errors import InputError

if TYPE_CHECKING:
    from dagster import DagsterInstance


@dataclass(frozen=True)
class ClusterHome(Home):
    services: Services

    def __str__(self) -> str:
        return "The cluster"

    @property
    def store(self) -> SharedStore:
        return SharedStore(self.root / "cluster" / "copies", self._bucket / "store", self.notes)

    @property
    def mlflow(self) -> MlflowServer:
        return MlflowServer(self.services.mlflow, self.mlflow_name, self.lock)

    @property
    def notes(self) -> Database:
        return Database(self.services.database)

    @property
    def dagster(self) -> Path:
        return self.root / "cluster" / "dagster"

    def report(self, name: str) -> Path:
        return self._bucket / "reports" / f"{name}.html"

    def publish(self, name: str, page: str) -> str:
        """No server here serves reports, so MLflow's UI shows a copy."""
        from toolwear_assets.progress import logger

        report = self.report(name)
        with reaching(self._bucket):
            report.write_bytes(page.encode())
        try:
            return self.mlflow.show(report.name, page)
        except InputError as error:
            logger().warning("%s was written, but MLflow's copy is older. %s", report, error)
            return str(report)

    def lock(self, name: str, wait: bool = True) -> AbstractContextManager[None]:  # type: ignore[override]
        return self.notes.lock(name, wait)

    def instance(self) -> "DagsterInstance":
        from dagster import DagsterInstance

        # Under a lock, since the first to open it creates its tables.
        with self.lock("dagster"):
            return DagsterInstance.from_config(str(self._dagster_yaml(first_from=__package__).parent))

    def create_bucket(self) -> None:
        bucket = self._bucket
        name = bucket.path.partition("/")[0]
        with reaching(bucket):
            if not bucket.fs.exists(name):
                bucket.fs.mkdir(name)

    @property
    def _bucket(self) -> Any:
        return open_bucket(self.services.bucket)
