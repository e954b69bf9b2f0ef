"""Each feature of a running plant at its usual size and at ten times it, on SIMULATED data.

`python -m benchmarks.scaling [SHARE]` takes that share of the usual sizes. The work is timed in this process, after
its imports, which would otherwise hide how it grows. A peak of memory is that of the whole command.
"""

import io
import shutil
import sys
from collections.abc import Callable, Iterator
from contextlib import redirect_stderr, redirect_stdout
from datetime import UTC, datetime, timedelta
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory, mkdtemp

import mlflow.pyfunc
import numpy as np
import polars as pl
from starlette.requests import Request

from benchmarks.commands import toolwear
from benchmarks.timing import interleaved, print_table, processor
from toolwear_assets.cli import pruning, stages, status
from toolwear_assets.deployment import open_home
from toolwear_assets.registry import NetworkRegistry
from toolwear_assets.results.fleet import Fleet
from toolwear_assets.results.fleet_pages import publish_fleet
from toolwear_assets.web import reports_app
from toolwear_ml.collect.collector import collect
from toolwear_ml.data.cuts import read_cut
from toolwear_ml.data.folder import open_cutter, open_folder
from toolwear_ml.report.status import CUTTER_PAGES
from toolwear_ml.simulation import simulate

GROWTH, RECIPE, MEASURED_CUTTERS = 10, "none-fft", 3
Figures = dict[str, float]


def seconds(work: Callable[[], object], rounds: int = 1) -> float:
    with redirect_stdout(io.StringIO()), redirect_stderr(io.StringIO()):
        return interleaved(work, rounds=rounds)[0]


def require(found: int, expected: int, what: str) -> None:
    if found != expected:
        sys.exit(f"Found {found} {what}, and not {expected}.")


def collecting(scratch: Path, cuts: int) -> Figures:
    """Each cut takes a minute, with two signals a second, and two tools take turns."""
    start = datetime(2026, 1, 1, tzinfo=UTC)
    with (scratch / "machine.shdr").open("w", encoding="utf-8") as log:
        for second in range(70 * cuts + 10):
            state = "READY" if second % 70 < 10 else "ACTIVE"
            stamp = (start + timedelta(seconds=second)).strftime("%FT%T.000Z")
            log.write(f"{stamp}|execution|{state}|tool|{second // 70 % 2 + 1}|Sload|{second % 7}|Xload|{second % 3}\n")
    (settings := scratch / "collect.toml").write_text(
        '[machines.M1]\nsource = "machine.shdr"\nsignals = ["Sload", "Xload"]\ntool = "tool"\nexecution = "execution"',
        encoding="utf-8",
    )
    taken = seconds(lambda: require(collect(settings, scratch / "shop")["M1"], cuts, "collected cuts"))
    return {"`collect`, s": taken, "`collect`, GB": toolwear("collect", settings, scratch / "again").peak_gb}


def splitting(scratch: Path, cuts: int) -> Figures:
    """Each cut has 20,000 rows of three channels, and is followed by 5,000 of air."""
    random, data = np.random.default_rng(0), scratch / "data"
    (data / "M1").mkdir(parents=True)
    (data / "toolwear.toml").write_text("split_cuts = true\nsample_rate_hz = 1000\n", encoding="utf-8")
    tone = np.pad(50 * np.sin(0.3 * np.arange(20_000)), 2500)[:, None]
    with (data / "M1" / "shift.csv").open("wb") as recording:
        for cut in range(cuts):
            rows = pl.DataFrame(tone + random.normal(size=(len(tone), 3)), ["x", "y", "z"], orient="row")
            rows.write_csv(recording, include_header=cut == 0, float_precision=3)
    taken = seconds(lambda: require(len(open_folder(data).cutters["M1"].cuts), cuts, "cuts in the recording"), 3)
    cost = toolwear("check", data, "--home", scratch / "home")
    return {
        "`split_cuts`: finding the cuts, s": taken,
        "`split_cuts`: the whole of `check`, s": cost.seconds,
        "`split_cuts`: the whole of `check`, GB": cost.peak_gb,
    }


def watching(scratch: Path, running: int) -> Figures:
    """Each cutter has 60 cuts. Half of the running ones are then taken away, so that there is something to prune."""
    data, home = scratch / "data", open_home(scratch / "home")
    simulate(data, cutters=MEASURED_CUTTERS + running, cuts=60, samples=1000)
    cutters = [data / f"c{MEASURED_CUTTERS + number}" for number in range(1, running + 1)]
    for cutter in cutters:
        (cutter / f"{cutter.name}_wear.csv").unlink()
    run = ("run", data, "--set", "recipes=none-tracker", "--until", "champion", "--home", home.root)
    toolwear(*run)
    fleet, routes = Fleet.load(home), {route.path: route.endpoint for route in reports_app(home).routes}

    def write_pages() -> None:
        for page in home.reports_in(CUTTER_PAGES):
            home.report(page).unlink()
        publish_fleet(home, fleet, fleet.status(home))

    def get(path: str) -> None:
        require(routes[path](Request({"type": "http", "headers": []})).status_code, 200, f"as the status of {path}")

    figures = {
        "`status`, s": seconds(lambda: status.show(home, as_json=False), 3),
        "writing every page, s": seconds(write_pages, 3),
        "the fleet page, MB": home.report("fleet").stat().st_size / 1e6,
        **{f"`{path}`, s": seconds(partial(get, path), 3) for path in ("/fleet.json", "/metrics")},
    }
    for cutter in cutters[::2]:
        shutil.rmtree(cutter)
    toolwear(*run)
    figures["`prune --dry-run`, s"] = seconds(lambda: pruning.prune(home, True, None, []), 3)
    return figures | {"`prune`, s": seconds(lambda: pruning.prune(home, False, 0, []))}


def train_a_network(scratch: Path) -> Path:
    """Return its home. How briefly it has learnt makes no difference to how long it takes to answer."""
    simulate(scratch / "data", cutters=2, cuts=12, samples=4000)
    toolwear("run", scratch / "data", "--set", f"recipes={RECIPE}", "--set", "view_steps=2", "--home", scratch / "home")
    return scratch / "home"


def serving(trained: Path, scratch: Path, samples: int) -> Figures:
    home = open_home(trained)
    simulate(scratch / "data", cutters=1, cuts=5, samples=samples)
    mlflow.set_tracking_uri(home.mlflow.uri)
    model, folder = mlflow.pyfunc.load_model(NetworkRegistry(home, RECIPE).uri), open_cutter(scratch / "data" / "c1")
    cut = read_cut(folder.cutters["c1"].cuts[1], folder.rig.channels)
    request = {"signals": dict(zip(cut.channels, cut.values.tolist(), strict=True))}
    require(len(model.predict([request])[0]["probabilities"] or ()), len(folder.rig.stage_names), "probabilities")
    return {
        "a served network, s": seconds(lambda: model.predict([request]), 3),
        "`predict --recipe` on 5 cuts, s": seconds(
            lambda: stages.predict(home, scratch / "data" / "c1", RECIPE, True), 3
        ),
    }


def rows(share: float) -> Iterator[list[str]]:
    with TemporaryDirectory() as scratch:
        trained = train_a_network(Path(mkdtemp(dir=scratch)))
        for measure, usual, unit in (
            (collecting, 400, "cuts"),
            (splitting, 40, "cuts"),
            (watching, 10, "running cutters"),
            (partial(serving, trained), 40_000, "samples a cut"),
        ):
            size = max(round(usual * share), 1)
            small, large = (measure(Path(mkdtemp(dir=scratch)), each) for each in (size, GROWTH * size))
            for work, figure in small.items():
                yield [work, f"{size:,} {unit}", f"{figure:.3f}", f"{large[work]:.3f}", f"{large[work] / figure:.1f}×"]


if __name__ == "__main__":
    print_table(
        f"SIMULATED. Nothing should grow more than {GROWTH} times. {processor()}.",
        ["work", "usual size", "at that size", f"at {GROWTH} times it", "growth"],
        rows(float(sys.argv[1]) if sys.argv[1:] else 1),
    )
