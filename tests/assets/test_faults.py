"""Things going wrong for real: killed processes, a full disk, damaged files, two runs at once."""

import json
import multiprocessing
import os
import random
import shutil
import subprocess
import sys
from pathlib import Path

import dagster as dg
import pandas as pd
import pytest

from tests.assets.interrupting import assert_training_resumes
from tests.assets.servers import run_command
from toolwear_assets.automation.recovery import UNFINISHED
from toolwear_assets.store import Store
from toolwear_ml import checkpoints
from toolwear_ml.classifiers import networks
from toolwear_ml.devices import gpu_fault
from toolwear_ml.errors import InputError

pytestmark = pytest.mark.system


def verdicts(shop, cutter):
    rows = json.loads(shop.command("predict", cutter, "--json").stdout)
    return [(row["wear_um"], row["verdict"], row["reason"]) for row in rows]


def results(shop):
    cells = [
        f"{fold}|{recipe}" for fold in ("c1", "c2", "c3", "all") for recipe in ("gan-ensemble", "undersample-gasf")
    ]
    folders = [Path(shop.metadata("classifier_evaluation", cell)["path"]) for cell in cells]
    champion = shop.registry.champion().package
    return pd.concat(
        [*(pd.read_parquet(folder / "items.parquet") for folder in folders), champion.record().predictions]
    )


def command_line(shop):
    return ["run", str(shop.data), "--home", str(shop.home.root), *shop.options()]


def run_as_a_program(shop):
    return subprocess.run(
        [sys.executable, "-m", "toolwear_assets", *command_line(shop)], capture_output=True, text=True
    )


def start(shop):
    """A process that has its imports done, so that a kill lands in the work and not before it."""
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload(["toolwear_assets.cli.training", "mlflow", "torch._dynamo", "sklearn.ensemble"])
    process = context.Process(target=run_command, args=(command_line(shop),))
    process.start()
    return process


def test_twenty_kills_change_no_result_and_leave_nothing_open(trained, new_shop):
    shop, moments, kills = new_shop(), random.Random(0), 0
    start(new_shop(cutters=[])).join()

    for attempt in range(200):
        process = start(shop)
        process.join(moments.uniform(0.1, 1.5 + 0.1 * attempt))
        if process.exitcode is None:
            process.kill()
            process.join()
            kills += 1
        elif kills < 20:
            assert process.exitcode == 0
            shutil.rmtree(shop.home.store.root / "wear_tracker")
            shutil.rmtree(shop.home.store.root / "classifier_evaluation")
        if kills == 20:
            break
    shop.run()

    assert kills == 20
    pd.testing.assert_frame_equal(results(shop), results(trained))
    client = shop.registry.client
    assert not client.search_runs([client.get_experiment_by_name("toolwear").experiment_id], "status = 'RUNNING'")
    with shop.home.instance() as instance:
        assert not instance.get_runs(dg.RunsFilter(statuses=UNFINISHED))


@pytest.mark.skipif(not gpu_fault() or os.cpu_count() == 1, reason="needs two cores and no GPU")
def test_sharing_the_cores_changes_no_result(trained, new_shop):
    shop, command = new_shop(), [sys.executable, "-m", "toolwear_assets"]

    ended = subprocess.run(
        [*command, *command_line(shop)], capture_output=True, text=True, env=os.environ | {"OMP_NUM_THREADS": "2"}
    )

    assert ended.returncode == 0, ended.stderr
    assert "gan-ensemble on 2 of the folds" in ended.stderr
    pd.testing.assert_frame_equal(results(shop), results(trained), check_exact=True)


@pytest.mark.parametrize("recipe", ["gan-fft", "cgan-time", "undersample-gasf"])
def test_a_long_training_resumes_from_its_checkpoint_with_the_same_result(trained, tmp_path, monkeypatch, recipe):
    monkeypatch.setattr(checkpoints, "SECONDS_BETWEEN", 0)
    data = trained.training_set()

    assert_training_resumes(data, recipe, Store(tmp_path / "unbroken"), lambda: Store(tmp_path / "broken"))

    assert not list(tmp_path.glob("*/checkpoints/*"))


def test_a_training_launched_by_hand_and_killed_leaves_its_slot_to_the_next_run(new_shop):
    shop = new_shop(cutters=["c1", "c2"])
    shop.run("--until", "champion", recipes="none-fft")
    endless = {"resources": {"workspace": {"config": {"overrides": {"view_steps": 0, "view_epochs": 10**6}}}}}
    command = [sys.executable, "-m", "dagster", "asset", "materialize", "-m", "toolwear_assets.definitions"]
    command += ["--select", "stage_classifier", "--partition", "c1|none-fft", "--config-json", json.dumps(endless)]
    variables = {"TOOLWEAR_HOME": str(shop.home.root), "DAGSTER_HOME": str(shop.home.dagster)}
    with subprocess.Popen(command, env=os.environ | variables, stderr=subprocess.PIPE, text=True) as by_hand:
        next(line for line in by_hand.stderr if "Training none-fft" in line)
        by_hand.kill()
    with shop.home.instance() as instance:
        assert instance.event_log_storage.get_concurrency_info("gpu").active_slot_count == 1

        assert len(shop.run(recipes="none-fft")["stage_classifier"]) == 3

        assert [run.job_name for run in instance.get_runs() if run.is_failure] == ["__ASSET_JOB"]


def test_two_runs_at_once_do_the_work_once(new_shop):
    shop = new_shop(tracker_alone=True)

    processes = [start(shop), start(shop)]
    for process in processes:
        process.join()

    assert [process.exitcode for process in processes] == [0, 0]
    assert len(shop.registry.client.search_model_versions()) == 1
    with shop.home.instance() as instance:
        assert instance.get_runs_count(dg.RunsFilter(job_name="ingest")) == 1


@pytest.fixture(scope="module")
def shop(new_shop):
    """Shared: each test leaves it mended."""
    shop = new_shop(tracker_alone=True)
    shop.run()
    shop.before = verdicts(shop, shop.data / "c1")
    return shop


def halve(file):
    os.truncate(file, file.stat().st_size // 2)


def test_damaged_stored_files_are_computed_again(shop):
    halve(Path(shop.metadata("cleaned_signals", "c1/002")["path"]))
    Path(shop.metadata("gasf_images", "c2/003")["path"]).unlink()
    halve(Path(shop.metadata("stage_classifier", "c3|none-tracker")["path"]) / "record.json")
    halve(shop.registry.champion().package.folder / "model.json")
    shop.home.report("index").unlink()
    assert verdicts(shop, shop.data / "c1") == shop.before

    assert shop.run() == {
        "cleaned_signals": {"c1/002"},
        "gasf_images": {"c2/003"},
        "stage_classifier": {"c3|none-tracker"},
        "classifier_evaluation": {"c3|none-tracker"},
        "evaluation_report": {None},
    }


def flip_a_bit(file):
    content = bytearray(file.read_bytes())
    content[len(content) // 2] ^= 1
    file.write_bytes(content)


def test_a_flipped_bit_in_a_stored_result_is_computed_again(shop):
    flip_a_bit(Path(shop.metadata("domain_features", "c1/002")["path"]))
    flip_a_bit(Path(shop.metadata("domain_features", "c2/002")["path"]))
    flip_a_bit(next(shop.home.store.root.glob("wear_tracker/*/tracker.json")))

    assert shop.run() == {"domain_features": {"c1/002", "c2/002"}, "wear_tracker": {None}, "champion_model": {None}}
    assert shop.metadata("wear_tracker")["recomputed"]


def test_the_homes_damaged_copy_of_the_champion_is_fetched_again(shop):
    file = shop.registry.champion().package.folder / "model.json"
    whole = file.read_bytes()

    flip_a_bit(file)
    assert verdicts(shop, shop.data / "c1") == shop.before
    file.write_bytes(bytes(4096) + whole[4096:])
    assert shop.registry.last_known_champion().version == "1"
    assert file.read_bytes() == whole
    flip_a_bit(shop.home.root / "champion.json")
    assert shop.registry.last_known_champion().version == "1"


def test_a_damaged_registered_model_is_registered_again(shop):
    flip_a_bit(next(shop.home.mlflow.artifacts.rglob("model.json")))
    assert verdicts(shop, shop.data / "c1") == shop.before

    shop.run()

    assert shop.registry.champion().version == "2"
    assert verdicts(shop, shop.data / "c1") == shop.before


def test_the_champion_answers_while_mlflow_does_not(shop):
    database = shop.home.mlflow.database
    whole = database.read_bytes()
    database.write_bytes(b"not a database" * 100)
    try:
        assert verdicts(shop, shop.data / "c1") == shop.before
        with pytest.raises(InputError, match=r"MLflow's database .* cannot be read"):
            shop.run()
    finally:
        database.write_bytes(whole)


def test_a_vanished_data_folder_is_an_error_that_loses_nothing(shop, simulated):
    away = shop.data.rename(shop.data.with_name("away"))
    with pytest.raises(InputError, match="does not exist"):
        shop.run()
    assert verdicts(shop, simulated / "c1") == shop.before

    away.rename(shop.data)
    assert set(shop.run()) <= {"fleet_status", "live_accuracy"}


def test_a_loss_that_turns_nan_fails_its_cells_and_changes_no_champion(shop, monkeypatch):
    champion = shop.registry.champion().version
    monkeypatch.setattr(networks, "cross_entropy", lambda logits, *_: logits.sum() * float("nan"))

    with pytest.raises(InputError, match=r"4 of 4 cells failed\. fft diverged"):
        shop.run(recipes="none-fft")

    assert shop.registry.champion().version == champion
    assert max(int(each.version) for each in shop.registry.client.search_model_versions()) == int(champion)


def test_one_home_pointed_at_other_data_mixes_nothing(shop, new_shop):
    """The other folder has the same cutter names and cut numbers."""
    other = new_shop(tracker_alone=True, cutters=[])
    shutil.rmtree(other.data)
    shop.command("simulate", other.data, "--cutters", 2, "--cuts", 10, "--samples", 1500, "--seed", 7)
    other.run()
    expected, other.home = verdicts(other, other.data / "c1"), shop.home
    first = shop.registry.champion().version

    other.run()
    assert verdicts(shop, shop.data / "c1") == shop.before
    other.command("promote", other.metadata("champion_model")["candidate version"])
    assert [wear for wear, *_ in verdicts(other, other.data / "c1")] == [wear for wear, *_ in expected]
    with shop.home.instance() as instance:
        assert len(instance.get_dynamic_partitions("cut")) == 20

    shop.command("promote", first)
    shop.run()
    assert verdicts(shop, shop.data / "c1") == shop.before


def test_a_moved_home_keeps_its_champion_and_leaves_its_old_place_alone(shop):
    old, champion = shop.home.root, shop.registry.champion().version
    shop.registry.client.delete_model_version("toolwear", "1")
    versions = list(shop.registry.versions())
    shop.home = type(shop.home)(old.rename(old.with_name("moved home")))

    assert set(shop.run()) <= {"fleet_status", "live_accuracy"}

    assert shop.registry.verified_champion()
    assert shop.registry.champion().version == champion
    assert list(shop.registry.versions()) == versions
    assert shop.registry.client.get_model_version_download_uri("toolwear", champion).startswith(shop.home.root.as_uri())
    assert "champion_model" in shop.run(replace_risk=0.2)
    assert not old.exists()


@pytest.fixture
def mount(tmp_path):
    def run(*arguments):
        if subprocess.run(["mount", *map(str, arguments), tmp_path], capture_output=True).returncode:
            pytest.skip("needs the right to mount a file system")
        return tmp_path

    yield run
    subprocess.run(["umount", "--lazy", tmp_path], capture_output=True)


def test_a_read_only_data_folder_is_no_obstacle(new_shop, mount):
    shop = new_shop(tracker_alone=True, cutters=["c1", "c2"])
    shop.data = mount("--bind", "--read-only", shop.data)
    with pytest.raises(OSError, match="Read-only"):
        (shop.data / "probe").touch()

    assert "champion_model" in shop.run()


def test_a_full_disk_is_a_clear_error(new_shop, simulated, mount):
    shop = new_shop(tracker_alone=True)
    shop.home = type(shop.home)(mount("-t", "tmpfs", "-o", "size=256m", "tmpfs") / "home")
    shop.run()
    before = verdicts(shop, simulated / "c5")
    shutil.copytree(simulated / "c4", shop.data / "c4")
    filler = shop.home.root.parent / "filler"

    for spare in (700_000, 0):
        filler.unlink(missing_ok=True)
        filler.write_bytes(bytes(max(shutil.disk_usage(filler.parent).free - spare, 0)))
        ended = run_as_a_program(shop)
        assert ended.returncode == 2, ended.stderr
        assert "Traceback" not in ended.stderr
        assert "space" in ended.stderr or "disk" in ended.stderr
        assert verdicts(shop, simulated / "c5") == before

    filler.unlink()
    shop.run(promotion_margin=10)
    assert shop.registry.champion().version == "2"
