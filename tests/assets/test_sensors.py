"""Each tick is evaluated by hand here and its runs executed in this process; test_unattended has the daemon."""

import shutil
import time
from datetime import UTC, datetime
from types import SimpleNamespace

import dagster as dg

from tests.assets.ticking import Daemon
from tests.data.recorded import data_folder, shift
from toolwear_assets.automation import sensors
from toolwear_assets.cli.driver import Driver
from toolwear_assets.defs import partitions
from toolwear_ml.classifiers import networks


def test_every_kind_of_arrival_is_handled_exactly_once(new_shop, simulated):
    shop = new_shop(cutters=["c1", "c2"])
    late = shop.cut_file("c1", 5).rename(shop.home.root.parent / "late")
    daemon = Daemon(shop)

    assert len(daemon.run("new_cuts")) == 23
    assert len(daemon.launched) == 1
    assert daemon.run("new_cuts") == daemon.run("new_cuts") == []
    assert daemon.reason == "No new or changed cut."

    late.rename(shop.cut_file("c1", 5))
    shutil.copy(shop.cut_file("c2", 1), shop.cut_file("c2", 13))
    assert daemon.run("new_cuts") == ["c1/005", "c2/013"]
    assert len(daemon.launched) == 1

    original = shop.cut_file("c2", 2).read_bytes()
    for content in (shop.cut_file("c2", 3).read_bytes(), original):
        shop.cut_file("c2", 2).write_bytes(content)
        assert daemon.run("new_cuts") == ["c2/002"]

    shop.cut_file("c1", 7).write_text("not a recording\n")
    daemon.run("new_cuts")
    assert not shop.check("cleaned_signals", "cuts_are_usable").passed
    daemon.instance.add_dynamic_partitions("cut", ["the team's own", "theirs/007"])
    shop.cut_file("c1", 7).unlink()
    daemon.run("new_cuts")
    assert shop.check("cleaned_signals", "cuts_are_usable").passed
    keys = daemon.instance.get_dynamic_partitions("cut")
    assert ("c1/007" in keys, keys[-2:]) == (False, ["the team's own", "theirs/007"])

    daemon.cursors.clear()
    assert daemon.run("new_cuts") == []


def test_a_file_that_is_still_being_copied_is_left_until_it_is_whole(new_shop):
    shop = new_shop(cutters=["c1"])
    daemon, whole = Daemon(shop, settle_seconds=0.5), shop.cut_file("c1", 12).read_bytes()
    shop.cut_file("c1", 12).write_bytes(whole[: whole.index(b"\n", 5000) - 3])
    time.sleep(0.6)

    (request,) = daemon.tick("new_cuts")
    assert request.tags["dagster/asset_partition_range_end"] == "c1/011"

    shop.cut_file("c1", 12).write_bytes(whole)
    assert shop.workspace.folder().arriving == (("c1", 12),)
    time.sleep(0.6)
    assert daemon.run("new_cuts")[-1] == "c1/012"


def test_each_cut_of_a_growing_recording_is_read_once(new_shop):
    shop = new_shop(cutters=[])
    frame, truth = shift([2_000] * 6)
    data_folder(shop.data, shift__csv=frame[: truth[3, 0] + 700])
    daemon = Daemon(shop)

    assert daemon.run("new_cuts") == ["M/001", "M/002", "M/003"]
    frame[truth[3, 0] + 700 :].to_csv(shop.data / "M/shift.csv", mode="a", header=False, index=False)
    assert daemon.run("new_cuts") == ["M/004", "M/005", "M/006"]
    assert daemon.run("new_cuts") == []


def test_a_faulty_cutter_or_a_vanished_folder_stops_no_sensor(new_shop):
    shop = new_shop(cutters=["c1", "c2"])
    (shop.data / "c2" / "c2" / "cut_1.csv").write_text("1,2\n")
    daemon = Daemon(shop)

    assert {cut[:2] for cut in daemon.run("new_cuts")} == {"c1"}

    shutil.rmtree(shop.data)
    for sensor in ("new_cuts", "labels_changed"):
        assert daemon.tick(sensor) == []
        assert "does not exist" in daemon.reason
    assert len(daemon.instance.get_dynamic_partitions("cut")) == 12


def test_retraining_follows_labels_and_not_cuts(new_shop):
    shop = new_shop(tracker_alone=True)
    shop.run()
    daemon, patient = Daemon(shop), Daemon(shop, retrain_after_seconds=1000)

    def nightly():
        context = dg.build_schedule_context(daemon.instance, datetime.now(UTC), None, daemon.defs.get_repository_def())
        return daemon.defs.resolve_schedule_def("scheduled_retraining").evaluate_tick(context)

    shutil.copy(shop.cut_file("c1", 12), shop.cut_file("c1", 13))
    assert daemon.tick("labels_changed") == []
    assert "as they were at the last training" in daemon.reason
    assert "as they were at the last training" in nightly().skip_message

    for cutter in ("c1", "c2"):
        shop.edit_wear(cutter, lambda wear: wear + 1)
        assert patient.tick("labels_changed") == []
        assert "if it changes no more" in patient.reason
    assert len(nightly().run_requests) == 1

    daemon.run("labels_changed")
    assert len(daemon.launched) == 1
    assert shop.metadata("champion_model")["candidate version"] == 2
    assert daemon.tick("labels_changed") == []
    assert nightly().run_requests == []


def test_the_networks_follow_the_champion_and_a_failed_one_stops_nothing(new_shop, monkeypatch):
    monkeypatch.setattr(networks, "cross_entropy", lambda logits, *_: logits.sum() * float("nan"))
    shop = new_shop(cutters=["c1", "c2"])
    daemon = Daemon(shop, recipes="none-fft,none-tracker")
    daemon.run("new_cuts")

    daemon.run("labels_changed")
    assert shop.metadata("fleet_status")["champion version"] == 1
    assert "none-fft, none-tracker: not trained yet" in shop.home.report("index").read_text()

    assert daemon.follow_the_plan() == ["train_classifiers", "train_classifiers", "publish"]
    assert "none-fft: not trained yet" in shop.home.report("index").read_text()
    assert daemon.tick("plan_continues") == daemon.tick("labels_changed") == []
    assert list(shop.registry.versions()) == ["1"]


def test_an_experiment_goes_on_stage_by_stage_until_one_of_its_runs_is_canceled(new_shop):
    daemon = Daemon(new_shop(cutters=["c1", "c2"]))

    def launch(*recipes):
        config = {"ops": {"backfill_recipes": {"config": {"recipes": list(recipes), "seeds": 1}}}}
        daemon.execute(dg.RunRequest(job_name="experiment", run_config=config))

    launch("none-tracker")
    assert daemon.follow_the_plan() == ["ingest", "record_labels", "train_classifiers", "compare"]

    launch("none-fft")
    (request,) = daemon.tick("plan_continues")
    run = daemon.instance.create_run_for_job(daemon.defs.resolve_job_def(request.job_name), tags=request.tags)
    assert daemon.tick("plan_continues") == []
    daemon.instance.report_run_canceled(run)
    assert daemon.follow_the_plan() == daemon.follow_the_plan() == []


def test_an_inspection_rescores_the_fleet_once(trained_tracker, simulated):
    shop = trained_tracker
    daemon = Daemon(shop)
    shutil.copytree(simulated / "c4" / "c4", shop.data / "c4" / "c4")

    def width():
        daemon.run("fleet_changed")
        (row,) = shop.metadata("fleet_status")["running cutters"].records
        return (float(row.data["high_um"]) - float(row.data["low_um"])) / float(row.data["wear_um"])

    before = width()
    header, *rows = (simulated / "c4" / "c4_wear.csv").read_text().splitlines()
    (shop.data / "c4" / "c4_wear.csv").write_text(f"{header}\n{rows[10]}\n")

    assert width() < before
    assert daemon.tick("fleet_changed") == []
    assert daemon.reason == "The fleet page is up to date."


def test_a_backlog_is_checked_once_whichever_run_ends_last_and_holds_up_retraining(new_shop, monkeypatch):
    monkeypatch.setattr(partitions, "CUTS_A_RUN", 10)
    daemon = Daemon(new_shop(cutters=["c1", "c2"]))
    requests = daemon.tick("new_cuts")
    queued = daemon.instance.create_run_for_job(daemon.defs.resolve_job_def("ingest"), tags=requests[0].tags)
    assert daemon.tick("labels_changed") == []
    assert "backlog" in daemon.reason
    daemon.instance.delete_run(queued.run_id)

    results = list(map(daemon.execute, requests[::-1]))

    assert [len(result.get_asset_check_evaluations()) for result in results] == [0, 0, 4]
    assert len(daemon.tick("labels_changed")) == 1


def test_work_that_keeps_failing_is_tried_ever_less_often(new_shop, monkeypatch):
    daemon = Daemon(new_shop(cutters=["c1", "c2"]))
    ingest = daemon.defs.resolve_job_def("ingest")

    def fails_after(seconds):
        monkeypatch.setattr(sensors, "time", SimpleNamespace(time=lambda: time.time() + seconds))
        requests = daemon.tick("new_cuts")
        for request in requests:
            run = daemon.instance.create_run_for_job(ingest, tags=request.tags)
            daemon.instance.report_run_failed(run)
        return len(requests)

    assert [fails_after(seconds) for seconds in (0, 0, 0, 0, 280, 320, 1100)] == [1, 1, 1, 0, 0, 1, 0]
    assert "failed 3 times or more" in daemon.reason
    assert fails_after(1300) == 1


def test_a_training_on_labels_older_than_those_in_the_folder_is_not_the_last(new_shop, monkeypatch):
    """As when the worker that records them has a mount that lags."""
    shop = new_shop(tracker_alone=True, cutters=["c1", "c2"])
    daemon, wear = Daemon(shop), shop.data / "c1" / "c1_wear.csv"
    newer, execute = wear.read_text(), Driver._execute

    def lagging(driver, runs, pool):
        if lags := [run.job for run in runs] == ["record_labels"]:
            wear.write_text("".join(newer.splitlines(keepends=True)[:-1]))
        outcomes = list(execute(driver, runs, pool))
        if lags:
            wear.write_text(newer)
        return outcomes

    monkeypatch.setattr(Driver, "_execute", lagging)
    shop.run()

    assert len(daemon.tick("labels_changed")) == 1
