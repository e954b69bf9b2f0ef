"""`ui`: the servers of one home, which start and stop together."""

import os
import signal
import socket
import subprocess
import sys
import time
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from pathlib import Path

from toolwear_assets.cluster.services import Services
from toolwear_assets.commands.setup import show_progress
from toolwear_assets.commands.watching import Watch, workspace_file
from toolwear_assets.graph import DEFINITIONS, LOCATION
from toolwear_assets.home import HOME_VARIABLE, REPORTS_VARIABLE, Home
from toolwear_assets.mlflow_store import UI_VARIABLE, MlflowFolder
from toolwear_assets.registry import Registry
from toolwear_ml.errors import InputError

_HOST = "127.0.0.1"
_SECONDS_TO_STOP = 30


@dataclass(frozen=True)
class Ports:
    dagster: int
    reports: int
    mlflow: int


def serve(home: Home, data: Path | None, overrides: dict[str, str], ports: Ports) -> None:
    if Services.from_environment():
        raise InputError("This machine is part of a cluster, whose UIs are services of their own: `toolwear cluster`.")
    watch = Watch.of(home, data, overrides)
    with ExitStack() as running:
        running.enter_context(watch.alone(f"`toolwear ui` is already running on {home}. Stop it, or give --home."))
        mlflow = home.mlflow
        is_own = isinstance(mlflow, MlflowFolder)
        _require_free(ports, with_mlflow=is_own)
        show_progress()
        watch.begin()
        try:
            mlflow.connect()
        except InputError as error:
            # A team's server that is down must not keep a known champion from watching the machines.
            if is_own or not Registry(home).last_known_champion():
                raise
            print(f"{error} Verdicts go on, and training waits for it.", file=sys.stderr)
        home.report("index").parent.mkdir(exist_ok=True)
        signal.signal(signal.SIGTERM, signal.default_int_handler)
        links = {REPORTS_VARIABLE: _address(ports.reports)} | ({UI_VARIABLE: _address(ports.mlflow)} if is_own else {})
        servers = {
            name: _start(running, home, name, command, links) for name, command in _commands(home, ports).items()
        }
        print(f"Watching {watch.data}. Ctrl-C stops everything. Logs are in {home.logs}.")
        print(f"Dagster: {_address(ports.dagster)}\nMLflow:  {links.get(UI_VARIABLE, mlflow.ui)}")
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


def _require_free(ports: Ports, with_mlflow: bool) -> None:
    options = {"--port": ports.dagster, "--reports-port": ports.reports}
    options |= {"--mlflow-port": ports.mlflow} if with_mlflow else {}
    with ExitStack() as held:
        for option, port in options.items():
            try:
                held.enter_context(socket.create_server((_HOST, port)))
            except OSError:
                raise InputError(f"Port {port} is in use. Give another with {option}.") from None


def _commands(home: Home, ports: Ports) -> dict[str, list[str]]:
    workspace = workspace_file(home, python_module={"module_name": DEFINITIONS, "location_name": LOCATION})
    commands = {
        "dagster": ["dagster", "dev", "-w", str(workspace), "--host", _HOST, "--port", str(ports.dagster)],
        "reports": [
            "http.server",
            "--bind",
            _HOST,
            "-d",
            str(home.report("index").parent),
            str(ports.reports),
        ],
    }
    if isinstance(mlflow := home.mlflow, MlflowFolder):
        commands["mlflow"] = [
            *("mlflow", "server", "--backend-store-uri", mlflow.uri, "--workers", "1"),
            *("--no-serve-artifacts", "--default-artifact-root", mlflow.artifacts.as_uri()),
            *("--host", _HOST, "--port", str(ports.mlflow)),
        ]
    return commands


def _start(
    running: ExitStack, home: Home, name: str, command: list[str], links: dict[str, str]
) -> subprocess.Popen[bytes]:
    environment = os.environ | {
        "DAGSTER_HOME": str(home.dagster),
        HOME_VARIABLE: str(home.root),
        **links,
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
