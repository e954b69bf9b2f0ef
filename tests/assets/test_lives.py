"""A shop that measures no wear, and records why each tool came out."""

import json
import shutil

import pandas as pd
import pytest

from tests.assets.ticking import Daemon


def test_a_champion_is_learnt_from_changes_and_again_when_a_life_ends(new_shop, tmp_path):
    shop = new_shop(cutters=["c1", "c2", "c3", "c4"])
    for file in shop.data.glob("*/*_wear.csv"):
        file.unlink()
    changes = shop.data / "changes.csv"
    changes.write_text("cutter,cut,reason\nc1,12,worn\nc2,12,worn\nc3,12,broke\n")

    scored = json.loads(shop.command("evaluate", shop.data, "--json", "--predictions", tmp_path / "rows.csv").stdout)
    shop.run()

    assert [scored["metrics"][name] for name in ("lives", "broke", "running")] == [2, 1, 1]
    assert (list(scored["cutters"]), len(pd.read_csv(tmp_path / "rows.csv"))) == (["c1", "c2"], 48)
    assert shop.registry.champion().package.provenance["metrics"] == pytest.approx(scored["metrics"])
    assert "µm" not in shop.home.report("index").read_text()
    row = json.loads(shop.command("predict", shop.data / "c4", "--json").stdout)[-1]
    assert (row["wear_um"], row["stage"], row["model_version"]) == (None, None, 1)
    assert row["cuts_left_low"] <= row["cuts_left"] <= row["cuts_left_high"] < 12

    shutil.copy(shop.cut_file("c4", 12), shop.cut_file("c4", 13))
    assert "wear_tracker" not in shop.run()
    daemon = Daemon(shop)
    assert daemon.tick("labels_changed") == []

    changes.write_text(changes.read_text() + "c4,13,worn\n")
    daemon.run("labels_changed")
    assert shop.metadata("wear_tracker")["lives"] == 3
    assert shop.metadata("champion_model")["candidate version"] == 2
    assert "cuts against the champion's" in shop.metadata("champion_model")["decision"]
