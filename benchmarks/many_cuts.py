"""Many small SIMULATED cuts, beside the earlier release.

`python -m benchmarks.many_cuts ingest [CUTTERS]` takes 10 cutters to features, and weighs their home.
`python -m benchmarks.many_cuts fleet [CUTTERS]` times the commands that look at every cut of 100 cutters.
"""

import os
import sys
from collections.abc import Callable
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.commands import THIS_CODE, earlier_release, toolwear
from toolwear_ml.simulation import simulate

CUTS = 315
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
    run = ("run", data, "--set", "recipes=none-tracker")
    commands = {
        "`check`, before any run": ("check", data),
        "`run`, without networks": run,
        "`run`, nothing changed": run,
        "`check`, on that home": ("check", data),
        "`evaluate`, on that home": ("evaluate", data),
        "`predict`, on that home": ("predict", data / "c1"),
    }
    return {f"{work}, s": toolwear(*each, "--home", home, code=code).seconds for work, each in commands.items()}


def compare(measure: Callable[[Path, Path, Path], Figures], cutters: int, samples: int) -> None:
    with TemporaryDirectory() as scratch, earlier_release() as release:
        simulate(data := Path(scratch) / "data", cutters=cutters, cuts=CUTS, samples=samples)
        figures = []
        for name, code in {"now": THIS_CODE, "before": release}.items():
            os.sync()
            figures.append(measure(data, Path(scratch) / name, code))
    now, before = figures
    print(f"SIMULATED: {cutters} cutters of {CUTS} cuts of {samples:,} samples, on {os.cpu_count()} cores")
    print("| work | toolwear | the earlier release | ratio |\n|---|---|---|---|")
    for work in now:
        print(f"| {work} | {now[work]:.1f} | {before[work]:.1f} | {before[work] / now[work]:.1f}× |")


if __name__ == "__main__":
    measure, cutters, samples = {"ingest": (ingest, 10, 2000), "fleet": (fleet, 100, 1000)}[sys.argv[1]]
    compare(measure, int(sys.argv[2]) if sys.argv[2:] else cutters, samples)
