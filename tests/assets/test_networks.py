import json
import shutil
from pathlib import Path

import pandas as pd
import pytest
import yaml
from mlflow.artifacts import download_artifacts

from tests.assets.servers import served
from tests.assets.test_serving import signals
from toolwear_assets.deployment import open_home
from toolwear_assets.registry import NetworkRegistry
from toolwear_ml.errors import InputError

NETWORKS = ["weights-time", "gan-ensemble", "undersample-gasf"]
STAGES = ["initial", "uniform", "failure"]


def predicted(shop, cutter, recipe):
    return json.loads(shop.command("predict", cutter, "--recipe", recipe, "--json").stdout)


def files_of(registry):
    return registry.client.get_model_version_download_uri(registry.name, registry.newest().version)


@pytest.mark.parametrize("recipe", NETWORKS)
def test_predict_gives_the_probabilities_that_were_evaluated(trained, recipe):
    def items(fold):
        return pd.read_parquet(
            Path(trained.metadata("classifier_evaluation", f"{fold}|{recipe}")["path"], "items.parquet")
        )

    rows = predicted(trained, trained.data / "c2", recipe)

    expected = items("all").query("cutter == 'c2'").groupby("cut")[["p0", "p1", "p2"]].mean().set_axis(STAGES, axis=1)
    assert pd.DataFrame([row["probabilities"] for row in rows]).to_numpy() == pytest.approx(
        expected.to_numpy(), abs=1e-5
    )
    assert [row["stage"] for row in rows] == list(expected.idxmax(axis=1))
    assert {(row["recipe"], row["model_version"], row["simulated"]) for row in rows} == {(recipe, 1, True)}

    held_out = pd.concat(items(cutter).query("role == 'held_out'") for cutter in ("c1", "c2", "c3"))
    cuts = held_out.groupby(["cutter", "cut"])[["stage", "p0", "p1", "p2"]].mean()
    accuracy = (cuts.iloc[:, 1:].to_numpy().argmax(axis=1) == cuts["stage"]).mean()
    version = (registry := NetworkRegistry(trained.home, recipe)).newest()
    assert float(version.tags["held_out_accuracy"]) == pytest.approx(accuracy, abs=1e-3)
    assert registry.client.get_run(version.run_id).data.metrics["held_out_accuracy"] == pytest.approx(accuracy)


def test_an_unusable_cut_has_no_stage_and_says_why(trained, simulated, tmp_path):
    shutil.copytree(simulated / "c4", tmp_path / "c4")
    (tmp_path / "c4" / "c4" / "c_4_003.csv").write_text("")

    rows = predicted(trained, tmp_path / "c4", "weights-time")
    shown = trained.command("predict", tmp_path / "c4", "--recipe", "weights-time").output

    assert [row["cut"] for row in rows if row["stage"] is None] == [3]
    assert "c_4_003.csv" in rows[2]["faults"][0]
    assert "SIMULATED" in shown and "Note on cut 3" in shown


@pytest.mark.parametrize("recipe", ["smote-fft", "none-tracker", "no such/thing"])
def test_a_recipe_that_is_not_trained_is_refused_with_those_that_are(trained, recipe):
    with pytest.raises(InputError, match=r"no trained network .* it has gan-ensemble, undersample-gasf, weights-time"):
        predicted(trained, trained.data / "c1", recipe)


@pytest.mark.system
def test_it_serves_with_a_signature_and_no_pickle(trained, simulated, tmp_path, monkeypatch):
    monkeypatch.setenv("MLFLOW_TRACKING_URI", trained.home.mlflow.uri)
    monkeypatch.setenv("MLFLOW_ALLOW_PICKLE_DESERIALIZATION", "false")
    folder = Path(download_artifacts("models:/toolwear-undersample-gasf@newest", dst_path=str(tmp_path)))
    signature = yaml.safe_load((folder / "MLmodel").read_text())["signature"]
    expected = predicted(trained, simulated / "c4", "undersample-gasf")[2]

    with served(folder) as post:
        (answer,) = post({"inputs": [{"cut": 3, "signals": signals(simulated, 3)}]}).json()["predictions"]
        refusal = post({"inputs": [{"signals": {"Fq": [1.0] * 5000}}]})

    assert (answer["cut"], answer["stage"], answer["simulated"]) == (3, expected["stage"], True)
    assert answer["model_version"] == expected["model_version"] and answer["scored_at"] > expected["scored_at"]
    assert answer["probabilities"] == pytest.approx(expected["probabilities"], abs=1e-5)
    assert refusal.status_code == 400 and refusal.json()["message"].startswith("These cuts have the channels Fq")
    assert "signals" in signature["inputs"] and "probabilities" in signature["outputs"]
    suffixes = {file.suffix for file in folder.rglob("*")}
    assert suffixes <= {"", ".py", ".pyc", ".typed", ".html", ".json", ".safetensors", ".yaml", ".txt"}


def test_a_version_is_added_only_for_a_change_and_a_failure_stops_nothing(new_shop, tmp_path):
    shop, recipes = new_shop(cutters=["c1", "c2"]), "none-fft,none-time:seed=1"
    blocked, registry = (NetworkRegistry(shop.home, recipe) for recipe in recipes.split(","))
    registry.client.create_registered_model(blocked.name)

    with pytest.raises(InputError, match=r"none-fft was not registered.* is left alone"):
        shop.run(recipes=recipes)
    assert shop.registry.champion() and shop.home.report("index").exists()
    assert (registry.name, list(registry.versions())) == ("toolwear-none-time.seed=1", ["1"])

    registry.client.delete_registered_model(blocked.name)
    assert shop.run(recipes=recipes).keys() == {"registered_networks"}
    assert shop.run(recipes=recipes) == {}
    assert [list(each.versions()) for each in (blocked, registry)] == [["1"], ["1"]]

    weights = Path(files_of(registry).removeprefix("file://"), "artifacts", "model", "time.safetensors")
    weights.write_bytes(weights.read_bytes()[:-1] + b"?")
    with pytest.raises(InputError, match="damaged"):
        predicted(shop, shop.data / "c1", registry.recipe)
    shop.run(recipes=recipes)
    assert [str(each.newest().version) for each in (blocked, registry)] == ["1", "2"]

    shop.home = open_home(shutil.move(shop.home.root, tmp_path / "moved"))
    assert predicted(shop, shop.data / "c1", registry.recipe)[0]["model_version"] == 2
