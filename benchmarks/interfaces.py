"""Times every command, the sensors' ticks and the served model on a data folder.

`python -m benchmarks.interfaces DATA`, or with a number of SIMULATED cutters of 315 short cuts in DATA's place.
Networks are left out (`training` times them), so that what is timed here is everything around them.
"""

import sys
import time
from collections.abc import Callable
from pathlib import Path
from tempfile import TemporaryDirectory

import dagster as dg
import mlflow.pyfunc

from benchmarks.commands import measured, toolwear
from toolwear_assets import build_definitions
from toolwear_assets.defs.events import History
from toolwear_assets.defs.workspace import Workspace
from toolwear_assets.deployment import open_home
from toolwear_assets.home import Home
from toolwear_assets.results.reports import Report
from toolwear_ml.data.folder import open_cutter, open_folder
from toolwear_ml.data.table import load_table
from toolwear_ml.simulation import simulate


def show(work: str, seconds: float, peak_gb: float | None = None) -> None:
    print(f"| {work} | {seconds:.2f} | {'' if peak_gb is None else f'{peak_gb:.2f}'} |", flush=True)


def timed(work: str, call: Callable[[], object]) -> None:
    start = time.perf_counter()
    call()
    show(work, time.perf_counter() - start)


def commands(data: Path, home: Home, cutter: Path) -> None:
    run = ["run", data, "--set", "recipes=none-tracker", "--home", home.root]
    for work, arguments in {
        "`--help`": ["--help"],
        "`check`": ["check", data, "--home", home.root],
        "`run --until features`": [*run, "--until", "features"],
        "`run`, the rest": run,
        "`run`, nothing changed": run,
        "`evaluate`": ["evaluate", data, "--home", home.root],
        "`predict`": ["predict", cutter, "--home", home.root],
    }.items():
        cost = toolwear(*arguments)
        show(work, cost.seconds, cost.peak_gb)
    show("loading the definitions", measured("-c", "import toolwear_assets.definitions").seconds)
    show("importing torch, MLflow and Dagster", measured("-c", "import torch, mlflow, dagster").seconds)


def idle_ticks(workspace: Workspace, instance: dg.DagsterInstance) -> None:
    defs = build_definitions(home=workspace.home_folder)
    for sensor in map(defs.resolve_sensor_def, ("new_cuts", "fleet_changed", "labels_changed", "champion_moved")):
        cursor = None
        while True:
            context = dg.build_sensor_context(instance, cursor, definitions=defs)
            start = time.perf_counter()
            tick = sensor.evaluate_tick(context)
            if tick.run_requests:
                sys.exit(f"{sensor.name} found work on a home that is up to date")
            if tick.cursor == cursor:
                break
            cursor = tick.cursor
        show(f"idle tick of `{sensor.name}`", time.perf_counter() - start)


def served(home: Home, cutter: Path) -> None:
    mlflow.set_tracking_uri(home.mlflow.uri)
    model, table = mlflow.pyfunc.load_model("models:/toolwear@champion"), load_table(open_cutter(cutter))
    conditions = table.labels.drop(columns="wear_um").to_dict("index")
    *earlier, newest = (
        {"cut": int(key[1]), "summary": summary, "conditions": conditions[key]}
        for key, summary in table.summaries.to_dict("index").items()
    )
    model.predict([newest])
    timed("the loaded model, on a cutter's last cut", lambda: model.predict([newest | {"earlier": earlier}]))


def main(given: str) -> None:
    with TemporaryDirectory() as scratch:
        data, home = Path(given).resolve(), open_home(Path(scratch) / "home")
        if given.isdigit():
            print(f"SIMULATED: {given} cutters of 315 cuts of 1,000 samples")
            simulate(data := Path(scratch) / "data", cutters=int(given), cuts=315, samples=1000)
        cutter = data / next(iter(open_folder(data).cutters))
        print("| work | seconds | peak memory, GB |\n|---|---|---|")
        commands(data, home, cutter)
        workspace = Workspace(home_folder=str(home.root))
        with dg.DagsterInstance.from_config(str(home.dagster)) as instance:
            idle_ticks(workspace, instance)
            timed(
                "the report",
                lambda: Report(History(instance, workspace.names).training_set(workspace)).build(Path(scratch)),
            )
        served(home, cutter)


if __name__ == "__main__":
    main(sys.argv[1])
