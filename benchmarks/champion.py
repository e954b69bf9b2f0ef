"""From a fresh home to a champion that answers, beside the earlier release, which has one only after its whole `run`.

`python -m benchmarks.champion DATA...`, or with no folder on the SIMULATED cutters that `toolwear run` makes.
"""

import sys
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.commands import RELEASE, THIS_CODE, Cost, earlier_release, toolwear
from benchmarks.timing import print_table, processor
from toolwear_ml.data.folder import open_folder
from toolwear_ml.simulation import simulate


def to_a_champion(data: Path, code: Path, *options: str) -> Cost:
    """Its first answer is not timed, and ends the benchmark if it fails."""
    with TemporaryDirectory() as home:
        cost = toolwear("run", data, *options, "--home", home, code=code)
        toolwear("predict", data / next(iter(open_folder(data).cutters)), "--home", home, code=code)
    return cost


def rows(folders: list[Path]) -> Iterator[list[str]]:
    with TemporaryDirectory() as scratch, earlier_release() as release:
        if not folders:
            simulate(simulated := Path(scratch) / "SIMULATED", cutters=3, cuts=40, samples=12_000)
        for data in folders or [simulated]:
            now, before = to_a_champion(data, THIS_CODE, "--until", "champion"), to_a_champion(data, release)
            seconds = (f"{each:.1f}" for each in (now.seconds, now.cpu_seconds, before.seconds))
            yield [data.name, *seconds, f"{before.seconds / now.seconds:.1f}×"]


if __name__ == "__main__":
    print_table(
        f"A fresh home to a champion that answers. {processor()}.",
        ["data", "`run --until champion`, s", "its CPU, s", f"`run` of {RELEASE}, s", "ratio"],
        rows([Path(each).resolve() for each in sys.argv[1:]]),
    )
