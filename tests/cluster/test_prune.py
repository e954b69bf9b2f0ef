"""Pruning the bucket, on Postgres and the S3 store alone."""

import time

import pytest

from tests.cluster.stack import Stack
from toolwear_assets import claims
from toolwear_assets.cli.pruning import prune
from toolwear_assets.cluster.pruning import tidy_worker, unused_in_bucket
from toolwear_assets.defs.events import History
from toolwear_assets.defs.workspace import Names
from toolwear_assets.deployment import open_home
from toolwear_assets.pruning import unused
from toolwear_assets.pruning.unused import Usage
from toolwear_assets.results.cuts import CUT_ASSETS
from toolwear_assets.rig import build_definitions
from toolwear_assets.versions import fingerprint
from toolwear_ml.simulation import simulate


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    folder = tmp_path_factory.mktemp("bucket")
    simulate(folder / "data", cutters=2, cuts=3, samples=1500)
    with Stack(folder, folder / "data", copy_data=False) as stack, pytest.MonkeyPatch.context() as patch:
        stack.up(without=[each.name for each in stack if each.name not in ("postgres", "s3")])
        for name, value in stack.environment().items():
            patch.setenv(name, value)
        home = open_home(folder / "home")
        home.create_bucket()
        home.remember(folder / "data", {"window_samples": 64, "image_size": 16, "settle_seconds": 0}, [])
        yield home


def stored(store, kind, seed):
    entry = store.named(kind, fingerprint(seed))
    entry.ensure(lambda folder: {"bytes": (folder / "values").write_bytes(bytes(1000))})
    return entry


def objects(store):
    return set(store.bucket.fs.find(store.bucket.path))


def test_a_prune_frees_the_bucket_the_records_and_the_copies_of_all_that_is_not_in_use(home, tmp_path, monkeypatch):
    store, worker = home.store, open_home(tmp_path / "worker")
    with home.instance() as instance:
        instance.add_dynamic_partitions("cut", ["c1/001"])
        ingest = build_definitions(home=home.root).resolve_job_def("ingest")
        ingest.execute_in_process(instance=instance, partition_key="c1/001")
        cuts = [store.named(name, History(instance, Names(None)).versions(name)["c1/001"]) for name in CUT_ASSETS]
    kept = [*cuts, stored(store, "registered", 1), stored(store, "a_kind_of_tomorrow", 1)]
    (digest,) = store.database.read_folder("digests").values()
    notes = {"digests/of-another-machine": digest, "addresses/index": "here"}
    in_use = objects(store)
    old = stored(store, "wear_tracker", 1)
    stored(store, "wear_tracker", "its record was never written").discard()
    (store.checkpoints(old) / "step").write_bytes(bytes(10))
    for name, text in (notes | {"digests/stale": "0" * 32, f"failures/{old.version}": "NaN"}).items():
        store.notes.write(name, text)
    copies = [worker.store.named(each.path.parent.name, each.version).folder for each in (old, kept[-2])]
    everything = objects(store)
    time.sleep(1)

    prune(home, True, None, [])
    assert objects(store) == everything
    prune(home, False, 0, [])
    assert len(objects(store) - in_use) == 1, "An upload without a record may be one that is under way."
    monkeypatch.setattr(unused, "_SECONDS_TO_FINISH_A_DRAFT", 0)
    prune(home, False, None, [])
    tidy_worker(worker)

    assert objects(store) == in_use
    assert not old.exists() and all(entry.folder.exists() for entry in kept)
    assert {name: store.notes.read(name) for name in notes} == notes
    assert not (store.notes.read("digests/stale") or store.database.read_folder("failures"))
    assert [copy.exists() for copy in copies] == [False, True] and not list(store.root.glob("wear_tracker/*"))
    assert [claim.is_listed for claim in claims.claims_on(home).values()] == [True]


def test_a_result_that_is_asked_for_after_it_was_found_unused_stays(home):
    entry = stored(home.store, "networks", 1)
    (found,) = (each for each in unused_in_bucket(home.store, Usage(time.time())) if each.kind == "networks")

    assert entry.exists()
    assert not found.remove() and (entry.folder / "values").exists()


@pytest.mark.parametrize("spelling", ['"upload": "', '"upload":"', '"damaged":"'])
def test_the_upload_of_a_result_in_use_is_no_orphan_however_its_record_is_written(home, spelling, monkeypatch):
    monkeypatch.setattr(unused, "_SECONDS_TO_FINISH_A_DRAFT", -60)
    name = f"networks/{stored(home.store, 'networks', spelling).version}"
    home.store.database.write(name, home.store.database.read(name).replace('"upload":"', spelling))

    found = unused_in_bucket(home.store, Usage(time.time() + 60, {name}))

    assert not [each for each in found if name in each.place]
