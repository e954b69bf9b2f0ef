"""Many small SIMULATED cuts, beside the earlier release.

`python -m benchmarks.many_cuts ingest [CUTTERS [CUTS]]` takes 10 cutters to features, and weighs their home.
`python -m benchmarks.many_cuts fleet [CUTTERS [CUTS]]` times the commands that look at every cut of 100 cutters.
"""

import os
import sys
from collections.abc import Callable
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.commands import RELEASE, THIS_CODE, earlier_release, toolwear
from benchmarks.timing import print_table, processor
from toolwear_ml.simulation import simulate

Figures = dict[str, float]


def ingest(data: Path, home: Path, code: Path) -> Figures:
    seconds = toolwear("run", data, "--until", "features", "--home", home, code=code).seconds
    cuts, found = len(list(data.rglob("c_*.csv"))), [(path.is_file(), path.stat()) for path in home.rglob("*")]
    return {
        "to features, ms a cut": 1000 * seconds / cuts,
        "the home's files, MB": sum(status.st_size for is_file, status in found if is_file) / 1e6,
        "the home on disk, MB": sum(status.st_blocks for _, status in found) * 512 / 1e6,
        "its files and folders, a cut": len(found) / cuts,
    }


def fleet(data: Path, home: Path, code: Path) -> Figures:
    """The earlier release builds no home, which takes it long: its `check` and `evaluate` never read one."""
    run = ("run", data, "--set", "recipes=none-tracker")
    building = {"`run`, without networks": run, "`run`, nothing changed": run, "`predict`": ("predict", data / "c1")}
    commands = (building if code == THIS_CODE else {}) | {"`check`": ("check", data), "`evaluate`": ("evaluate", data)}
    return {f"{work}, s": toolwear(*each, "--home", home, code=code).seconds for work, each in commands.items()}


def compare(measure: Callable[[Path, Path, Path], Figures], samples: int, cutters: int, cuts: int = 315) -> None:
    with TemporaryDirectory() as scratch, earlier_release() as release:
        simulate(data := Path(scratch) / "data", cutters=cutters, cuts=cuts, samples=samples)
        figures = []
        for name, code in {"now": THIS_CODE, "before": release}.items():
            os.sync()
            figures.append(measure(data, Path(scratch) / name, code))
    now, before = figures
    beside = {work: [f"{figure:.1f}", f"{figure / now[work]:.1f}×"] for work, figure in before.items()}
    print_table(
        f"SIMULATED: {cutters} cutters of {cuts} cuts of {samples:,} samples. {processor()}.",
        ["work", "this code", RELEASE, "ratio"],
        ([work, f"{figure:.1f}", *beside.get(work, ["", ""])] for work, figure in now.items()),
    )


if __name__ == "__main__":
    measure, samples, cutters = {"ingest": (ingest, 2000, 10), "fleet": (fleet, 1000, 100)}[sys.argv[1]]
    compare(measure, samples, *map(int, sys.argv[2:] or [cutters]))
