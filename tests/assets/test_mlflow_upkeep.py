"""What people and upgrades do to MLflow's database."""

import sqlite3
from contextlib import closing

import mlflow
import pytest
from alembic import command
from mlflow.store.db.utils import _get_alembic_config

from toolwear_assets.deployment import open_home
from toolwear_assets.mlflow_schema import copy_database
from toolwear_ml.errors import InputError


def downgrade(uri, steps=4):
    """Give it the schema of an older MLflow, by MLflow's own migrations."""
    command.downgrade(_get_alembic_config(uri), f"-{steps}")


def dump(database):
    with closing(sqlite3.connect(database)) as connection:
        return list(connection.iterdump())


def execute(database, statement):
    with closing(sqlite3.connect(database)) as connection, connection:
        connection.execute(statement)


@pytest.fixture(scope="module")
def template(tmp_path_factory):
    store = open_home(tmp_path_factory.mktemp("template")).mlflow
    store.connect().create_registered_model("kept")
    return store.database


@pytest.fixture
def store(template, tmp_path):
    """That of a home which has been moved here."""
    store = open_home(tmp_path).mlflow
    store.database.parent.mkdir()
    copy_database(template, store.database)
    return store


def test_the_homes_older_database_is_backed_up_once_and_migrated(store, capsys):
    downgrade(store.uri)
    before = dump(store.database)

    for _ in range(2):
        assert store.connect().get_registered_model("kept").name == "kept"

    (backup,) = set(store.database.parent.iterdir()) - {store.database}
    assert dump(backup) == before != dump(store.database)
    assert capsys.readouterr().err.count(f"Its backup is {backup}") == 1


def test_a_migration_that_fails_halfway_changes_nothing(store):
    downgrade(store.uri)
    execute(store.database, "ALTER TABLE endpoints RENAME TO missing")
    before = dump(store.database)

    with pytest.raises(InputError, match=r"could not migrate .*mlflow\.db is unchanged"):
        store.connect()

    assert dump(store.database) == before


def test_a_database_of_a_newer_mlflow_is_refused(store):
    execute(store.database, "UPDATE alembic_version SET version_num = 'of next year'")

    with pytest.raises(InputError, match="last used by a newer MLflow"):
        store.connect()


def test_a_teams_older_database_is_never_migrated(template, tmp_path, monkeypatch):
    copy_database(template, theirs := tmp_path / "team.db")
    downgrade(f"sqlite:///{theirs}")
    before = dump(theirs)
    monkeypatch.setenv("MLFLOW_TRACKING_URI", f"sqlite:///{theirs}")

    with pytest.raises(InputError, match="Back it up and run `mlflow db upgrade`"):
        open_home(tmp_path / "home").mlflow.connect()

    assert dump(theirs) == before


def test_a_home_may_be_moved_with_its_experiment_deleted(store):
    client = mlflow.MlflowClient(store.uri, store.uri)
    client.delete_experiment(client.get_experiment_by_name("toolwear").experiment_id)

    assert store.connect().get_experiment(store.experiment_id()).artifact_location == store.artifacts.as_uri()


def retrains_after_deletions(shop):
    """Delete the champion's logged model and the experiment, as MLflow's UI does, and retrain."""
    client, champion = shop.registry.client, shop.registry.aliased()
    client.delete_logged_model(champion.source.removeprefix("models:/"))
    client.delete_experiment(shop.home.mlflow.experiment_id())
    shop.edit_wear("c1", lambda wear: wear + 1)

    shop.run(promotion_margin=10)

    assert "`toolwear` had been deleted, and is restored" in shop.output
    assert shop.registry.aliased().tags["replaced"] == str(champion.version)
    assert f"Version {champion.version} is champion" in shop.command("rollback").stdout
    assert shop.registry.is_whole(shop.registry.aliased())


def test_retraining_goes_on_after_the_experiment_and_the_champions_logged_model_are_deleted(new_shop):
    shop = new_shop(tracker_alone=True, cutters=["c1", "c2"])
    shop.run("--until", "champion")

    retrains_after_deletions(shop)
