"""`ui`: the servers of one home, which start and stop together."""

import os
import signal
import socket
import subprocess
import sys
import time
from contextlib import ExitStack, suppress
from dataclasses import astuple, dataclass
from pathlib import Path

from toolwear_assets.commands.setup import show_progress
from toolwear_assets.commands.watching import Watch, workspace_file
from toolwear_assets.graph import DEFINITIONS, LOCATION
from toolwear_assets.home import HOME_VARIABLE, MLFLOW_UI_VARIABLE, REPORTS_VARIABLE, Home
from toolwear_assets.mlflow_store import MlflowFolder
from toolwear_ml.errors import InputError

_HOST = "127.0.0.1"
_SECONDS_TO_STOP = 30


@dataclass(frozen=True)
class Ports:
    dagster: int
    reports: int
    mlflow: int


def serve(home: Home, data: Path | None, overrides: dict[str, str], ports: Ports) -> None:
    if not isinstance(home.mlflow, MlflowFolder):
        raise InputError("This machine is part of a cluster, whose UIs are services of their own: `toolwear cluster`.")
    watch = Watch.of(home, data, overrides)
    with ExitStack() as running:
        running.enter_context(watch.alone(f"`toolwear ui` is already running on {home}. Stop it, or give --home."))
        _require_free(ports)
        show_progress()
        watch.begin()
        home.mlflow.connect()
        home.report("index").parent.mkdir(exist_ok=True)
        signal.signal(signal.SIGTERM, signal.default_int_handler)
        servers = {
            name: _start(running, home, name, command, ports) for name, command in _commands(home, ports).items()
        }
        print(f"Watching {watch.data}. Ctrl-C stops everything. Logs are in {home.logs}.")
        print(f"Dagster: {_address(ports.dagster)}\nMLflow:  {_address(ports.mlflow)}")
        print(
            f"Fleet:   {_address(ports.reports)}/fleet.html\nReport:  {_address(ports.reports)}/index.html",
            flush=True,
        )
        with suppress(KeyboardInterrupt):
            while not (ended := [name for name, server in servers.items() if server.poll() is not None]):
                time.sleep(1)
            sys.exit(f"The {ended[0]} server ended by itself. See {home.logs / ended[0]}.log.")


def _address(port: int) -> str:
    return f"http://{_HOST}:{port}"


def _require_free(ports: Ports) -> None:
    with ExitStack() as held:
        for port, option in zip(astuple(ports), ("--port", "--reports-port", "--mlflow-port"), strict=True):
            try:
                held.enter_context(socket.create_server((_HOST, port)))
            except OSError:
                raise InputError(f"Port {port} is in use. Give another with {option}.") from None


def _commands(home: Home, ports: Ports) -> dict[str, list[str]]:
    workspace = workspace_file(home, python_module={"module_name": DEFINITIONS, "location_name": LOCATION})
    mlflow = MlflowFolder(home)
    return {
        "dagster": ["dagster", "dev", "-w", str(workspace), "--host", _HOST, "--port", str(ports.dagster)],
        "mlflow": [
            *("mlflow", "server", "--backend-store-uri", mlflow.uri, "--workers", "1"),
            *("--no-serve-artifacts", "--default-artifact-root", mlflow.artifacts.as_uri()),
            *("--host", _HOST, "--port", str(ports.mlflow)),
        ],
        "reports": [
            "http.server",
            "--bind",
            _HOST,
            "-d",
            str(home.report("index").parent),
            str(ports.reports),
        ],
    }


def _start(running: ExitStack, home: Home, name: str, command: list[str], ports: Ports) -> subprocess.Popen[bytes]:
    environment = os.environ | {
        "DAGSTER_HOME": str(home.dagster),
        HOME_VARIABLE: str(home.root),
        MLFLOW_UI_VARIABLE: _address(ports.mlflow),
        REPORTS_VARIABLE: _address(ports.reports),
        # MLflow's background job workers serve features that are not used here, and cost a gigabyte.
        "MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false",
    }
    home.logs.mkdir(exist_ok=True)
    log = running.enter_context((home.logs / f"{name}.log").open("wb"))
    server = subprocess.Popen(
        [sys.executable, "-m", *command],
        env=environment,
        cwd=home.logs,
        stdout=log,
        stderr=log,
        start_new_session=True,
    )
    running.callback(_stop, server)
    return server


def _stop(server: subprocess.Popen[bytes]) -> None:
    with suppress(ProcessLookupError, subprocess.TimeoutExpired):
        os.killpg(server.pid, signal.SIGTERM)
        server.wait(_SECONDS_TO_STOP)
    with suppress(ProcessLookupError):
        os.killpg(server.pid, signal.SIGKILL)
