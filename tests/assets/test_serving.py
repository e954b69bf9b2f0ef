import json
import os
import shutil
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import mlflow
import pandas as pd
import pytest
import yaml
from mlflow.artifacts import download_artifacts
from pydantic import ValidationError

import toolwear_ml
from tests.assets.servers import served
from toolwear_assets.defs.run_logger import _borrowed_globals
from toolwear_assets.deployment import open_home
from toolwear_assets.registry import Registry
from toolwear_ml.classifiers.classifier import StageClassifier
from toolwear_ml.data.folder import open_cutter, open_folder
from toolwear_ml.data.table import load_table
from toolwear_ml.records import CLASSIFIER_STAGE
from toolwear_ml.serving.model import WearModel
from toolwear_ml.serving.requests import Request, answer
from toolwear_ml.tracker import Tracker

CHANNELS = ["Fx", "Fy", "Fz", "Vx", "Vy", "Vz", "AE"]
NUMBERS = ["wear_um", "low_um", "high_um", "cuts_left"]


def signals(simulated, cut):
    return pd.read_csv(simulated / "c4" / "c4" / f"c_4_{cut:03d}.csv", names=CHANNELS).to_dict("list")


@pytest.fixture(scope="module")
def exported(trained, tmp_path_factory):
    """The champion, copied away from its home."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("MLFLOW_TRACKING_URI", trained.home.mlflow.uri)
        return Path(download_artifacts("models:/toolwear@champion", dst_path=str(tmp_path_factory.mktemp("exported"))))


@pytest.fixture(scope="module")
def post(exported):
    with served(exported) as post:
        yield post


def test_the_model_holds_no_pickle(exported):
    files = [file for file in exported.rglob("*") if file.is_file()]

    assert {file.suffix for file in files} <= {"", ".py", ".typed", ".html", ".json", ".parquet", ".yaml", ".txt"}
    assert "python_model:" not in (exported / "MLmodel").read_text()


@pytest.mark.system
def test_served_cut_by_cut_it_gives_the_numbers_of_predict(trained, simulated, post):
    expected = json.loads(trained.command("predict", simulated / "c4", "--json").stdout)
    wear = pd.read_csv(simulated / "c4" / "c4_wear.csv", index_col="cut").max(axis=1)
    earlier = []

    for row in expected:
        cut = row["cut"]
        response = post(
            {"inputs": [{"cut": cut, "signals": signals(simulated, cut), "wear_um": wear[cut], "earlier": earlier}]}
        )
        assert response.ok, response.text
        (verdict,) = response.json()["predictions"]
        assert [verdict[name] for name in NUMBERS] == pytest.approx([row[name] for name in NUMBERS])
        assert (verdict["stage"], verdict["verdict"], verdict["simulated"]) == (row["stage"], row["verdict"], True)
        earlier.append({"cut": cut, "summary": verdict["summary"], "wear_um": wear[cut]})

    assert len(earlier) == 12


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda request: {"cut": 3}, "either as `signals` or as `summary`"),
        (lambda request: {"signals": request["signals"]}, "`inputs[0].cut`: Field required"),
        (lambda request: request | {"signal": 1}, "`inputs[0].signal`: Extra"),
        (lambda request: request | {"x" * 100_000: 1}, "Extra inputs"),
        (lambda request: [request], "`inputs[0]`: Input should be a valid dictionary"),
        (lambda request: request | {"signals": {"Fq": [1.0] * 500}}, "channels Fq"),
        (lambda request: request | {"signals": request["signals"] | {"AE": [0.1]}}, "as many samples"),
        (lambda request: request | {"signals": request["signals"] | {"AE": ["x"]}}, "signals.AE[0]`"),
        (lambda request: request | {"sample_rate_hz": 250}, "sample rate of 250"),
        (lambda request: request | {"earlier": [{"cut": 5}]}, "only those before cut 3"),
        (lambda request: request | {"earlier": [{"cut": 1, "wear_um": 0.12}]}, "in µm"),
        (lambda request: request | {"earlier": [{"cut": 1, "summary": {"x": 1.0}}]}, "nothing on Fx"),
    ],
)
@pytest.mark.system
def test_a_malformed_request_gets_a_400_that_says_why(simulated, post, spoil, cause):
    response = post({"inputs": [spoil({"cut": 3, "signals": signals(simulated, 3)})]})

    assert response.status_code == 400
    assert cause in response.json()["message"]
    assert len(response.content) < 600


@pytest.mark.parametrize(
    ("spoil", "status", "cause"),
    [
        (lambda text: text[:-1].encode(), 400, "not valid JSON"),
        (lambda text: text.encode() + b"\xff", 400, "not valid JSON"),
        (lambda text: text.replace("inputs", "input").encode(), 400, '{"inputs": [...]}'),
        (lambda text: text.replace("inputs", "instances").encode(), 400, "'inputs'"),
        (lambda text: b"[" * 100_000, 400, "cannot be read"),
        (lambda text: b" " * 64_000_001, 413, "over 64 MB"),
        (lambda text: (b" " * 1_000_000 for _ in range(65)), 413, "over 64 MB"),
    ],
)
@pytest.mark.system
def test_a_body_that_reaches_no_model_is_refused_briefly_too(simulated, post, spoil, status, cause):
    request = {"inputs": [{"cut": 3, "signals": signals(simulated, 3)}]}

    response = post(data=spoil(json.dumps(request)), headers={"Content-Type": "application/json"})

    assert response.status_code == status
    assert cause in response.json()["message"]
    assert len(response.content) < 600
    assert post(request).ok


def test_checking_a_request_stops_at_a_lists_first_fault():
    with pytest.raises(ValidationError, match="2 validation errors"):
        Request(cut=1, signals={"Fx": ["x"] * 1000}, earlier=[0] * 1000)


@pytest.mark.system
def test_a_request_without_a_content_type_is_told_so(post):
    assert "Content-Type" in post(data=b"{}").json()["message"]


@pytest.mark.system
def test_an_unfamiliar_cut_is_answered_with_a_warning(simulated, post):
    loud = {name: [1000 * sample for sample in samples] for name, samples in signals(simulated, 3).items()}

    (verdict,) = post({"inputs": [{"cut": 3, "signals": loud}]}).json()["predictions"]

    assert any("Fx" in fault for fault in verdict["faults"])


@pytest.mark.system
def test_an_unusable_cut_is_answered_by_age_and_is_no_keep(post):
    (verdict,) = post({"inputs": [{"cut": 3, "signals": dict.fromkeys(CHANNELS, [0.0] * 500)}]}).json()["predictions"]

    assert (verdict["verdict"], verdict["summary"]) == ("inspect", {})
    assert "Cut 3 has no usable signals" in verdict["reason"]


@pytest.mark.system
def test_pyfunc_loads_it_with_its_own_code(exported, simulated, post, tmp_path):
    request = {"cut": 1, "signals": signals(simulated, 1)}
    script = (
        "import inspect, json, sys, mlflow.pyfunc; model = mlflow.pyfunc.load_model(sys.argv[1]); "
        "code = inspect.getfile(type(model.unwrap_python_model().model)); "
        "print(json.dumps([code, model.predict([json.load(sys.stdin)])]))"
    )

    printed = subprocess.check_output(
        [sys.executable, "-c", script, exported],
        input=json.dumps(request),
        text=True,
        cwd=tmp_path,
        env=os.environ | {"MLFLOW_ALLOW_PICKLE_DESERIALIZATION": "false"},
    )

    code, verdicts = json.loads(printed.splitlines()[-1])
    assert Path(code).is_relative_to(exported)
    (served_later,) = post({"inputs": [request]}).json()["predictions"]
    assert verdicts[0].pop("scored_at") < served_later.pop("scored_at")
    assert verdicts == [served_later] and served_later["model_version"] == 1


TWO_VERSIONS = """
import json, sys, mlflow.pyfunc
models = [mlflow.pyfunc.load_model(folder) for folder in sys.argv[1:3]]
import toolwear_ml.serving.requests
models.append(mlflow.pyfunc.load_model(sys.argv[2]))
request = json.load(sys.stdin)
print(json.dumps([toolwear_ml.__file__, [model.predict([request])[0]["scored_at"] for model in models]]))
"""


@pytest.mark.system
def test_versions_in_one_process_each_run_their_own_code_and_leave_the_installed_one(exported, simulated, tmp_path):
    for name in ("first", "second"):
        file = shutil.copytree(exported, tmp_path / name) / "code" / "toolwear_ml" / "timestamps.py"
        file.write_text(f"{file.read_text()}\ndef timestamp(*_):\n    return {name!r}\n")

    printed = subprocess.check_output(
        [sys.executable, "-c", TWO_VERSIONS, tmp_path / "first", tmp_path / "second"],
        input=json.dumps({"cut": 1, "signals": signals(simulated, 1)}),
        text=True,
    )

    assert json.loads(printed.splitlines()[-1]) == [toolwear_ml.__file__, ["first", "second", "second"]]


def test_a_model_names_its_own_version_even_after_a_number_was_used_up(trained, tmp_path):
    registry, package = Registry(open_home(tmp_path)), trained.registry.champion().package
    client, experiment = registry.client, registry.home.mlflow.experiment_id()
    client.create_registered_model("toolwear", description=registry._description)
    client.delete_model_version("toolwear", client.create_model_version("toolwear", str(tmp_path)).version)
    with _borrowed_globals(registry.home.mlflow.uri), mlflow.start_run(experiment_id=experiment) as run:
        version = registry.register(package, run.info.run_id, {})

    files = client.get_model_version_download_uri("toolwear", version.version)
    config = yaml.safe_load(Path(files.removeprefix("file://"), "MLmodel").read_text())["flavors"]["python_function"][
        "config"
    ]
    assert list(registry.versions()) == [str(config["model_version"])] == ["3"]
    assert registry.is_whole(version)
    registry.tag(version, answers_as="2")
    assert not registry.is_whole(registry.versions()["3"])


def test_a_classifier_that_the_tracker_uses_travels_with_it(trained, simulated, tmp_path):
    plain = trained.registry.champion().package.model()
    classifier = StageClassifier.load(Path(trained.metadata("stage_classifier", "all|gan-ensemble")["path"]))
    taught = load_table(open_folder(simulated))
    tracker = Tracker.fit(taught, classifier_stage=taught.labels["wear_um"] ** 0.2 - 2)
    replace(plain, tracker=tracker, classifier=classifier).save(tmp_path)

    model = WearModel.load(tmp_path)
    table = model.read(open_cutter(simulated / "c4").without_wear())
    verdict = answer(model, Request(cut=1, signals=signals(simulated, 1)))

    assert verdict["summary"][CLASSIFIER_STAGE] == pytest.approx(table.summaries[CLASSIFIER_STAGE].iloc[0])
    assert verdict["wear_um"] == pytest.approx(model.predict(table)["wear_um"][0])
    assert verdict["wear_um"] != pytest.approx(plain.predict(table)["wear_um"][0])
