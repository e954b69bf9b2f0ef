import json
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest
from mlflow.artifacts import download_artifacts

from tests.assets.conftest import timeless
from tests.assets.test_serving import signals
from tests.assets.ticking import Daemon
from toolwear_assets.automation import sensors
from toolwear_assets.defs.changes import settings_state
from toolwear_assets.registry import NetworkRegistry
from toolwear_assets.results.cuts import CUT_ASSETS
from toolwear_ml.errors import InputError
from toolwear_ml.settings import Settings

ASK = "import json, sys, mlflow; print(json.dumps(mlflow.pyfunc.load_model(sys.argv[1]).predict(json.load(sys.stdin))))"


def exported(registry, folder):
    uri = registry.client.get_model_version_download_uri(registry.name, registry.aliased().version)
    return Path(download_artifacts(uri, dst_path=str(folder)))


def test_the_sensors_see_just_the_plugins_that_a_training_would_use(example):
    def states():
        return [settings_state(Settings(recipes=[name])) for name in ("none-fft", "repeat-fft", "none-slopes")]

    before = states()
    example.install(entry_points=("features|members", r"other_\g<0>"))
    assert [now == then for now, then in zip(states(), before, strict=True)] == [True, False, False]
    example.install()
    first = states()
    example.install("1.1")
    assert len({*before, *first, *states()}) == 9


def test_under_the_sensors_a_broken_plugin_stops_no_verdict_and_a_mended_one_retrains(example, new_shop, monkeypatch):
    monkeypatch.setattr(sensors, "_CUTS_THE_FLEET_READS_ITSELF", 0)
    shop = new_shop(tracker_alone=True, cutters=["c1", "c2"])
    daemon = Daemon(shop)
    daemon.run("new_cuts")
    daemon.run("labels_changed")

    example.install(code="raise ImportError")
    shop.cut_file("c1", 13).write_bytes(shop.cut_file("c1", 12).read_bytes())
    daemon.run("new_cuts", raise_on_error=False)
    daemon.run("fleet_changed")
    assert daemon.launched == ["score_fleet"]
    assert shop.check("fleet_status", "every_cutter_is_scored").passed

    example.install("1.1")
    daemon.run("new_cuts")
    daemon.run("labels_changed")
    assert shop.metadata("champion_model")["candidate version"] == 2
    assert shop.registry.package(shop.registry.versions()["2"]).plugins
    assert daemon.tick("labels_changed") == []


@pytest.mark.system
def test_a_plugin_comes_is_upgraded_and_goes(example, new_shop, simulated, tmp_path):
    shop = new_shop(cutters=["c1", "c2"])
    lenient = {"recipes": "none-fft,repeat-slopes", "promotion_margin": 100}

    def predicted():
        return timeless(shop.command("predict", simulated / "c4", "--json").stdout)

    def retrained(made):
        cells = (cell for cell in made["stage_classifier"] if shop.metadata("stage_classifier", cell)["recomputed"])
        return {cell.split("|")[1] for cell in cells}

    shop.run(recipes="none-fft")
    first = predicted()
    example.install(code="raise ImportError")
    with pytest.raises(InputError, match="`roughness` of the plug-in toolwear-example"):
        shop.run(**lenient)
    assert predicted() == first

    example.install()
    made = shop.run(**lenient)
    assert len(made["domain_features"]) == 24 and "gasf_images" not in made
    assert retrained(made) == {"repeat-slopes"}
    scored = [pd.read_parquet(file) for file in shop.home.store.root.glob("fleet_status/*/rows.parquet")]
    assert len(scored) >= 4 and pd.concat(scored)["signals_hash"].nunique() == 24
    champion = exported(shop.registry, tmp_path / "champion")
    for folder in (champion, exported(NetworkRegistry(shop.home, "repeat-slopes"), tmp_path / "network")):
        assert "toolwear-example==1.0" in (folder / "requirements.txt").read_text().split()

    def ask():
        request = json.dumps([{"cut": 1, "signals": signals(simulated, 1)}])
        return subprocess.run([sys.executable, "-c", ASK, champion], input=request, capture_output=True, text=True)

    assert "Fx_roughness" in json.loads(ask().stdout.splitlines()[-1])[0]["summary"]

    example.install("1.1")
    with pytest.raises(InputError, match=r"toolwear-example 1.0, but 1.1 is installed"):
        predicted()
    made = shop.run(**lenient)
    assert made.keys() & set(CUT_ASSETS) == {"domain_features"}
    assert retrained(made) == {"repeat-slopes"}
    assert {(each.kind, each.version) for each in shop.registry.champion().package.plugins} == {
        ("feature", "1.1"),
        ("member", "1.1"),
    }
    assert predicted()[0]["model_version"] > first[0]["model_version"]

    example.uninstall()
    assert "pip install toolwear-example==1.0" in ask().stderr
