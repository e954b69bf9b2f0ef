"""The cluster as the sensors left it. These tests share it with test_faults.py, which comes later and changes it."""

import itertools
import json
from dataclasses import replace

import dagster as dg
import numpy as np
import pandas as pd
import pytest
import requests
from playwright.sync_api import expect

from tests.assets.conftest import timeless
from tests.assets.interrupting import assert_training_resumes
from tests.assets.servers import wait_for
from tests.assets.test_record import assert_it_keeps_a_tools_story
from tests.cluster.conftest import STUCK_CUT
from tests.cluster.stack import page_of
from toolwear_assets.defs.events import History
from toolwear_assets.defs.workspace import Names
from toolwear_assets.home import BusyError
from toolwear_assets.record import open_record
from toolwear_assets.registry import Registry
from toolwear_assets.results.cuts import CUT_ASSETS, CutStore
from toolwear_assets.store import Store
from toolwear_ml import checkpoints


def test_the_sensors_alone_take_it_from_files_to_a_champion_and_a_fleet_page(cluster):
    assert [(run.job_name, run.status) for run in cluster.runs() if not run.is_success] == []
    assert len(cluster.runs("retrain")) == 1
    assert Registry(cluster.home).verified_champion().version == "1"
    assert cluster.metadata("fleet_status")["champion version"] == 1
    assert "case16" in page_of(cluster.home, "fleet")
    assert [each.name for each in cluster.stack if not wait_for(each.is_healthy)] == []
    assert cluster.home.mlflow.open_runs() == {}


def test_ingest_spreads_over_the_cpu_workers_and_training_goes_to_the_gpu_queue(cluster):
    workers = {}
    for run in cluster.runs():
        workers.setdefault(run.job_name, set()).update(cluster.workers_of(run.run_id))

    assert workers["ingest"] == {"worker-1", "worker-2"}
    assert workers["synthesise"] == workers["train_classifiers"] == {"cpu-trainer"}
    assert "cpu-trainer" not in workers["retrain"] | workers["publish"]


def test_a_worker_killed_in_a_step_costs_one_retry(cluster):
    first, second = cluster.workers_of(cluster.stuck_run)
    messages = [entry.message for entry in cluster.instance.all_logs(cluster.stuck_run)]

    assert first == cluster.killed != second
    assert "Its worker was lost, so the step starts again: attempt 2 of 3." in messages
    assert cluster.instance.get_run_by_id(cluster.stuck_run).is_success


@pytest.mark.parametrize("asset", CUT_ASSETS)
def test_every_cut_has_the_files_and_facts_of_the_embedded_run(cluster, embedded, asset):
    with embedded.home.instance() as instance:
        versions = History(instance, Names(None)).versions(asset)

    assert History(cluster.instance, Names(None)).versions(asset) == versions
    assert len(versions) == 167
    for version in versions.values():
        shared, own = (home.store.named(asset, version) for home in (cluster.home, embedded.home))
        assert json.dumps(shared.facts) == json.dumps(own.facts).replace(str(embedded.data), "/data")
        (file,) = [file for file in own.folder.iterdir() if file.name != "record.json"]
        assert (shared.folder / file.name).read_bytes() == file.read_bytes()


def test_the_checks_saw_every_cut_though_no_run_did(cluster, embedded):
    key = dg.AssetCheckKey(dg.AssetKey("cleaned_signals"), "channels_are_sound")
    history = cluster.instance.event_log_storage.get_asset_check_execution_history(key, limit=100)

    made = [each.evaluation.description for each in history if isinstance(each.evaluation, dg.AssetCheckEvaluation)]

    assert made == [embedded.check("cleaned_signals", "channels_are_sound").description]


def test_the_tracker_predicts_as_the_embedded_one_does(cluster, embedded):
    held_out = [each.champion().package.record().predictions for each in (Registry(cluster.home), embedded.registry)]
    pd.testing.assert_frame_equal(*held_out, rtol=1e-9, atol=0)

    shared = cluster.command("predict", "/data/case11", "--json")
    own = embedded.command("predict", embedded.data / "case11", "--json")
    pd.testing.assert_frame_equal(*(pd.DataFrame(timeless(each.stdout)) for each in (shared, own)), rtol=1e-9, atol=0)


def test_no_worker_keeps_signals_on_its_own_disk(cluster):
    kept = {file.name for each in cluster.stack.nodes for file in (each.folder / "state").rglob("*")}

    assert "items.npy" in kept
    assert "signals.parquet" not in kept


def test_the_command_finds_nothing_to_do(cluster, embedded):
    ran = cluster.command("run", "/data", *embedded.options())

    assert "Nothing has changed" in ran.stdout, ran.stderr
    assert "Report: s3://toolwear/reports/index.html" in ran.stdout


def test_what_cannot_work_on_a_cluster_is_refused(cluster):
    refusals = {
        ("cluster", "code", "/data"): "already has a code server",
        ("cluster", "daemon", "--code", "code"): "HOST:PORT",
        ("ui", "/data"): "part of a cluster",
        ("run",): "needs a data folder",
        ("cluster", "worker", "--queue", "tpu"): "the queues are cpu and gpu",
    }
    for arguments, reason in refusals.items():
        refused = cluster.command(*arguments)
        assert (refused.returncode, reason in refused.stderr) == (2, True), refused.stderr


def test_the_stores_ask_for_their_passwords(cluster):
    stack = cluster.stack
    assert requests.get(f"http://{stack['s3'].address}:8333/toolwear/reports/fleet.html", timeout=9).status_code == 403
    assert "NOAUTH" in stack["code"].execute("redis-cli", "-h", "redis", "ping").stdout

    url = "TOOLWEAR_DATABASE_URL=postgresql+psycopg2://toolwear:wrong-secret@postgres/dagster"
    refused = stack["code"].execute("env", url, "toolwear", "rollback")
    assert (refused.returncode, "password authentication failed" in refused.stderr) == (2, True)
    assert "wrong-secret" not in refused.stderr


def test_a_lock_holds_across_machines_until_it_is_left(cluster):
    with cluster.home.lock("probe"), pytest.raises(BusyError), cluster.home.lock("probe", wait=False):
        pass
    with cluster.home.lock("probe"), pytest.raises(BusyError), cluster.home.lock("ui", wait=False):
        pass


def test_a_training_resumes_on_another_machine(cluster, embedded, tmp_path, monkeypatch):
    monkeypatch.setattr(checkpoints, "SECONDS_BETWEEN", 0)
    machines = (replace(cluster.home.store, root=tmp_path / str(number)) for number in itertools.count())

    assert_training_resumes(embedded.training_set(), "none-fft", Store(tmp_path / "alone"), lambda: next(machines))


def test_a_cut_lost_from_the_bucket_is_computed_again_by_its_reader(cluster, embedded, tmp_path):
    data, store = embedded.training_set(), replace(cluster.home.store, root=tmp_path)
    source = next(each for each in data.sources if f"{each.cutter}/{each.cut:03d}" == STUCK_CUT)
    shared, own = (CutStore(each, data.rig, data.settings) for each in (store, embedded.home.store))
    for asset in CUT_ASSETS:
        store.bucket.fs.rm(shared.entry(asset, source).address, recursive=True)

    np.testing.assert_array_equal(shared.items("domain_features", source), own.items("domain_features", source))
    assert store.bucket.fs.ls(shared.entry("cleaned_signals", source).address)


def test_a_result_changed_in_the_bucket_is_stale(cluster, embedded):
    fs = cluster.home.store.bucket.fs
    for file in fs.glob("toolwear/store/wear_tracker/*/tracker.json"):
        fs.pipe_file(file, b" " + fs.cat_file(file)[1:])

    ran = cluster.command("run", "/data", *embedded.options())

    assert "Making wear_tracker" in ran.stderr
    assert ran.returncode == 0


def test_the_record_is_in_postgres_and_the_reports_service_shows_it(cluster, page):
    reports = f"http://{cluster.stack['reports'].address}:3001"
    rows = requests.get(f"{reports}/fleet.json", timeout=30).json()
    assert rows == json.loads(cluster.command("status", "--json").stdout)
    assert 'toolwear_model_version{rig="data"} 1.0' in requests.get(f"{reports}/metrics", timeout=30).text
    with open_record(cluster.home, "data") as record:
        assert sum(len(record.history(row["cutter"])) for row in rows) == 167
    with open_record(cluster.home, "another rig") as record:
        assert_it_keeps_a_tools_story(record)

    page.goto(cluster.metadata("fleet_status")["page"].replace("127.0.0.1", cluster.stack["reports"].address))
    page.get_by_role("link", name="case16").click()
    expect(page.locator("tbody .verdict").first).to_be_visible()
    page.get_by_role("link", name="Report").click()
    expect(page.locator(".answer").first).to_be_visible()


def test_a_backfill_runs_from_dagster(cluster, page):
    dagster = f"http://{cluster.stack['webserver'].address}:3000"
    page.goto(f"{dagster}/assets/gasf_images?view=partitions")
    page.get_by_role("button", name="Materialize").first.click()
    page.get_by_role("dialog").get_by_role("button", name="All", exact=True).click()
    page.get_by_role("button", name="Launch backfill").click()
    wait_for(lambda: [each for each in cluster.instance.get_backfills() if each.status.value == "COMPLETED_SUCCESS"])
    (run,) = cluster.runs("__ASSET_JOB")
    assert cluster.workers_of(run.run_id) in (["worker-1"], ["worker-2"])
