"""The commands and their options. Each imports what it needs only when it runs, so that help is instant."""

from collections.abc import Callable
from pathlib import Path
from typing import Annotated

import typer

from toolwear_assets.cli.options import (
    Assignments,
    Data,
    HomeOption,
    Json,
    Preset,
    RigOption,
    chosen_home,
    chosen_rig,
    overrides,
)
from toolwear_assets.cli.services import cluster
from toolwear_assets.home import Home
from toolwear_ml.errors import InputError

app = typer.Typer(add_completion=False, no_args_is_help=True, pretty_exceptions_enable=False, rich_markup_mode=None)
app.add_typer(cluster, name="cluster")


def _show_version(wanted: bool) -> None:
    if wanted:
        from importlib import metadata

        print(f"toolwear {metadata.version('toolwear')}")
        raise typer.Exit


@app.callback()
def _toolwear(
    context: typer.Context,
    home: HomeOption = None,
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, is_eager=True, help="Show the version and exit.")
    ] = False,
) -> None:
    """How worn each cutter is, and how many cuts it has left, from a CNC machine's sensor signals."""
    context.obj = home


@app.command()
def run(
    context: typer.Context,
    data: Annotated[
        Path | None, typer.Argument(help="A data folder or a plant folder. Without it: simulated cutters.")
    ] = None,
    preset: Preset = None,
    until: Annotated[
        str | None,
        typer.Option(metavar="features|champion", help="Stop after the per-cut assets, or once the champion answers."),
    ] = None,
    assignments: Assignments = None,
    home: HomeOption = None,
) -> None:
    """Materialise the asset graph, register the model and write the report."""
    if until not in (None, "features", "champion"):
        raise InputError(f"--until {until}: the places to stop at are `features` and `champion`.")
    from toolwear_assets.cli import training

    training.run(chosen_home(context, home), data, overrides(preset, assignments), until)


@app.command()
def ui(
    context: typer.Context,
    data: Annotated[Path | None, typer.Argument(help="The folder to watch. Without it: the home's last one.")] = None,
    port: Annotated[int, typer.Option(min=1, max=65535, help="Dagster's port.")] = 3000,
    reports_port: Annotated[int, typer.Option(min=1, max=65535, help="The reports' port.")] = 3001,
    mlflow_port: Annotated[int, typer.Option(min=1, max=65535, help="MLflow's port.")] = 5000,
    preset: Preset = None,
    assignments: Assignments = None,
    home: HomeOption = None,
) -> None:
    """Start Dagster's UI and daemon, MLflow's UI and the reports, on 127.0.0.1, with the sensors on."""
    from toolwear_assets.cli.servers import Ports, serve

    serve(chosen_home(context, home), data, overrides(preset, assignments), Ports(port, reports_port, mlflow_port))


@app.command()
def check(
    context: typer.Context,
    path: Annotated[Path, typer.Argument(help="A cut file, a data folder or a plant folder.")],
    as_json: Json = False,
    home: HomeOption = None,
) -> None:
    """Show what is understood of a cut file or a data folder, and what is wrong with it."""
    import json

    from toolwear_assets.results.known import known_cuts
    from toolwear_ml.data.check import check_path, has_usable_cuts
    from toolwear_ml.data.check_text import describe

    report = check_path(path, lambda folder: known_cuts(chosen_home(context, home), folder))
    print(json.dumps(report, indent=2) if as_json else describe(report))
    if "rows" not in report and not has_usable_cuts(report):
        raise InputError(f"{path} has not one usable cut. Correct the faults that the report lists.")


@app.command()
def collect(
    settings: Annotated[
        str, typer.Argument(help="A .toml file. Given an address or an SHDR log instead, it prints a starter for one.")
    ],
    out: Annotated[Path | None, typer.Argument(help="The data folder to write.")] = None,
    once: Annotated[bool, typer.Option("--once", help="Stop when the source has nothing newer.")] = False,
    home: HomeOption = None,
) -> None:
    """Turn an MTConnect agent's or OPC UA server's live feed, or an SHDR log, into a data folder."""
    from toolwear_assets.cli import collecting

    collecting.run(settings, out, once)


@app.command()
def evaluate(
    context: typer.Context,
    data: Data,
    inspect_every: Annotated[int | None, typer.Option(min=1, help="Reveal the wear of every Nth cut after it.")] = None,
    predictions: Annotated[Path | None, typer.Option(help="Write a row for each usable cut to this CSV file.")] = None,
    as_json: Json = False,
    assignments: Assignments = None,
    home: HomeOption = None,
) -> None:
    """Hold out each measured or changed tool in turn, and score wear and cuts left beside the baselines."""
    from toolwear_assets.cli import scoring

    scoring.evaluate(
        chosen_home(context, home), data, inspect_every, predictions, overrides(None, assignments), as_json
    )


@app.command()
def experiment(
    context: typer.Context,
    data: Data,
    recipe: Annotated[
        list[str] | None,
        typer.Option(help="balancer-classifier[:setting=value]; repeat it. [default: both papers']"),
    ] = None,
    seeds: Annotated[int, typer.Option(min=1, help="Seeds for the finalists, or for the recipes given.")] = 3,
    preset: Preset = None,
    assignments: Assignments = None,
    home: HomeOption = None,
) -> None:
    """Backfill recipes × folds and write the comparison. Run it again to resume."""
    from toolwear_assets.cli import training

    training.experiment(chosen_home(context, home), data, overrides(preset, assignments), recipe or [], seeds)


@app.command()
def predict(
    context: typer.Context,
    cutter: Annotated[Path, typer.Argument(help="One cutter's folder. Measured wear in it counts as inspections.")],
    as_json: Json = False,
    recipe: Annotated[str | None, typer.Option(help="Give each cut's stage from this trained network instead.")] = None,
    rig: RigOption = None,
    home: HomeOption = None,
) -> None:
    """The champion's verdict on a cutter's cuts so far."""
    from toolwear_assets.cli import scoring, stages

    own = chosen_rig(context, home, rig, cutter.absolute().parent)
    if recipe is None:
        scoring.predict(own, cutter, as_json)
    else:
        stages.predict(own, cutter, recipe, as_json)


@app.command()
def status(context: typer.Context, as_json: Json = False, home: HomeOption = None) -> None:
    """Each cutter's state at the last scoring, most urgent first."""
    from toolwear_assets.cli.status import show

    show(chosen_home(context, home), as_json)


@app.command()
def simulate(
    directory: Annotated[Path, typer.Argument(help="A new or empty folder.")],
    cutters: int = 4,
    cuts: Annotated[int, typer.Option(help="Cuts in a cutter's life; PHM 2010 has 315.")] = 60,
    samples: Annotated[int, typer.Option(help="Rows in a cut; PHM 2010 has about 220,000.")] = 20_000,
    seed: int = 0,
    home: HomeOption = None,
) -> None:
    """Write simulated cutters in PHM 2010's published layout."""
    from toolwear_ml import simulation

    simulation.simulate(directory, cutters, cuts, samples, seed, print)


@app.command()
def release(
    context: typer.Context,
    cutter: Annotated[str, typer.Argument(help="The cutter's name.")],
    rig: RigOption = None,
    home: HomeOption = None,
) -> None:
    """Let a quarantined cutter into training, once you have checked its wear table."""
    from toolwear_assets.cli import training

    training.release(chosen_rig(context, home, rig), cutter)


@app.command()
def rollback(
    context: typer.Context,
    to: Annotated[int | None, typer.Option(min=1, help="The version. [default: the champion before this one]")] = None,
    rig: RigOption = None,
    home: HomeOption = None,
) -> None:
    """Make an earlier version champion."""
    from toolwear_assets import promotion

    _move_alias(chosen_rig(context, home, rig), promotion.roll_back, to)


@app.command()
def promote(
    context: typer.Context,
    version: Annotated[int, typer.Argument(min=1, help="The version, as the refusal names it.")],
    rig: RigOption = None,
    home: HomeOption = None,
) -> None:
    """Make a version champion, whatever the promotion rule said of it."""
    from toolwear_assets import promotion

    _move_alias(chosen_rig(context, home, rig), promotion.promote, version)


def _move_alias(home: Home, move: Callable[..., str], version: int | None) -> None:
    from toolwear_assets.registry import Registry
    from toolwear_assets.results.report_pages import show_champion

    print(move(Registry(home), version))
    show_champion(home)


@app.command()
def prune(
    context: typer.Context,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="List what would be freed, and remove nothing.")] = False,
    runs_older_than: Annotated[
        float | None, typer.Option(min=0, metavar="DAYS", help="Also remove runs of that age that nothing rests on.")
    ] = None,
    forget: Annotated[
        list[str] | None, typer.Option(metavar="RIG@ID", help="A rig that is gone for good, as a prune names it.")
    ] = None,
    home: HomeOption = None,
) -> None:
    """Free the stored results that nothing uses. Data, verdicts and registered versions stay."""
    from toolwear_assets.cli import pruning

    pruning.prune(chosen_home(context, home), dry_run, runs_older_than, forget or [])


@app.command()
def settings() -> None:
    """List the settings, with their values under each preset."""
    from toolwear_ml.settings import settings_table

    print(settings_table())
