"""`cluster`: one service of a cluster, in the foreground."""

import os
import sys
from importlib.metadata import entry_points
from pathlib import Path
from typing import TYPE_CHECKING, cast

from toolwear_assets.cluster.services import CPU_QUEUE, GPU_QUEUE, VARIABLES, Services
from toolwear_assets.commands.watching import Watch, workspace_file
from toolwear_assets.home import HOME_VARIABLE, Home
from toolwear_ml.errors import InputError

if TYPE_CHECKING:
    from toolwear_assets.cluster.home import ClusterHome


def daemon(home: Home, data: Path, overrides: dict[str, str]) -> None:
    cluster = _joined(home)
    watch = Watch.of(home, data, overrides)
    with watch.alone("This cluster already has a daemon. Stop that one first."):
        cluster.create_bucket()
        watch.begin()
        _run("dagster-daemon", "run", "--workspace", workspace_file(home))


def webserver(home: Home, host: str, port: int) -> None:
    _joined(home).instance().dispose()
    _run("dagster-webserver", "--workspace", workspace_file(home), "--host", host, "--port", port)


def worker(home: Home, queues: list[str]) -> None:
    if unknown := [queue for queue in queues if queue not in (CPU_QUEUE, GPU_QUEUE)]:
        raise InputError(f"--queue {unknown[0]}: the queues are {CPU_QUEUE} and {GPU_QUEUE}.")
    cluster = _joined(home)
    cluster.instance().dispose()
    from toolwear_assets.cluster.worker import work

    work(cluster, queues or [CPU_QUEUE, GPU_QUEUE])


def _joined(home: Home) -> "ClusterHome":
    if not Services.from_environment():
        raise InputError(f"Set {', '.join(VARIABLES)} first. On one machine, `toolwear ui` needs none of them.")
    os.environ.update({HOME_VARIABLE: str(home.root), "DAGSTER_HOME": str(home.dagster)})
    return cast("ClusterHome", home)


def _run(program: str, *arguments: object) -> None:
    """In this process, which keeps its locks and gets the signals."""
    sys.argv[:] = [program, *map(str, arguments)]
    entry_points(group="console_scripts")[program].load()()
