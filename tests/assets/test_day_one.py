"""A shop's first days: a fleet without a model, until there is enough to train one."""

import json
import shutil
import sqlite3
from contextlib import closing

import dagster as dg
import pandas as pd
import pytest
from playwright.sync_api import expect
from prometheus_client import generate_latest

from tests.assets.ticking import Daemon
from tests.verdict.test_no_model import statistics
from toolwear_assets import alerts
from toolwear_assets.metrics import FleetCollector
from toolwear_ml.errors import InputError


def recorded(shop):
    with closing(sqlite3.connect(shop.home.root / "verdicts.db")) as connection:
        return pd.read_sql("select * from verdicts", connection)


def test_a_shop_that_never_measures_has_a_fleet_from_its_first_run(new_shop, request, webhook, monkeypatch):
    monkeypatch.setenv(alerts.URL_VARIABLE, webhook.url)
    shop, chipped = new_shop(tracker_alone=True, cutters=[]), statistics(30)
    chipped.loc[28:] *= 3
    for name, rows in {"new": statistics(1), "old": statistics(60), "rough": chipped, "drill": statistics(9)}.items():
        (shop.data / name).mkdir()
        rows.to_csv(shop.data / name / "summary.csv")
    settings = shop.data / "toolwear.toml"
    settings.write_text("simulated = true\nnominal_life = { new = 50, old = 50 }")

    assert set(shop.run("--until", "champion")) == {"fleet_status", "live_accuracy"}

    assert "Nothing has been learnt yet" in shop.output and "fleet.html" in shop.output
    status = json.loads(shop.command("status", "--json").stdout)
    assert [(row["cutter"], row["verdict"], row["cuts_left"]) for row in status] == [
        ("old", "replace", 0),
        ("rough", "inspect", None),
        ("drill", "inspect", None),
        ("new", "keep", 49),
    ]
    predicted = json.loads(shop.command("predict", shop.data / "old", "--json").stdout)[-1]
    assert predicted | {"scored_at": None, "rig": "data", "running": True} == status[0] | {"scored_at": None}
    assert {row[name] for row in status for name in ("model_version", "wear_um", "low_um", "stage")} == {None}
    assert "49 cuts left of a nominal life" in shop.command("predict", shop.data / "new").stdout
    assert "49 (nominal)" in shop.command("status").stdout
    assert sorted(webhook.events()) == [("alarm", "rough"), ("replace", "old")]
    assert len(recorded(shop)) == 100 and recorded(shop)[["wear_um", "model_version"]].isna().all(axis=None)
    metrics = generate_latest(FleetCollector(shop.home)).decode()
    assert 'toolwear_cuts_left{cutter="new",rig="data"} 49' in metrics and "_um{" not in metrics

    assert shop.run() == {}
    settings.write_text("simulated = true\nnominal_life = { new = 50, old = 100 }")
    shop.run()
    assert 'toolwear_cuts_left{cutter="old",rig="data"} 40' in generate_latest(FleetCollector(shop.home)).decode()

    page = request.getfixturevalue("page")
    page.route("file://**", lambda route: route.continue_())
    page.goto(shop.home.report("fleet").as_uri())
    expect(page.locator(".advice")).to_contain_text("wear table")
    expect(page.locator("[data-cutter=new]")).to_contain_text("49 nominal, not learnt")
    expect(page.locator("[data-cutter] .spark")).to_have_count(4)
    page.get_by_role("link", name="rough").click()
    expect(page.get_by_role("img", name="Signals of rough")).to_be_visible()
    expect(page.locator("tbody tr")).to_have_count(1)
    assert "µm" not in page.inner_text("body")


def test_the_sensors_watch_from_the_first_cut_and_the_champion_takes_over(new_shop, simulated):
    shop = new_shop(tracker_alone=True, cutters=["c1", "c2"])
    (shop.data / "c2" / "c2_wear.csv").unlink()
    daemon = Daemon(shop)

    daemon.run("new_cuts")
    daemon.run("fleet_changed")
    assert daemon.launched == ["score_fleet"]
    assert daemon.tick("fleet_changed") == daemon.tick("champion_moved") == daemon.tick("labels_changed") == []
    assert daemon.reason in shop.metadata("fleet_status")["what a model needs"]
    schedule = daemon.defs.resolve_schedule_def("scheduled_retraining")
    assert not schedule.evaluate_tick(dg.build_schedule_context(daemon.instance)).run_requests
    for job in ("retrain", "record_labels", "publish", "compare", "register_networks"):
        assert not daemon.execute(dg.RunRequest(job_name=job)).get_asset_materialization_events()
    assert daemon.execute(dg.RunRequest(job_name="prune")).success
    assert daemon.follow_the_plan() == []
    assert {row["model_version"] for row in json.loads(shop.command("status", "--json").stdout)} == {None}

    shutil.copy(simulated / "c2" / "c2_wear.csv", shop.data / "c2")
    daemon.run("fleet_changed")
    assert "enough to train on" in shop.home.report("fleet").read_text()
    daemon.run("labels_changed")

    status = json.loads(shop.command("status", "--json").stdout)
    assert all(row["model_version"] == 1 and row["wear_um"] > 0 for row in status)
    assert "Nothing has been learnt" not in shop.home.report("fleet").read_text()
    assert set(recorded(shop)["model_version"].fillna(0)) == {0, 1}
    assert shop.metadata("live_accuracy")["measurements"] == 0

    # A champion that is lost is no return to day one.
    shutil.copy(shop.home.root / "champion.json", pointer := shop.data.parent / "champion.json")
    shop.registry.client.delete_registered_model_alias("toolwear", "champion")
    with pytest.raises(InputError, match="had a champion"):
        shop.command("predict", shop.data / "c1")
    shutil.copy(pointer, shop.home.root)
    for folder in (shop.home.root / "mlflow", shop.home.store.root / "registered"):
        shutil.rmtree(folder)
    with pytest.raises(InputError, match="had a champion"):
        shop.command("predict", shop.data / "c1")
    assert not daemon.execute(dg.RunRequest(job_name="score_fleet"), raise_on_error=False).success
    assert "cannot be scored" in shop.home.report("fleet").read_text()


@pytest.mark.parametrize(
    ("changes", "needed"), [("", "2 more tools"), ("T,20,broke", "2 more tools"), ("T,20,worn", "one more tool")]
)
def test_it_is_said_how_many_more_tools_must_wear_out(new_shop, changes, needed):
    (folder := (shop := new_shop(cutters=[])).data / "T").mkdir()
    statistics(50).to_csv(folder / "summary.csv")
    shop.home.remember(shop.data, {"settle_seconds": 0}, [])
    (table := shop.data / "changes.csv").write_text(f"cutter,cut,reason\n{changes}\n")
    assert f"record {needed} as worn out" in shop.workspace.too_little_to_learn()

    table.write_text("cutter,cut,reason\nT,20,worn\nT,41,worn\n")
    assert shop.workspace.too_little_to_learn() is None


def test_a_fleet_that_can_be_trained_on_waits_for_its_first_model(new_shop):
    daemon = Daemon(new_shop(tracker_alone=True, cutters=["c1", "c2"]))

    assert daemon.tick("fleet_changed") == []
    assert daemon.reason == "Waiting for the first model."


def test_a_tool_without_one_usable_cut_costs_only_its_own_verdict(new_shop):
    shop = new_shop(tracker_alone=True, cutters=["c1", "c2"])
    for file in shop.data.glob("*/*_wear.csv"):
        file.unlink()
    for cut in range(1, 13):
        shop.cut_file("c2", cut).write_text("")
    (shop.data / "toolwear.toml").write_text("simulated = true\nnominal_life = 50")

    shop.run()

    status = json.loads(shop.command("status", "--json").stdout)
    assert [(row["cutter"], row["cut"], row["verdict"]) for row in status] == [
        ("c2", 12, "inspect"),
        ("c1", 12, "keep"),
    ]
