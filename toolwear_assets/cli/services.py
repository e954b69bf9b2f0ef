"""The commands of `toolwear cluster`."""

from pathlib import Path
from typing import Annotated

import typer

from toolwear_assets.cli.options import Assignments, HomeOption, Preset, chosen_home, overrides

cluster = typer.Typer(no_args_is_help=True, rich_markup_mode=None, help="Run one service of a cluster.")

Host = Annotated[str, typer.Option(help="The address to listen on. It has no login.")]
Port = Annotated[int, typer.Option(min=1, max=65535)]
CodeServer = Annotated[
    str, typer.Option("--code", metavar="HOST:PORT", help="The code server: the same for the daemon and the webserver.")
]
_LOOPBACK, _CODE_PORT = "127.0.0.1", 4000


@cluster.command()
def code(
    context: typer.Context,
    data: Annotated[Path, typer.Argument(help="The folder to watch. Every worker needs it at this path.")],
    host: Host = _LOOPBACK,
    port: Port = _CODE_PORT,
    preset: Preset = None,
    assignments: Assignments = None,
    home: HomeOption = None,
) -> None:
    """Serve the definitions: it evaluates the sensors, and hands out each run's steps. A cluster has one."""
    from toolwear_assets.cli import servers

    servers.code(chosen_home(context, home), data, overrides(preset, assignments), host, port)


@cluster.command()
def daemon(context: typer.Context, code: CodeServer = f"{_LOOPBACK}:{_CODE_PORT}", home: HomeOption = None) -> None:
    """Run Dagster's daemon: sensors, the schedule, backfills and the queue of runs. A cluster has one."""
    from toolwear_assets.cli import servers

    servers.client_of(code, chosen_home(context, home), "dagster-daemon", "run")


@cluster.command()
def webserver(
    context: typer.Context,
    code: CodeServer = f"{_LOOPBACK}:{_CODE_PORT}",
    host: Host = _LOOPBACK,
    port: Port = 3000,
    home: HomeOption = None,
) -> None:
    """Serve Dagster's UI."""
    from toolwear_assets.cli import servers

    servers.client_of(code, chosen_home(context, home), "dagster-webserver", "--host", host, "--port", port)


@cluster.command()
def reports(context: typer.Context, host: Host = _LOOPBACK, port: Port = 3001, home: HomeOption = None) -> None:
    """Serve the pages, /fleet.json and /metrics."""
    from toolwear_assets.cli import servers

    servers.reports(chosen_home(context, home), host, port)


@cluster.command(context_settings={"allow_extra_args": True, "ignore_unknown_options": True})
def mlflow(context: typer.Context) -> None:
    """Run `mlflow server` with the options given, after backing up and migrating a database of an older MLflow."""
    from toolwear_assets.cli import servers

    servers.mlflow_server(context.args)


@cluster.command()
def worker(
    context: typer.Context,
    queue: Annotated[list[str] | None, typer.Option(help="gpu for training, cpu for the rest. [default: both]")] = None,
    require_gpu: Annotated[bool, typer.Option("--require-gpu", help="Stop if torch cannot use a GPU.")] = False,
    home: HomeOption = None,
) -> None:
    """Take steps from a queue, one at a time."""
    from toolwear_assets.cli import servers

    servers.worker(chosen_home(context, home), queue or [], require_gpu)
