"""`toolwear experiment DATA` on a fresh home, beside the earlier release. Any further arguments are the command's.

The earlier release gets every core too. `--alone` leaves it out, since the whole catalogue takes it much longer.
"""

import sys
from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.commands import RELEASE, THIS_CODE, earlier_release, toolwear
from benchmarks.timing import print_table, processor


def rows(data: Path, options: list[str], alone: bool) -> Iterator[list[str]]:
    with ExitStack() as held:
        codes = {"this code": THIS_CODE} | ({} if alone else {RELEASE: held.enter_context(earlier_release())})
        for name, code in codes.items():
            cost = toolwear("experiment", data, "--home", held.enter_context(TemporaryDirectory()), *options, code=code)
            yield [name, f"{cost.seconds / 60:.1f}", f"{cost.cpu_seconds / 60:.1f}", f"{cost.peak_gb:.1f}"]


if __name__ == "__main__":
    data, *options = (each for each in sys.argv[1:] if each != "--alone")
    print_table(
        f"`{' '.join(['toolwear experiment', Path(data).name, *options])}` on a fresh home. {processor()}.",
        ["code", "minutes", "CPU minutes", "largest process, GB"],
        rows(Path(data).resolve(), options, "--alone" in sys.argv),
    )
