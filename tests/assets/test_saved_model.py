"""A saved model's checksums, as a library user and the served model meet them."""

import json
import shutil
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import pytest

from toolwear_ml.classifiers.classifier import StageClassifier
from toolwear_ml.errors import InputError
from toolwear_ml.serving.model import WearModel


def test_a_saved_model_with_a_flipped_bit_says_so_and_one_without_checksums_loads(trained, tmp_path):
    model = trained.registry.champion().package.model()
    model.save(tmp_path)
    file = tmp_path / "model.json"
    whole = file.read_bytes()

    for place in [*range(100), *range(100, len(whole), len(whole) // 100)]:
        file.write_bytes(whole[:place] + bytes([whole[place] ^ 1 << place % 8]) + whole[place + 1 :])
        with pytest.raises(InputError, match=r"model\.json is damaged"):
            WearModel.load(tmp_path)

    content = json.loads(whole)
    file.write_text(json.dumps({"format": 1} | {name: content[name] for name in ("risk", "tracker", "envelope")}))
    assert WearModel.load(tmp_path).tracker.to_json() == model.tracker.to_json()


def test_a_flipped_bit_in_a_networks_weights_says_so(trained, tmp_path):
    classifier = StageClassifier.load(Path(trained.metadata("stage_classifier", "all|gan-ensemble")["path"]))
    replace(trained.registry.champion().package.model(), classifier=classifier).save(tmp_path)
    whole = (file := tmp_path / "fft.safetensors").read_bytes()
    file.write_bytes(whole[:-1] + bytes([whole[-1] ^ 1]))

    with pytest.raises(InputError, match=r"fft\.safetensors is missing or damaged"):
        WearModel.load(tmp_path)


def test_a_damaged_registered_model_is_not_served(trained, tmp_path):
    uri = trained.registry.client.get_model_version_download_uri("toolwear", "1")
    folder = shutil.copytree(uri.removeprefix("file://"), tmp_path / "served")
    file = next(folder.rglob("model.json"))
    file.write_text(file.read_text().replace('"risk":0.1', '"risk":0.9'))

    load = "import sys, mlflow.pyfunc; mlflow.pyfunc.load_model(sys.argv[1])"
    ended = subprocess.run([sys.executable, "-c", load, folder], capture_output=True, text=True, cwd=tmp_path)

    assert ended.returncode == 1
    assert "model.json is damaged" in ended.stderr.splitlines()[-1]
