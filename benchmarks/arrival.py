"""From a full-size SIMULATED cut's last byte to its verdict on the fleet page, under the real `toolwear ui`."""

import re
import shutil
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.commands import toolwear
from tests.assets.servers import free_ports, server, wait_for
from toolwear_assets.deployment import open_home
from toolwear_ml.simulation import simulate

ARRIVALS = 6


def main() -> None:
    with TemporaryDirectory() as scratch:
        data, waiting, home = Path(scratch) / "data", Path(scratch) / "waiting", open_home(Path(scratch) / "home")
        simulate(data, cutters=4, cuts=12, samples=220_000)
        (data / "c4").rename(waiting)
        toolwear("run", data, "--set", "recipes=none-tracker", "--home", home.root)
        (data / "c4").mkdir()
        ports = free_ports(3)
        command = [sys.executable, "-m", "toolwear_assets", "ui", data, "--home", home.root, "--port", ports[0]]
        command += ["--reports-port", ports[1], "--mlflow-port", ports[2]]
        delays = []
        with server(command, f"http://127.0.0.1:{ports[0]}/server_info"):
            time.sleep(15)
            for cut in range(1, ARRIVALS + 1):
                shutil.copy(waiting / "c4" / f"c_4_{cut:03d}.csv", data / "c4")
                start, scored = time.perf_counter(), re.compile(rf'data-cutter="c4"[^>]*data-cut="{cut}"')
                wait_for(lambda scored=scored: scored.search(home.report("fleet").read_text()))
                delays.append(time.perf_counter() - start)
                time.sleep(cut - 1)
        print(f"SIMULATED: seconds from last byte to fleet page: {', '.join(f'{delay:.1f}' for delay in delays)}")


if __name__ == "__main__":
    main()
