"""One cluster, left to itself on real cutters, and the embedded run that it must agree with."""

import shutil
import time
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import dagster as dg
import pytest
import sqlalchemy

from tests.assets.conftest import TINY, Shop
from tests.assets.servers import wait_for
from tests.cluster.stack import Stack
from toolwear_assets.automation.recovery import UNFINISHED
from toolwear_assets.defs.events import History
from toolwear_assets.defs.workspace import Names
from toolwear_assets.deployment import LEASE_SECONDS, open_home
from toolwear_assets.home import Home

SETTINGS = TINY | {"settle_seconds": 1, "retrain_after_seconds": 5}
ENDED = "toolwear/plan_ended"
STUCK_CUT = "case03/010"


@dataclass
class Cluster:
    stack: Stack
    home: Home
    instance: dg.DagsterInstance
    killed: str = ""
    stuck_run: str = ""

    def runs(self, job=None, *statuses):
        return self.instance.get_runs(dg.RunsFilter(job_name=job, statuses=list(statuses) or None))

    def wait_until_idle(self):
        wait_for(lambda: not self.runs(None, *UNFINISHED), seconds=600)

    def workers_of(self, run_id):
        """The container that took each attempt at each step."""
        events = [entry.dagster_event for entry in self.instance.all_logs(run_id, dg.DagsterEventType.ENGINE_EVENT)]
        workers = [event.engine_event_data.metadata.get("Celery worker") for event in events]
        return [worker.value.partition("@")[2] for worker in workers if worker]

    def command(self, *arguments):
        """As `docker compose exec code toolwear ...`."""
        return self.stack["code"].execute("toolwear", *arguments)

    def metadata(self, asset):
        event = self.instance.get_latest_materialization_event(dg.AssetKey(asset))
        return {name: each.value for name, each in event.asset_materialization.metadata.items()} if event else {}


@pytest.fixture(scope="session")
def embedded(real_data, tmp_path_factory):
    root = tmp_path_factory.mktemp("embedded")
    shop = Shop(Path(shutil.copytree(real_data / "nasa", root / "data")), open_home(root / "home"), SETTINGS)
    shop.run()
    return shop


@contextmanager
def held_up_at(cluster, note):
    """Whoever stores that result stops with its files uploaded and its record unwritten."""
    with sqlalchemy.create_engine(cluster.home.database_url).connect() as database:
        database.exec_driver_sql("INSERT INTO toolwear_notes VALUES (%s, '')", (note,))
        waiting = "FROM pg_locks WHERE locktype = 'transactionid' AND NOT granted"
        yield lambda: database.exec_driver_sql(f"SELECT count(*) {waiting}").scalar()
        database.exec_driver_sql(f"SELECT pg_terminate_backend(pid, 5000) {waiting}")


@pytest.fixture(scope="session")
def cluster(embedded, tmp_path_factory):
    """One of its workers is killed in the middle of a step, after that step has outlasted its first lease."""
    with embedded.home.instance() as instance:
        stuck = History(instance, Names(None)).versions("domain_features")[STUCK_CUT]
    folder = tmp_path_factory.mktemp("cluster")
    with Stack(folder, embedded.data) as stack, pytest.MonkeyPatch.context() as patch:
        stack.up(without=["daemon"])
        for name, value in stack.environment().items():
            patch.setenv(name, value)
        home = open_home(folder / "tests")
        home.remember(Path("/data"), SETTINGS, [])
        cluster = Cluster(stack, home, home.instance())
        with held_up_at(cluster, f"domain_features/{stuck}") as is_held_up:
            stack["daemon"].start()
            wait_for(is_held_up, seconds=300)
            time.sleep(1.5 * LEASE_SECONDS)
            (run,) = wait_for(lambda: len(runs := cluster.runs("ingest", *UNFINISHED)) == 1 and runs)
            (cluster.killed,), cluster.stuck_run = cluster.workers_of(run.run_id), run.run_id
            stack[cluster.killed].kill()
        wait_for(lambda: [run for run in cluster.runs("retrain") if run.is_failure or ENDED in run.tags], seconds=900)
        stack[cluster.killed].start()
        cluster.wait_until_idle()
        yield cluster
