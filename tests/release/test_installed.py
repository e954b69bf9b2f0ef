"""The installed command, called by its full path from a folder that has nothing to do with it."""

import json
from pathlib import Path

import pytest
import requests

from tests.assets.conftest import TINY
from tests.assets.servers import answers, free_ports, server, wait_for
from tests.release.installation import bare_environment, output_of, set_options

CLUSTER_LIBRARIES = ("celery", "redis", "psycopg", "postgres", "s3fs", "boto")
LOCATIONS = """{
  workspaceOrError { ... on Workspace { locationEntries {
    name loadStatus locationOrLoadError { __typename ... on PythonError { message } }
  } } }
  assetNodes { assetKey { path } }
}"""
DAEMONS = "{ instance { daemonHealth { allDaemonStatuses { required healthy } } } }"


@pytest.fixture(scope="module", params=["wheel", "git"])
def origin(request, installation, wheel, repository):
    url = (wheel if request.param == "wheel" else repository).as_uri()
    installation.install(url if request.param == "wheel" else f"git+{url}")
    return url


@pytest.fixture(scope="module")
def folder(origin, installation, tmp_path_factory):
    folder, toolwear = tmp_path_factory.mktemp("shop floor"), installation.bin / "toolwear"
    output_of(toolwear, "simulate", "my cutters", "--cutters=3", "--cuts=12", "--samples=1500", cwd=folder)
    output_of(toolwear, "run", "my cutters", *set_options(TINY), cwd=folder)
    return folder


def test_it_is_the_installed_copy_that_runs_and_it_needs_no_cluster_library(origin, installation, folder):
    script = "import toolwear_assets, toolwear_ml; print(toolwear_assets.__file__, toolwear_ml.__file__, sep='\\n')"

    files = output_of(installation.bin / "python", "-c", script, cwd=folder).splitlines()
    installed = {
        each["metadata"]["name"].lower(): each for each in json.loads(installation.pip("inspect"))["installed"]
    }

    assert [Path(file).is_relative_to(installation.bin.parent) for file in files] == [True, True]
    assert installed["toolwear"]["direct_url"]["url"] == origin
    assert [name for name in installed if any(library in name for library in CLUSTER_LIBRARIES)] == []
    assert "No broken requirements" in installation.pip("check")


def test_run_gives_the_reports_and_a_champion_that_answers(installation, folder):
    rows = json.loads(output_of(installation.bin / "toolwear", "predict", "my cutters/c3", "--json", cwd=folder))

    reports = folder / ".toolwear" / "reports"
    assert "Wear and cuts left (simulated cutters)" in (reports / "index.html").read_text("utf-8")
    assert 'data-cutter="c3"' in (reports / "fleet.html").read_text("utf-8")
    assert [row["cut"] for row in rows] == list(range(1, 13))
    assert rows[0]["wear_um"] < rows[-1]["wear_um"]
    assert {path.name for path in folder.iterdir()} == {"my cutters", ".toolwear"}


def test_ui_loads_the_graph_serves_mlflow_and_the_reports_and_stops_cleanly(installation, folder):
    ports = free_ports(3)
    dagster, reports, mlflow = (f"http://127.0.0.1:{port}" for port in ports)
    command = [installation.bin / "toolwear", "ui", "--port", ports[0], "--reports-port", ports[1]]
    command += ["--mlflow-port", ports[2]]

    def ask(query):
        return requests.post(f"{dagster}/graphql", json={"query": query}, timeout=60).json()["data"]

    def locations():
        return ask(LOCATIONS)["workspaceOrError"]["locationEntries"]

    def daemons():
        return [each for each in ask(DAEMONS)["instance"]["daemonHealth"]["allDaemonStatuses"] if each["required"]]

    with server(command, f"{dagster}/server_info", cwd=folder, env=bare_environment()) as ui:
        wait_for(lambda: [each["loadStatus"] for each in locations()] == ["LOADED"])
        assert locations()[0]["locationOrLoadError"] == {"__typename": "RepositoryLocation"}
        assert {"assetKey": {"path": ["champion_model"]}} in ask(LOCATIONS)["assetNodes"]
        wait_for(lambda: {each["healthy"] for each in daemons()} == {True})
        wait_for(lambda: answers(f"{mlflow}/health"))
        alias = {"name": "toolwear", "alias": "champion"}
        champion = requests.get(f"{mlflow}/api/2.0/mlflow/registered-models/alias", alias, timeout=60).json()
        assert champion["model_version"]["version"] == "1"
        assert all(map(answers, [dagster, mlflow, f"{reports}/index.html", f"{reports}/fleet.html"]))

    assert ui.returncode == 0
    assert not any(map(answers, [dagster, reports, mlflow]))
