"""A team's own MLflow server, on loopback, behind a proxy that asks for a login."""

import base64
import os
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import dagster as dg
import mlflow
import pytest
import requests

from tests.assets.servers import answers, free_ports, server, wait_for
from tests.assets.test_mlflow_upkeep import retrains_after_deletions
from toolwear_assets.automation.recovery import close_leftovers
from toolwear_assets.deployment import open_home
from toolwear_assets.registry import Registry
from toolwear_ml.errors import InputError

pytestmark = pytest.mark.system

USER, PASSWORD = "machinist", "s3cret"


@pytest.fixture(scope="module")
def team(tmp_path_factory):
    folder, (port,) = tmp_path_factory.mktemp("team"), free_ports(1)
    address = f"http://127.0.0.1:{port}"
    command = [sys.executable, "-m", "mlflow", "server", "--host", "127.0.0.1", "--port", port, "--workers", 1]
    command += ["--backend-store-uri", f"sqlite:///{folder}/team.db", "--artifacts-destination", folder / "files"]
    with server(command, f"{address}/health", cwd=folder, env=os.environ | {"MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "0"}):
        yield mlflow.MlflowClient(address, address)


@pytest.fixture(scope="module")
def url(team):
    class Login(BaseHTTPRequestHandler):
        def forward(self):
            body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            status, content = 401, b"Log in."
            if self.headers["Authorization"] == f"Basic {base64.b64encode(f'{USER}:{PASSWORD}'.encode()).decode()}":
                kind = {"Content-Type": self.headers["Content-Type"]}
                answer = requests.request(self.command, team.tracking_uri + self.path, data=body, headers=kind)
                status, content = answer.status_code, answer.content
            self.send_response_only(status)
            self.send_header("Content-Length", str(len(content)))
            self.end_headers()
            self.wfile.write(content)

        do_GET = do_POST = do_PUT = do_PATCH = do_DELETE = forward

    with ThreadingHTTPServer(("127.0.0.1", 0), Login) as proxy:
        threading.Thread(target=proxy.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{proxy.server_port}"
        proxy.shutdown()


@pytest.fixture(autouse=True)
def logged_in(monkeypatch):
    monkeypatch.setenv("MLFLOW_TRACKING_USERNAME", USER)
    monkeypatch.setenv("MLFLOW_TRACKING_PASSWORD", PASSWORD)


@pytest.fixture(scope="module")
def shop(new_shop, team, url):
    """Trained in a process whose team has its own experiment and run active, and an open run in ours."""
    shop = new_shop(tracker_alone=True)
    shop.theirs = team.create_run(team.create_experiment("toolwear"), tags={"dagster_run_id": "elsewhere"})
    with pytest.MonkeyPatch.context() as patch:
        for name, value in {"USERNAME": USER, "PASSWORD": PASSWORD, "URI": url}.items():
            patch.setenv(f"MLFLOW_TRACKING_{name}", value)
        patch.setenv("MLFLOW_EXPERIMENT_ID", team.create_experiment("forecasts"))
        with mlflow.start_run() as shop.active:
            variables = dict(os.environ)
            shop.run()
            shop.changed = {name for name, _ in variables.items() ^ os.environ.items() if name.startswith("MLFLOW")}
            shop.still_active = team.get_run(mlflow.active_run().info.run_id)
        with mlflow.start_run() as shop.next_run:
            pass
    return shop


def test_a_new_home_adopts_the_tracking_uri_says_so_and_remembers_it(shop, team, url):
    assert f"now keeps its runs and models in the MLflow at {url}" in shop.output
    assert not (shop.home.root / "mlflow").exists()
    assert team.get_model_version_by_alias("toolwear", "champion").version == "1"
    assert shop.metadata("champion_model")["MLflow"] == f"{url}/#/models/toolwear/versions/1"
    assert "MLFLOW_TRACKING_URI" not in os.environ
    assert shop.registry.champion().version == "1"
    assert shop.run() == {}


def test_the_teams_runs_and_the_processs_state_are_left_as_they_were(shop, team):
    assert team.get_run(shop.theirs.info.run_id).info.status == "RUNNING"
    assert (shop.still_active.info, shop.still_active.data.tags) == (shop.active.info, shop.active.data.tags)
    assert shop.next_run.info.experiment_id == shop.active.info.experiment_id
    assert shop.changed == set()


def test_runs_are_named_for_what_they_train(shop, team):
    ours = team.search_runs([shop.theirs.info.experiment_id], "tags.toolwear = 'true' AND status = 'FINISHED'")
    assert {"wear model", "wear model of 3 cutters"} <= {run.info.run_name for run in ours}
    assert not {"publish", "synthesise", "train_classifiers"} & {run.info.run_name for run in ours}


def test_only_our_own_abandoned_runs_are_closed(shop, team):
    with shop.home.instance() as instance:
        ended = instance.get_runs(limit=1)[0].run_id
        tags = {
            "KILLED": {"toolwear": "true", "dagster_run_id": ended},
            "another home's": {"toolwear": "true", "dagster_run_id": "elsewhere"},
            "the team's, in our Dagster": {"dagster_run_id": ended},
        }
        runs = [team.create_run(shop.theirs.info.experiment_id, tags=each) for each in tags.values()]
        close_leftovers(instance, shop.home)

    assert [team.get_run(run.info.run_id).info.status for run in runs] == ["KILLED", "RUNNING", "RUNNING"]


def test_predict_asks_the_server_without_importing_mlflow_and_answers_without_it(shop, monkeypatch, caplog):
    command = [sys.executable, "-X", "importtime", "-m", "toolwear_assets", "predict", shop.data / "c1"]
    ended = subprocess.run([*command, "--home", shop.home.root], capture_output=True, text=True, check=True)
    assert "| mlflow" not in ended.stderr.replace("  ", "")
    assert "did not answer" not in ended.stderr

    monkeypatch.setenv("MLFLOW_TRACKING_PASSWORD", "wrong")
    assert shop.command("predict", shop.data / "c1").stdout == ended.stdout
    assert "using version 1" in caplog.text
    with pytest.raises(InputError, match="MLFLOW_TRACKING_PASSWORD"):
        shop.run()


def test_ui_starts_no_mlflow_of_its_own(shop, url, tmp_path):
    dagster, reports, unused = free_ports(3)
    command = [sys.executable, "-m", "toolwear_assets", "ui", "--home", shop.home.root, "--port", dagster]
    command += ["--reports-port", reports, "--mlflow-port", unused]
    with (tmp_path / "said").open("w") as said, server(command, f"http://127.0.0.1:{reports}/fleet.html", stdout=said):
        assert not answers(f"http://127.0.0.1:{unused}/health")

    assert f"MLflow:  {url}" in (tmp_path / "said").read_text()
    assert sorted(file.name for file in shop.home.logs.glob("*.log")) == ["dagster.log", "reports.log"]


def test_retraining_goes_on_after_deletions_on_the_server(shop):
    retrains_after_deletions(shop)


def test_an_existing_home_keeps_its_own_until_it_is_told_and_then_brings_its_champion(new_shop, team, url, monkeypatch):
    shop = new_shop(tracker_alone=True, cutters=["c1", "c2"])
    shop.run()
    own = shop.home.mlflow.uri
    monkeypatch.setenv("MLFLOW_TRACKING_URI", url)
    assert shop.home.mlflow.uri == own
    monkeypatch.setenv("MLFLOW_TRACKING_URI", own)
    assert open_home(shop.home.root.with_name("second")).mlflow.uri != own

    monkeypatch.setenv("TOOLWEAR_MLFLOW_URL", url)
    for model in team.search_registered_models("name = 'toolwear'"):
        team.rename_registered_model(model.name, "earlier")
    assert "c1 at cut 12" in shop.command("predict", shop.data / "c1").stdout
    shop.run()

    assert f"models:/toolwear@champion, version 1, in {url}" in shop.output
    assert team.get_model_version_by_alias("toolwear", "champion").version == "1"


TEAM = """
import dagster as dg
import pandas as pd
from toolwear_assets import build_definitions

@dg.asset(partitions_def=dg.DynamicPartitionsDefinition(name="cut"))
def offcuts(): ...

@dg.asset(ins={{"mill": dg.AssetIn(["mill", "fleet_status"]), "lathe": dg.AssetIn(["lathe_2", "fleet_status"])}})
def worst_wear(mill: pd.DataFrame, lathe: pd.DataFrame):
    worst = pd.concat([mill, lathe]).groupby("rig")["wear_um"].count()
    return dg.MaterializeResult(metadata=worst.to_dict())

@dg.op
def fail():
    raise ValueError("The team's own trouble.")

@dg.job
def ingest():
    fail()

defs = dg.Definitions.merge(
    dg.Definitions(assets=[offcuts, worst_wear], jobs=[ingest], executor=dg.multiprocess_executor),
    build_definitions(name="mill", data={mill!r}, home={home!r}),
    build_definitions(name="lathe 2", data={lathe!r}, home={home!r}),
)
"""


def test_two_rigs_and_a_teams_assets_share_one_deployment_without_harm(new_shop, team, url, webhook, tmp_path):
    from dagster_graphql import DagsterGraphQLClient

    mill, lathe = new_shop(tracker_alone=True), new_shop(cutters=["c1", "c4"])
    (lathe.data / "toolwear.toml").write_text('channels = ["a", "b", "c", "d", "e", "f", "g"]')
    mill.home.remember(mill.data, mill.settings | {"settle_seconds": 0, "retrain_after_seconds": 0}, [])
    (tmp_path / "team.py").write_text(TEAM.format(mill=str(mill.data), lathe=str(lathe.data), home=str(mill.home.root)))
    (tmp_path / "dagster.yaml").write_text("telemetry:\n  enabled: false\n")
    instance, (port,) = dg.DagsterInstance.from_config(str(tmp_path)), free_ports(1)
    instance.add_dynamic_partitions("cut", ["the team's own"])
    variables = {"DAGSTER_HOME": str(tmp_path), "TOOLWEAR_MLFLOW_URL": url, "TOOLWEAR_WEBHOOK_URL": webhook.url}
    command = [sys.executable, "-m", "dagster", "dev", "-f", "team.py", "--host", "127.0.0.1", "--port", port]

    def runs(**wanted):
        return instance.get_runs(dg.RunsFilter(**wanted))

    with server(command, f"http://127.0.0.1:{port}/server_info", cwd=tmp_path, env=os.environ | variables):
        DagsterGraphQLClient("127.0.0.1", port).submit_job_execution("ingest")
        wait_for(lambda: sum("toolwear/plan_ended" in run.tags for run in runs()) == 2, seconds=400)
    script = "import dagster as dg, team; team.defs.resolve_implicit_global_asset_job_def().execute_in_process("
    script += "instance=dg.DagsterInstance.get(), asset_selection=[dg.AssetKey('worst_wear')])"
    subprocess.run([sys.executable, "-c", script], cwd=tmp_path, env=os.environ | variables, check=True)

    made = instance.get_latest_materialization_event(dg.AssetKey("worst_wear")).asset_materialization
    assert {name: each.value for name, each in made.metadata.items()} == {"mill": 3, "lathe 2": 2}
    assert [run.job_name for run in runs(statuses=[dg.DagsterRunStatus.FAILURE])] == ["ingest"]
    assert webhook.messages == []
    assert all(run.remote_job_origin for run in runs() if run.job_name != "__ASSET_JOB")
    assert [len(instance.get_dynamic_partitions(name)) for name in ("cut", "mill_cut", "lathe_2_cut")] == [1, 36, 24]
    assert {
        team.get_model_version_by_alias(name, "champion").version for name in ("mill_toolwear", "lathe_2_toolwear")
    } == {"1"}
    assert all(f'data-rig="{rig}"' in mill.home.report("fleet").read_text() for rig in ("mill", "lathe 2"))


def test_someone_elses_model_of_the_same_name_is_left_alone(team, url, tmp_path, monkeypatch):
    team.create_registered_model("drill_toolwear")
    monkeypatch.setenv("TOOLWEAR_MLFLOW_URL", url)

    with pytest.raises(InputError, match="not registered by toolwear"):
        Registry(open_home(tmp_path, "drill")).champion()


def test_a_server_that_is_down_is_said_at_once_and_is_not_remembered(tmp_path, monkeypatch):
    monkeypatch.setenv("MLFLOW_TRACKING_URI", f"http://{USER}:{PASSWORD}@127.0.0.1:{free_ports(1)[0]}")

    with pytest.raises(InputError, match="did not answer") as refusal:
        open_home(tmp_path).mlflow.connect()

    assert PASSWORD not in str(refusal.value)
    assert not list(tmp_path.iterdir())
