"""A rig that outgrows its partitions."""

import os
import shutil

import pytest

from tests.assets.ticking import Daemon
from toolwear_assets.automation import sensors
from toolwear_assets.defs.cuts import size_check
from toolwear_assets.defs.partitions import partitioned_cuts
from toolwear_ml.data.folder import open_folder

SIZE = "cleaned_signals", "cuts_fit_the_partitions"


def keys(cutter, first=1, last=12):
    return [f"{cutter}/{cut:03d}" for cut in range(first, last + 1)]


@pytest.fixture
def shop(new_shop):
    """c2 was used up first, then c1, then c3."""
    shop = new_shop(tracker_alone=True)
    for day, cutter in enumerate(("c2", "c1", "c3")):
        for cut in range(1, 13):
            os.utime(shop.cut_file(cutter, cut), (0, day * 86_400 + cut))
    return shop


def test_the_newest_cuts_are_partitions_and_one_that_is_being_rewritten_keeps_its_place(shop):
    rewriting = open_folder(shop.data, ready=lambda path: path != shop.cut_file("c3", 12))

    assert list(partitioned_cuts(open_folder(shop.data), 36)) == keys("c1") + keys("c2") + keys("c3")
    assert list(partitioned_cuts(open_folder(shop.data), 14)) == keys("c1", 11) + keys("c3")
    assert list(partitioned_cuts(rewriting, 14)) == keys("c1", 11) + keys("c3", 1, 11)


def test_the_check_warns_before_any_cut_is_retired():
    assert [size_check(cuts, 100_000).passed for cuts in (79_999, 80_000, 315_000)] == [True, False, False]
    assert "the oldest will be" in size_check(80_000, 100_000).description
    assert "The oldest 215,000 are" in size_check(315_000, 100_000).description


def test_retired_cuts_are_trained_on_scored_and_kept_but_never_ingested_again(shop, monkeypatch):
    monkeypatch.setattr(sensors, "_CUTS_THE_FLEET_READS_ITSELF", 5)
    daemon = Daemon(shop, max_cut_partitions=14)
    assert daemon.run("new_cuts") == keys("c1", 11) + keys("c3")
    daemon.run("labels_changed")
    assert len(shop.training_set().sources) == 36
    assert shop.registry.champion().package.provenance["label_versions"].keys() == {"c1", "c2", "c3"}

    for cut in (13, 14, 15):
        shutil.copyfile(shop.cut_file("c3", cut - 3), shop.cut_file("c3", cut))
    assert daemon.run("new_cuts") == keys("c3", 13, 15)
    assert daemon.instance.get_dynamic_partitions("cut") == keys("c3", 2, 15)
    assert shop.check(*SIZE).metadata["retired"].value == 25
    daemon.run("fleet_changed")
    assert "fleet_status" in daemon.reported

    daemon.cursors.clear()
    assert daemon.tick("new_cuts") == daemon.tick("labels_changed") == []
    shop.command("prune")
    assert len(list((shop.home.store.root / "domain_features").iterdir())) == 39
