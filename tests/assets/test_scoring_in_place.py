"""A few new cuts are scored by the sensor itself, and anything more by a run."""

import shutil
import time

import dagster as dg
import pytest

from tests.assets.test_graph import unsynced
from tests.assets.ticking import Daemon
from toolwear_assets.automation import scoring
from toolwear_assets.results.fleet import Fleet

BOTH = ["fleet_status", "live_accuracy"]


@pytest.fixture
def shop(trained_tracker, simulated):
    shop = trained_tracker
    shop.daemon = Daemon(shop)
    shop.daemon.run("fleet_changed")
    (folder := shop.data / "c4" / "c4").mkdir(parents=True)
    shop.arrive = lambda cut: shutil.copy(simulated / "c4" / "c4" / f"c_4_{cut:03d}.csv", folder)
    shop.newest = lambda: Fleet.load(shop.home).cutters["c4"].cut
    return shop


def test_the_sensor_reports_what_a_run_would(shop):
    def said():
        checks = ("inputs_are_familiar", "sensors_are_steady", "every_cutter_is_scored")
        results = [shop.check("fleet_status", name) for name in checks]
        return list(map(shop.metadata, BOTH)), [(each.passed, each.severity, each.metadata) for each in results]

    shop.arrive(1)
    shop.daemon.run("new_cuts")
    shop.cut_file("c4", 1).with_name("c_4_002.csv").write_text("no signals\n")
    shop.daemon.run("new_cuts")

    assert (shop.daemon.tick("fleet_changed"), shop.daemon.reported, shop.newest()) == ([], BOTH, 2)
    assert not {asset for asset, _ in unsynced(shop)} & set(BOTH)
    assert (shop.daemon.tick("fleet_changed"), shop.daemon.reported) == ([], [])
    by_the_sensor = said()
    assert by_the_sensor[0][0]["running cutters"].records[0].data["verdict"] == "inspect"
    shop.daemon.execute(dg.RunRequest(job_name="score_fleet"))
    assert said() == by_the_sensor


def test_a_tick_waits_for_a_cut_that_is_about_to_settle(shop):
    shop.daemon.settings["settle_seconds"] = 1
    shop.arrive(1)
    time.sleep(1)
    shop.daemon.tick("fleet_changed")

    shop.arrive(2)
    shop.daemon.tick("fleet_changed")

    assert (shop.daemon.reported, shop.newest()) == (BOTH, 2)


def test_a_run_takes_over_after_a_failure_or_too_long(shop, monkeypatch):
    for cut, (owner, name, value) in enumerate([(scoring, "_SECONDS_TO_SCORE", -1), (Fleet, "scored", None)], 1):
        shop.arrive(cut)
        with monkeypatch.context() as patch:
            patch.setattr(owner, name, value)
            (request,) = shop.daemon.tick("fleet_changed")
        assert shop.daemon.reported == []
        shop.daemon.execute(request)
        assert shop.newest() == cut


def test_a_prune_of_old_history_takes_the_sensor_s_events_and_no_one_else_s(shop):
    instance, key = shop.daemon.instance, dg.AssetKey("fleet_status")
    instance.report_runless_asset_event(dg.AssetMaterialization("theirs"))
    for cut in (1, 2, 3):
        shop.arrive(cut)
        shop.daemon.tick("fleet_changed")
    shop.command("prune", "--runs-older-than", 1)
    assert len(instance.all_logs("")) >= 1 + 3 * 6

    shop.command("prune", "--runs-older-than", 0)

    assert [each.run_id for each in instance.fetch_materializations(key, 10).records].count("") == 1
    checks = instance.event_log_storage.get_asset_check_execution_history(
        dg.AssetCheckKey(key, "sensors_are_steady"), 10
    )
    assert [each.run_id for each in checks].count("") == 1
    assert [each.asset_materialization.asset_key for each in instance.all_logs("") if each.asset_materialization].count(
        key
    ) == 1
    assert instance.fetch_materializations(dg.AssetKey("theirs"), 10).records
    assert (shop.daemon.tick("fleet_changed"), shop.daemon.reported) == ([], [])
