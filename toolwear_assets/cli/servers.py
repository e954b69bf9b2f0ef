"""`ui`, whose servers start and stop together, and `cluster`, which runs one service in the foreground."""

import multiprocessing
import os
import signal
import socket
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from importlib.metadata import entry_points
from pathlib import Path
from typing import TYPE_CHECKING, Any, cast

import psutil
import yaml

from toolwear_assets.automation.recovery import close_runs_of_a_stopped_code_server
from toolwear_assets.cli.training import rigs_of, simulated_data
from toolwear_assets.deployment import CPU_QUEUE, GPU_QUEUE, VARIABLES, on_a_cluster
from toolwear_assets.files import write_atomically
from toolwear_assets.home import HOME_VARIABLE, REPORTS_VARIABLE, BusyError, Home
from toolwear_assets.mlflow_store import UI_VARIABLE, MlflowFolder
from toolwear_assets.registry import Registry
from toolwear_ml.errors import InputError
from toolwear_ml.recipes import recipes_of
from toolwear_ml.settings import Settings

if TYPE_CHECKING:
    from toolwear_assets.cluster.home import ClusterHome

_LOCATION, _DEFINITIONS = "toolwear", "toolwear_assets.definitions"
_HOST = "127.0.0.1"
_BACKEND_VARIABLE = "MLFLOW_BACKEND_STORE_URI"
_SECONDS_TO_STOP = 30


@dataclass(frozen=True)
class Ports:
    dagster: int
    reports: int
    mlflow: int


def serve(home: Home, data: Path | None, overrides: dict[str, str], ports: Ports) -> None:
    if on_a_cluster():
        raise InputError("This machine is part of a cluster, whose UIs are services of their own: `toolwear cluster`.")
    with ExitStack() as running:
        is_own = isinstance(mlflow := home.mlflow, MlflowFolder)
        refusal = f"`toolwear ui` is already running on {home}. Stop it, or give --home."
        data = running.enter_context(_watching(home, data, overrides, refusal, lambda: _require_free(ports, is_own)))
        for rig in map(home.of_rig, home.rigs()):
            try:
                rig.mlflow.connect()
            except InputError as error:
                # A team's server that is down must not keep a known champion from watching the machines.
                if is_own or not Registry(rig).last_known_champion():
                    raise
                print(f"{error} Verdicts go on, and training waits for it.", file=sys.stderr)
        # A background job ignores SIGINT, and Dagster's servers would then ignore SIGTERM too.
        for stop in (signal.SIGINT, signal.SIGTERM):
            signal.signal(stop, signal.default_int_handler)
        links = {REPORTS_VARIABLE: _address(ports.reports)} | ({UI_VARIABLE: _address(ports.mlflow)} if is_own else {})
        servers = {
            name: _start(running, home, name, command, links) for name, command in _commands(home, ports).items()
        }
        print(f"Watching {data}. Ctrl-C stops everything. Logs are in {home.logs}.")
        print(f"Dagster: {_address(ports.dagster)}\nMLflow:  {links.get(UI_VARIABLE, mlflow.ui)}")
        os.environ.update(links)
        reports = "".join(f"\nReport:  {home.of_rig(rig).address('index')}" for rig in home.rigs())
        print(f"Fleet:   {home.address('fleet')}{reports}", flush=True)
        with suppress(KeyboardInterrupt):
            while not (ended := [name for name, server in servers.items() if server.poll() is not None]):
                time.sleep(1)
            sys.exit(f"The {ended[0]} server ended by itself. See {home.logs / ended[0]}.log.")


def code(home: Home, data: Path, overrides: dict[str, str], host: str, port: int) -> None:
    refusal = "This cluster already has a code server. Stop that one first."
    with _watching(home, data, overrides, refusal, _joined(home).create_bucket):
        served = ("--module-name", _DEFINITIONS, "--location-name", _LOCATION)
        _run("dagster", "api", "grpc", *served, "--host", host, "--port", port)


def client_of(code_server: str, home: Home, program: str, *arguments: object) -> None:
    """Run Dagster's daemon or webserver on the code server's definitions."""
    host, _, port = code_server.rpartition(":")
    if not host or not port.isdecimal():
        raise InputError(f"--code {code_server}: write it as HOST:PORT.")
    location = {"host": host, "port": int(port), "location_name": _LOCATION}
    _run(program, *arguments, "--workspace", _workspace_file(_joined(home), grpc_server=location))


def reports(home: Home, host: str, port: int) -> None:
    _joined(home)
    _run("uvicorn", *_reports(host, port))


def mlflow_server(options: list[str]) -> None:
    """Run the cluster's own MLflow server, on a database that has been brought up to the installed MLflow."""
    from toolwear_assets.mlflow_schema import migrate_postgres

    if not (uri := os.environ.get(_BACKEND_VARIABLE, "")).startswith("postgresql+psycopg2://"):
        raise InputError(
            f"Set {_BACKEND_VARIABLE} to MLflow's database: postgresql+psycopg2://USER:PASSWORD@HOST/NAME."
        )
    migrate_postgres(uri)
    _run("mlflow", "server", *options)


def worker(home: Home, queues: list[str], require_gpu: bool) -> None:
    if unknown := [queue for queue in queues if queue not in (CPU_QUEUE, GPU_QUEUE)]:
        raise InputError(f"--queue {unknown[0]}: the queues are {CPU_QUEUE} and {GPU_QUEUE}.")
    if require_gpu and (fault := _gpu_fault()):
        raise InputError(f"--require-gpu: {fault} A container also needs NVIDIA's container toolkit.")
    cluster = _joined(home)
    from toolwear_assets.cluster.worker import work

    work(cluster, queues or [CPU_QUEUE, GPU_QUEUE], require_gpu)


def _gpu_fault() -> str | None:
    """Ask in another process: Celery forks this one, and CUDA does not survive a fork."""
    from toolwear_ml.devices import gpu_fault

    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as other:
        return other.submit(gpu_fault).result()


@contextmanager
def _watching(
    home: Home, data: Path | None, overrides: dict[str, str], refusal: str, prepare: Callable[[], None]
) -> Iterator[Path]:
    """Set the home to watch a folder, and yield it. What is not given stays as the home last had it."""
    known_data, known_settings = home.remembered()
    recipes_of(Settings.resolve(settings := known_settings | overrides))
    data = Path(data or known_data or simulated_data(home)).expanduser().absolute()
    if not data.exists():
        raise InputError(f"{data} does not exist. Give the folder that the machines export their cuts to.")
    rigs = rigs_of(home, data)
    with ExitStack() as held:
        try:
            # A second would take the first one's runs for abandoned.
            held.enter_context(home.lock("ui", wait=False))
        except BusyError:
            raise InputError(refusal) from None
        prepare()
        home.remember(data, settings, list(filter(None, rigs)))
        with home.instance() as instance:
            close_runs_of_a_stopped_code_server(instance, home)
        yield data


def _joined(home: Home) -> "ClusterHome":
    if not on_a_cluster():
        raise InputError(f"Set {', '.join(VARIABLES)} first. On one machine, `toolwear ui` needs none of them.")
    os.environ.update({HOME_VARIABLE: str(home.root), "DAGSTER_HOME": str(home.dagster)})
    home.instance().dispose()
    return cast("ClusterHome", home)


def _workspace_file(home: Home, **location: dict[str, Any]) -> Path:
    write_atomically(file := home.dagster / "workspace.yaml", yaml.safe_dump({"load_from": [location]}))
    return file


def _run(program: str, *arguments: object) -> None:
    """Run it in this process, which keeps its locks and gets the signals."""
    sys.argv[:] = [program, *map(str, arguments)]
    entry_points(group="console_scripts")[program].load()()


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
    workspace = _workspace_file(home, python_module={"module_name": _DEFINITIONS, "location_name": _LOCATION})
    commands = {
        "dagster": ["dagster", "dev", "-w", str(workspace), "--host", _HOST, "--port", str(ports.dagster)],
        "reports": ["uvicorn", *_reports(_HOST, ports.reports)],
    }
    if isinstance(mlflow := home.mlflow, MlflowFolder):
        commands["mlflow"] = [
            *("mlflow", "server", "--backend-store-uri", mlflow.uri, "--workers", "1"),
            *("--no-serve-artifacts", "--default-artifact-root", mlflow.artifacts.as_uri()),
            *("--host", _HOST, "--port", str(ports.mlflow)),
        ]
    return commands


def _reports(host: str, port: int) -> list[str]:
    return ["--factory", "toolwear_assets.web:reports_app", "--no-access-log", "--host", host, "--port", str(port)]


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
    """Stop it with all the processes that it has started."""
    if not hasattr(os, "killpg"):
        with suppress(psutil.NoSuchProcess):
            for process in (*psutil.Process(server.pid).children(recursive=True), server):
                with suppress(psutil.NoSuchProcess):
                    process.kill()
        return
    with suppress(ProcessLookupError, subprocess.TimeoutExpired):
        os.killpg(server.pid, signal.SIGTERM)
        server.wait(_SECONDS_TO_STOP)
    with suppress(ProcessLookupError):
        os.killpg(server.pid, signal.SIGKILL)
