"""`toolwear prune` and its job: what goes, and above all what stays."""

import os
import shutil
import signal
import subprocess
import sys
import time
from contextlib import suppress
from dataclasses import replace

import dagster as dg
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.assets.interrupting import Interrupting
from tests.assets.servers import free_ports, ui, wait_for
from tests.assets.test_graph import unsynced
from tests.assets.ticking import Daemon
from toolwear_assets import build_definitions
from toolwear_assets.automation.recovery import UNFINISHED
from toolwear_assets.claims import claims_on
from toolwear_assets.defs.steps import LOCK_TAG
from toolwear_assets.files import DRAFT
from toolwear_assets.pruning.disk import unused_results
from toolwear_assets.pruning.unused import RESULT_KINDS, Usage
from toolwear_assets.results.classifiers import grid
from toolwear_assets.results.fleet import Fleet
from toolwear_assets.results.sources import sources_of
from toolwear_assets.results.verdicts import opinion_of
from toolwear_assets.store import Store
from toolwear_assets.versions import fingerprint
from toolwear_ml import checkpoints
from toolwear_ml.errors import InputError
from toolwear_ml.recipes import Recipe

LONG_AGO = (1e9, 1e9)


def stored(shop):
    return {f"{path.parent.name}/{path.name}" for path in shop.home.store.root.glob("*/*")}


def kinds(names):
    return {name.partition("/")[0] for name in names}


def prune(shop, *options):
    result = shop.command("prune", *options)
    assert result.exit_code == 0, result.output
    return result.output


def litter(store, seed, kind="wear_tracker"):
    entry = store.named(kind, fingerprint(seed))
    entry.ensure(lambda folder: {"bytes": (folder / "values").write_bytes(bytes(1000))})
    os.utime(entry.path, LONG_AGO)
    return entry


def arrive(shop, simulated, cut):
    (folder := shop.data / "c5" / "c5").mkdir(parents=True, exist_ok=True)
    shutil.copy(simulated / "c5" / "c5" / f"c_5_{cut:03d}.csv", folder)


@pytest.fixture(scope="module")
def shop(new_shop, simulated):
    """Trained twice, with a cut replaced in between. `at_first` is what the first run stored."""
    shop = new_shop()
    shop.settings = shop.settings | {"recipes": "weights-time,none-time:window_samples=128", "max_folds": 2}
    arrive(shop, simulated, 1)
    shop.run()
    shop.at_first, shop.first_prune = stored(shop), prune(shop)
    shop.after_first_prune = stored(shop)
    arrive(shop, simulated, 2)
    shutil.copy(shop.cut_file("c1", 4), shop.cut_file("c1", 5))
    shop.run(promotion_margin=10)
    shop.settings |= {"promotion_margin": 10}
    return shop


def test_all_that_one_run_stored_is_in_use(shop):
    assert {"networks", "registered", "digests"} < kinds(shop.at_first)
    assert shop.after_first_prune == shop.at_first


def test_a_dry_run_lists_what_a_prune_then_frees_and_nothing_is_computed_again(shop, monkeypatch):
    before, answer = stored(shop), shop.command("predict", shop.data / "c5").stdout
    listed = prune(shop, "--dry-run")
    assert stored(shop) == before

    said = prune(shop)
    freed = before - stored(shop)

    assert freed == {name for name in before if name in listed} and freed < shop.at_first
    assert listed.splitlines()[-1].replace("Would free", "Freed") == said.splitlines()[-1]
    assert kinds(freed) == {*RESULT_KINDS, "digests"} - {"synthetic_windows", "experiment_comparison", "opinions"}
    assert prune(shop) == "There is nothing to free.\n"
    assert (shop.run(), stored(shop)) == ({}, before - freed)
    shown = {f"fleet_status/{state.verdicts}" for state in Fleet.load(shop.home).cutters.values()}
    assert len(shown) == 4 and shown < stored(shop)
    monkeypatch.setattr(type(shop.home.mlflow), "connect", lambda _: pytest.fail("MLflow was asked."))
    assert shop.command("predict", shop.data / "c5").stdout == answer


def test_a_data_folder_that_has_gone_costs_nothing(shop):
    prune(shop)
    before, away = stored(shop), shop.data.rename(shop.data.with_name("away"))
    try:
        assert "was kept" in prune(shop)
    finally:
        away.rename(shop.data)
    assert stored(shop) == before


def test_leftovers_go_and_what_may_be_wanted_stays(shop, monkeypatch):
    prune(shop)
    store, locks, data = shop.home.store, shop.home.root / "locks", shop.training_set()
    with shop.home.instance() as instance:
        instance.add_dynamic_partitions("recipe", [unfinished := "weights-fft:view_steps=5"])
    monkeypatch.setattr(checkpoints, "SECONDS_BETWEEN", 0)
    (cell,) = grid(data, [Recipe.parse(unfinished, data.settings)], [data.fold("all")])
    with suppress(KeyboardInterrupt):
        cell.ensure(Interrupting(at=3))
    cell.record_failure("It was stopped.")
    (source,) = sources_of(store, folder := shop.workspace.folder(), [("c5", 1)])
    for run in ("an earlier champion", shop.registry.last_known_run()):
        (opinion := opinion_of(shop.workspace.cuts(folder), run, source)).ensure(lambda _: {})
    staying = [*store.root.glob("checkpoints/*/*"), opinion.path, litter(store, 1, "a_kind_of_tomorrow").path]
    going = [store.root / "checkpoints" / fingerprint(1) / "step", store.root / "failures" / fingerprint(1)]
    going += [store.root / f"{DRAFT}old" / "values", shop.home.root / f"{DRAFT}old", locks / "step-ended"]
    for path in [*going, young := store.root / f"{DRAFT}young" / "values"]:
        path.parent.mkdir(exist_ok=True)
        path.touch()
    for path in (*going, going[2].parent):
        os.utime(path, LONG_AGO)

    with shop.home.lock("command-alive"):
        prune(shop)

    assert [path for path in going if path.exists()] == []
    assert len(staying) == 3 and all(path.exists() for path in (*staying, young, locks / "command-alive"))
    assert cell.failure == "It was stopped." and list(store.root.glob("opinions/*")) == [opinion.path]
    with shop.home.instance() as instance:
        instance.delete_dynamic_partition("recipe", unfinished)
    prune(shop)
    assert not (cell.failure or list(store.root.glob("checkpoints/*")))


def test_what_a_running_job_has_asked_for_stays_until_it_is_killed(shop):
    asked, other = litter(shop.home.store, "asked"), litter(shop.home.store, "other")
    with shop.home.instance() as instance, shop.home.lock("step-running"):
        job, tags = shop.definitions.resolve_job_def("publish"), {LOCK_TAG: "step-running"}
        run = instance.create_run_for_job(job, status=dg.DagsterRunStatus.STARTED, tags=tags)
        assert asked.exists()
        assert f"Run {run.run_id} is under way" in prune(shop)
        assert (asked.path.exists(), other.path.exists()) == (True, False)

    prune(shop)

    assert not asked.path.exists() and not shop.home.has_lock("step-running")
    with shop.home.instance() as instance:
        assert instance.get_run_by_id(run.run_id).is_failure


def test_a_killed_prune_leaves_each_result_whole_or_gone_and_the_next_one_finishes(shop):
    prune(shop)
    before = stored(shop)
    entries = sorted((litter(shop.home.store, number) for number in range(1500)), key=lambda entry: entry.path)
    with subprocess.Popen([sys.executable, "-m", "toolwear_assets", "prune", "--home", shop.home.root]) as process:
        wait_for(lambda: not entries[0].path.exists(), every=0.001)
        process.kill()
    left = [entry for entry in entries if entry.path.exists()]

    assert process.returncode == -signal.SIGKILL
    assert left and all(entry.verify() for entry in left)
    prune(shop)
    assert stored(shop) == before


def test_old_runs_go_only_when_asked_and_every_partition_stays_materialised(shop):
    def runs():
        with shop.home.instance() as instance:
            return set(instance.get_run_ids())

    daemon = Daemon(shop)
    for _ in range(3):
        daemon.execute(dg.RunRequest(job_name="record_labels"))
    shop.run()
    with shop.home.instance() as instance:
        theirs = dg.job(name="theirs")(lambda: None).execute_in_process(instance=instance).run_id
    before, was_unsynced = runs(), unsynced(shop)
    prune(shop, "--runs-older-than", 1)
    prune(shop, "--runs-older-than", 0, "--dry-run")
    assert runs() == before

    prune(shop, "--runs-older-than", 0)

    assert len(gone := before - runs()) > 5 and theirs not in gone
    assert not [file for run in gone for file in shop.home.dagster.rglob(f"{run}*")]
    assert (unsynced(shop), shop.run()) == (was_unsynced, {})
    assert shop.check("cleaned_signals", "cuts_are_usable").passed


def test_a_rig_in_another_instance_keeps_its_results_until_it_is_forgotten(shop, simulated, tmp_path):
    prune(shop)
    before, defs = stored(shop), build_definitions("mill", tmp_path / "data", shop.home.root)
    shutil.copytree(simulated, tmp_path / "data", ignore=lambda *_: {"c1", "c2", "c3", "c5"})
    with dg.DagsterInstance.local_temp(overrides={"telemetry": {"enabled": False}}) as other:
        other.add_dynamic_partitions("mill_cut", ["c4/001"])
        defs.resolve_job_def("mill_ingest").execute_in_process(
            {"resources": {"mill_workspace": {"config": {"data_folder": str(tmp_path / "data"), **where(shop)}}}},
            other,
            partition_key="c4/001",
        )
        both = stored(shop)
        assert "another Dagster instance" in prune(shop)
        assert before < both == stored(shop)

        unused = litter(shop.home.store, "unused")
        for path in shop.home.store.root.glob("*/*"):
            os.utime(path, LONG_AGO)
        (request,) = (
            defs.resolve_schedule_def("mill_scheduled_pruning")
            .evaluate_tick(dg.build_schedule_context(other))
            .run_requests
        )
        defs.resolve_job_def("mill_prune").execute_in_process(request.run_config, other)
    prune(shop)
    assert stored(shop) == both and not unused.exists()

    (label,) = (label for label in claims_on(shop.home) if label.startswith("mill@"))
    (shop.home.root / "claimed" / label).write_text("damaged")
    assert "every result was kept" in prune(shop) and stored(shop) == both
    prune(shop, "--forget", label)
    assert stored(shop) == before


def where(shop):
    return {"rig": "mill", "home_folder": str(shop.home.root), "unattended": False}


def test_bad_input_is_named(shop, tmp_path):
    with pytest.raises(InputError, match="--forget lathe: the store's users are @"):
        prune(shop, "--forget", "lathe")
    with pytest.raises(InputError, match="number of days"):
        prune(shop, "--runs-older-than", "inf")
    with pytest.raises(InputError, match="is not a home"):
        prune(replace(shop, home=replace(shop.home, root=tmp_path / "typo")))
    assert not (tmp_path / "typo").exists()


@settings(max_examples=25, derandomize=True, deadline=None)
@given(st.lists(st.tuples(st.sampled_from([*RESULT_KINDS, "registered", "new"]), st.booleans(), st.booleans())))
def test_a_result_goes_exactly_if_it_is_of_a_known_kind_unclaimed_and_not_asked_for(tmp_path_factory, results):
    store = Store(tmp_path_factory.mktemp("store"))
    entries = [litter(store, number, kind) for number, (kind, _, _) in enumerate(results)]
    names = {
        f"{kind}/{entry.version}" for entry, (kind, is_claimed, _) in zip(entries, results, strict=True) if is_claimed
    }
    found = list(unused_results(store.root, Usage(time.time() - 10, names)))
    assert all(entry.exists() for entry, (_, _, is_asked_for) in zip(entries, results, strict=True) if is_asked_for)

    for unused in found:
        unused.remove()

    assert [entry.exists() for entry in entries] == [kind not in RESULT_KINDS or any(kept) for kind, *kept in results]


@pytest.mark.system
def test_pruning_without_pause_beside_a_daemon_fails_no_run(new_shop, simulated, webhook):
    shop = new_shop(tracker_alone=True)
    shop.run()
    freed = []

    def scored(cut):
        freed.append(prune(shop))
        return (state := Fleet.load(shop.home).cutters.get("c5")) and state.cut == cut

    with ui(shop, free_ports(3), webhook.url, retrain_after_seconds=1), shop.home.instance() as instance:
        shop.edit_wear("c1", lambda wear: wear * 1.01)
        for cut in (1, 2):
            arrive(shop, simulated, cut)
            wait_for(lambda cut=cut: scored(cut), seconds=300, every=1)
        wait_for(lambda: scored(2) and len(shop.registry.versions()) == 2, seconds=300, every=1)
        wait_for(lambda: scored(2) and not instance.get_runs(dg.RunsFilter(statuses=UNFINISHED)), seconds=300, every=1)
        assert not instance.get_runs(dg.RunsFilter(statuses=[dg.DagsterRunStatus.FAILURE]))
    assert any("Freed" in said for said in freed)
