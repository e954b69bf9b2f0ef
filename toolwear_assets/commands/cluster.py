"""`cluster`: one service of a cluster, in the foreground."""

import os
import sys
from importlib.metadata import entry_points
from pathlib import Path
from typing import TYPE_CHECKING, cast

from toolwear_assets.cluster.services import VARIABLES, Services
from toolwear_assets.commands.watching import Watch, workspace_file
from toolwear_assets.graph import DEFINITIONS, LOCATION
from toolwear_assets.home import HOME_VARIABLE, Home
from toolwear_assets.queues import CPU_QUEUE, GPU_QUEUE
from toolwear_ml.errors import InputError

if TYPE_CHECKING:
    from toolwear_assets.cluster.home import ClusterHome


def code(home: Home, data: Path, overrides: dict[str, str], host: str, port: int) -> None:
    cluster = _joined(home)
    watch = Watch.of(home, data, overrides)
    with watch.alone("This cluster already has a code server. Stop that one first."):
        cluster.create_bucket()
        watch.begin()
        served = ("--module-name", DEFINITIONS, "--location-name", LOCATION)
        _run("dagster", "api", "grpc", *served, "--host", host, "--port", port)


def daemon(home: Home, code_server: str) -> None:
    _run("dagster-daemon", "run", "--workspace", _workspace(home, code_server))


def webserver(home: Home, code_server: str, host: str, port: int) -> None:
    _run("dagster-webserver", "--workspace", _workspace(home, code_server), "--host", host, "--port", port)


def worker(home: Home, queues: list[str]) -> None:
    if unknown := [queue for queue in queues if queue not in (CPU_QUEUE, GPU_QUEUE)]:
        raise InputError(f"--queue {unknown[0]}: the queues are {CPU_QUEUE} and {GPU_QUEUE}.")
    cluster = _joined(home)
    from toolwear_assets.cluster.worker import work

    work(cluster, queues or [CPU_QUEUE, GPU_QUEUE])


def _joined(home: Home) -> "ClusterHome":
    if not Services.from_environment():
        raise InputError(f"Set {', '.join(VARIABLES)} first. On one machine, `toolwear ui` needs none of them.")
    os.environ.update({HOME_VARIABLE: str(home.root), "DAGSTER_HOME": str(home.dagster)})
    home.instance().dispose()
    return cast("ClusterHome", home)


def _workspace(home: Home, code_server: str) -> Path:
    host, _, port = code_server.rpartition(":")
    if not host or not port.isdecimal():
        raise InputError(f"--code {code_server}: write it as HOST:PORT.")
    return workspace_file(_joined(home), grpc_server={"host": host, "port": int(port), "location_name": LOCATION})


def _run(program: str, *arguments: object) -> None:
    """In this process, which keeps its locks and gets the signals."""
    sys.argv[:] = [program, *map(str, arguments)]
    entry_points(group="console_scripts")[program].load()()
