"""Real homes, with real Dagster and MLflow stores, on simulated cutters and the smallest of budgets."""

import json
import shutil
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

import dagster as dg
import pandas as pd
import pytest
from typer.testing import CliRunner

from tests.assets.servers import Webhook
from toolwear_assets import build_definitions, mlflow_store
from toolwear_assets.cli import app
from toolwear_assets.defs.events import History
from toolwear_assets.defs.workspace import Workspace
from toolwear_assets.deployment import open_home
from toolwear_assets.files import DRAFT
from toolwear_assets.home import Home
from toolwear_assets.mlflow_schema import copy_database
from toolwear_assets.registry import Registry
from toolwear_assets.results.labels import TrainingSet
from toolwear_ml.settings import Settings
from toolwear_ml.simulation import simulate

TINY = {
    **{"gan_steps": 2, "view_steps": 2, "image_steps": 2, "max_folds": 3},
    **{"window_samples": 64, "windows_per_cut": 3, "cwt_scales": 4, "image_size": 16, "images_per_cut": 2},
}
TRACKER_ALONE = TINY | {"recipes": "none-tracker"}


def timeless(printed):
    """Return the rows of `predict --json`, without the time at which they were said."""
    return [{name: value for name, value in row.items() if name != "scored_at"} for row in json.loads(printed)]


@dataclass
class Shop:
    """A data folder and its home."""

    data: Path
    home: Home
    settings: dict

    def command(self, *arguments):
        arguments = [*map(str, arguments), "--home", str(self.home.root)]
        return CliRunner().invoke(app, arguments, catch_exceptions=False)

    def options(self, **settings):
        return [f"--set={name}={value}" for name, value in (self.settings | settings).items()]

    def run(self, *arguments, **settings):
        """Runs it, and says which partitions of which assets Dagster saw materialised."""
        with self.home.instance() as instance:
            before = {run.run_id for run in instance.get_runs()}
            self.output = self.command("run", self.data, *self.options(**settings), *arguments).output
            made = {}
            for run in instance.get_runs():
                if run.run_id not in before:
                    for event in instance.all_logs(run.run_id, dg.DagsterEventType.ASSET_MATERIALIZATION):
                        materialisation = event.asset_materialization
                        made.setdefault(materialisation.asset_key.path[-1], set()).add(materialisation.partition)
        return made

    def metadata(self, asset, partition=None):
        with self.home.instance() as instance:
            wanted = dg.AssetRecordsFilter(self.workspace.names.key(asset), asset_partitions=partition and [partition])
            (record,) = instance.fetch_materializations(wanted, limit=1).records
        return {name: value.value for name, value in record.asset_materialization.metadata.items()}

    def check(self, asset, name):
        key = dg.AssetCheckKey(self.workspace.names.key(asset), name)
        with self.home.instance() as instance:
            return instance.event_log_storage.get_latest_asset_check_execution_by_key([key])[key].evaluation

    def cut_file(self, cutter, cut):
        return self.data / cutter / cutter / f"c_{cutter[1:]}_{cut:03d}.csv"

    def edit_wear(self, cutter, change):
        file = self.data / cutter / f"{cutter}_wear.csv"
        wear = pd.read_csv(file, index_col="cut")
        wear[:] = change(wear.to_numpy())
        wear.to_csv(file)

    @property
    def definitions(self):
        return build_definitions(self.home.rig, home=self.home.root)

    def training_set(self):
        with self.home.instance() as instance:
            entry = self.home.store.named("wear_labels", History(instance, self.workspace.names).version("wear_labels"))
        return TrainingSet.load(self.home.store, Settings.resolve(self.home.remembered()[1]), entry)

    @property
    def registry(self):
        return Registry(self.home)

    @property
    def workspace(self):
        return Workspace(rig=self.home.rig, home_folder=str(self.home.root))


@pytest.fixture(scope="session", autouse=True)
def _no_team_mlflow():
    """A new home would adopt the server that the developer's shell names."""
    with pytest.MonkeyPatch.context() as patch:
        for variable in ("MLFLOW_TRACKING_URI", "TOOLWEAR_MLFLOW_URL"):
            patch.delenv(variable, raising=False)
        yield


@pytest.fixture(scope="session", autouse=True)
def _mlflow_migrates_once(tmp_path_factory):
    """In this process a home's new database starts as a copy of one that has been through MLflow's migrations."""
    template, client_of = tmp_path_factory.mktemp("mlflow") / "empty.db", mlflow_store._client_of

    def from_template(uri):
        file = Path(uri.removeprefix("sqlite:///"))
        if file.parent.name.startswith(DRAFT):
            if not template.exists():
                client_of(f"sqlite:///{template}")
            copy_database(template, file)
        return client_of(uri)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(mlflow_store, "_client_of", from_template)
        yield


@pytest.fixture(scope="session")
def simulated(tmp_path_factory):
    folder = tmp_path_factory.mktemp("simulated") / "data"
    simulate(folder, cutters=5, cuts=12, samples=1500)
    return folder


@pytest.fixture(scope="session")
def new_shop(simulated, tmp_path_factory):
    def make(tracker_alone=False, cutters=("c1", "c2", "c3")):
        root = tmp_path_factory.mktemp("shop")
        left_out = {folder.name for folder in simulated.iterdir() if folder.is_dir()} - set(cutters)
        shutil.copytree(simulated, root / "data", ignore=lambda *_: left_out)
        return Shop(root / "data", open_home(root / "home"), TRACKER_ALONE if tracker_alone else TINY)

    return make


@pytest.fixture(scope="session")
def trained(new_shop):
    """Shared: its tests change nothing."""
    shop = new_shop()
    shop.made = shop.run()
    return shop


@pytest.fixture(scope="session")
def _tracker_trained_once(new_shop):
    shop = new_shop(tracker_alone=True)
    shop.run()
    return shop


@contextmanager
def _lent(shop, folder):
    """Give a copy. Its data stands in the original's place meanwhile, since data that moves is recorded again.

    The paths in Dagster's earlier events lead to the original home, so change no file that they name.
    To the sensors its files have been touched since the training.
    """
    shutil.copytree(shop.data.rename(folder / "data"), shop.data)
    yield replace(shop, home=open_home(shutil.copytree(shop.home.root, folder / "home")))
    shutil.rmtree(shop.data)
    (folder / "data").rename(shop.data)


@pytest.fixture
def trained_copy(trained, tmp_path_factory):
    with _lent(trained, tmp_path_factory.mktemp("shop")) as shop:
        yield shop


@pytest.fixture
def trained_tracker(_tracker_trained_once, tmp_path_factory):
    with _lent(_tracker_trained_once, tmp_path_factory.mktemp("shop")) as shop:
        yield shop


@pytest.fixture
def webhook():
    with Webhook() as listener:
        yield listener
