"""From the last byte of full-size SIMULATED cuts to their verdicts on the fleet page, under the real `toolwear ui`.

Arguments: the running cutters (1), how many of them get a cut at once (1), and the cuts that each has made (30).
"""

import random
import re
import shutil
import sys
import time
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

from benchmarks.commands import THIS_CODE, earlier_release, running, toolwear
from tests.assets.servers import free_ports, server, wait_for
from toolwear_ml.simulation import simulate

LABELLED, ROUNDS = 3, 6


def fill(data: Path, cutters: int, cuts: int) -> None:
    """Write labelled cutters, and running ones that are half way through their lives. These cuts are short."""
    simulate(data, cutters=LABELLED + 1, cuts=2 * cuts, samples=500)
    last = (data / f"c{LABELLED + 1}").rename(data.with_name("template"))
    for number in range(LABELLED + 1, LABELLED + 1 + cutters):
        (data / f"c{number}").mkdir()
        for cut, file in enumerate(sorted(last.rglob("c_*.csv"))[:cuts], 1):
            shutil.copy(file, data / f"c{number}" / f"c_{number}_{cut:03}.csv")


def delays(scratch: Path, code: Path, cutters: int, at_once: int, cuts: int) -> list[float]:
    data, home, ports = scratch / "data", scratch / "home", free_ports(3)
    fill(data, cutters, cuts)
    simulate(scratch / "full-size", cutters=1, cuts=1)
    (full_size,) = (scratch / "full-size").rglob("c_*.csv")
    toolwear("run", data, "--set", "recipes=none-tracker", "--home", home, code=code)
    command = [sys.executable, "-m", "toolwear_assets", "ui", data, "--home", home, "--port", ports[0]]
    command += ["--reports-port", ports[1], "--mlflow-port", ports[2]]
    page, numbers, found = home / "reports" / "fleet.html", range(LABELLED + 1, LABELLED + 1 + at_once), []
    with server(command, f"http://127.0.0.1:{ports[0]}/server_info", **running(code)):
        time.sleep(20)
        for cut in range(cuts + 1, cuts + 1 + ROUNDS):
            for number in numbers:
                shutil.copy(full_size, data / f"c{number}" / f"c_{number}_{cut:03}.csv")
            start, scored = time.perf_counter(), re.compile(rf'data-cutter="c\d+"[^>]*data-cut="{cut}"')
            wait_for(lambda scored=scored: len(scored.findall(page.read_text())) == at_once, 300, every=0.1)
            found.append(time.perf_counter() - start)
            # A cut comes at any moment between two of the daemon's ticks.
            time.sleep(random.uniform(5, 10))
    return found


def main(cutters: int = 1, at_once: int = 1, cuts: int = 30) -> None:
    print(f"SIMULATED: {cutters} running cutters of {cuts} cuts, {at_once} arriving. Seconds to the fleet page:")
    with earlier_release() as earlier:
        # The earlier release needs many minutes for a large fleet's home.
        for name, code in [("this code", THIS_CODE), *([("earlier release", earlier)] * (cutters == 1))]:
            with TemporaryDirectory() as scratch:
                found = delays(Path(scratch), code, cutters, at_once, cuts)
            print(f"{name}: median {median(found):.1f}, from {min(found):.1f} to {max(found):.1f}", flush=True)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
