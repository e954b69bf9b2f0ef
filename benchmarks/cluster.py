"""What a cut costs on docker-compose.yml's stack, run as processes on this machine. The cutters are SIMULATED.

`python -m benchmarks.cluster` reads full-size cuts, beside the embedded run.
`python -m benchmarks.cluster 10` takes that many cutters of 315 short cuts, to show what grows with the fleet.
"""

import os
import re
import shutil
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

import dagster as dg
import psutil
import sqlalchemy

from benchmarks.commands import gigabytes, toolwear
from tests.assets.servers import wait_for
from tests.cluster.stack import Stack, page_of
from toolwear_assets.automation.recovery import UNFINISHED
from toolwear_assets.deployment import open_home
from toolwear_assets.home import Home
from toolwear_ml.simulation import simulate

_NO_NETWORKS = ("--set", "recipes=none-tracker", "--set", "gan_steps=1")


@contextmanager
def running(scratch: Path, data: Path) -> Iterator[tuple[Stack, Home]]:
    """Without the daemon, whose sensors would start the work that is to be timed."""
    (scratch / "stack").mkdir()
    with Stack(scratch / "stack", data, copy_data=False) as stack:
        stack.up(without=["daemon", "webserver"])
        os.environ.update(stack.environment())
        home = open_home(scratch / "benchmark")
        yield stack, home


def timed_run(stack: Stack, *arguments: str) -> float:
    start = time.perf_counter()
    if (ended := stack["code"].execute("toolwear", "run", "/data", *arguments)).returncode:
        sys.exit(ended.stderr)
    return time.perf_counter() - start


def processes(stack: Stack, prefix: str) -> list[psutil.Process]:
    roots = [psutil.Process(each.process.pid) for each in stack if each.name.startswith(prefix)]
    return [process for root in roots for process in root.children(recursive=True)]


def cpu_seconds(stack: Stack) -> dict[str, float]:
    return {
        name: sum(sum(process.cpu_times()[:4]) for process in processes(stack, name))
        for name in ("worker", "postgres", "s3", "redis")
    }


def stored_bytes(home: Home) -> dict[str, int]:
    with sqlalchemy.create_engine(home.database_url).connect() as database:
        in_postgres = database.exec_driver_sql("SELECT pg_database_size(current_database())").scalar()
    bucket = home.store.bucket
    return {"the bucket": bucket.fs.du(bucket.path), "Postgres": in_postgres}


def full_size(scratch: Path) -> None:
    data, cuts = scratch / "data", 315
    simulate(data, cutters=2, cuts=cuts, samples=220_000)
    (data / "c2").rename(scratch / "c2")
    embedded = toolwear("run", data, "--until", "features", "--home", scratch / "embedded").seconds
    print(f"SIMULATED: {cuts} cuts of {gigabytes(data) * 2**30 / cuts / 1e6:.1f} MB. Embedded: {embedded:.1f} s")
    with running(scratch, data) as (stack, home):
        print(f"On two workers that have just started: {timed_run(stack, '--until', 'features'):.1f} s")
        (scratch / "c2").rename(data / "c2")
        cpu, stored = cpu_seconds(stack), stored_bytes(home)
        print(f"The next {cuts}: {timed_run(stack, '--until', 'features'):.1f} s. A cut takes:")
        for name, seconds in cpu_seconds(stack).items():
            print(f"  {1000 * (seconds - cpu[name]) / cuts:.0f} ms of CPU in {name}")
        for name, size in stored_bytes(home).items():
            print(f"  {(size - stored[name]) / cuts / 1e3:.0f} kB in {name}")
        kept = sum(gigabytes(each.folder / "state") for each in stack.nodes) * 2**30 / (2 * cuts)
        print(f"  {kept / 1e3:.0f} kB of copies on a worker")
        largest = max(process.memory_info().rss for process in processes(stack, "worker"))
        print(f"A worker's largest process: {largest / 1e9:.2f} GB")


def fleet(scratch: Path, cutters: int) -> None:
    data = scratch / "data"
    simulate(data, cutters=cutters + 1, cuts=315, samples=1000)
    waiting = (data / f"c{cutters + 1}").rename(scratch / "waiting") / f"c{cutters + 1}"
    print(f"SIMULATED: {cutters} cutters of 315 short cuts, in seconds")
    with running(scratch, data) as (stack, home), home.instance() as instance:
        print(f"ingest: {timed_run(stack, '--until', 'features', *_NO_NETWORKS):.0f}", flush=True)
        print(f"a retraining without networks: {timed_run(stack, *_NO_NETWORKS):.0f}", flush=True)
        print(f"a run with nothing changed: {timed_run(stack, *_NO_NETWORKS):.1f}", flush=True)
        stack["daemon"].start()
        wait_for(lambda: "No new or changed cut" in stack["daemon"].log, seconds=1800)
        (data / "new").mkdir()
        for cut, file in enumerate(sorted(waiting.glob("*.csv"))[:3], 1):
            shutil.copy(file, data / "new")
            start, scored = time.perf_counter(), re.compile(rf'data-cutter="new"[^>]*data-cut="{cut}"')
            wait_for(lambda scored=scored: scored.search(page_of(home, "fleet")), seconds=1800)
            print(f"a new cut, to the fleet page: {time.perf_counter() - start:.1f}", end="; ")
            key = f"new/{cut:03d}"
            wait_for(lambda key=key: key in instance.get_materialized_partitions(dg.AssetKey("gasf_images")), 1800, 2)
            wait_for(lambda: not instance.get_runs(dg.RunsFilter(statuses=UNFINISHED)), 1800, 1)
            records = [instance.get_run_records(dg.RunsFilter(job_name=job), 1)[0] for job in ("score_fleet", "ingest")]
            print(", ".join(f"{r.dagster_run.job_name} {r.end_time - r.start_time:.1f}" for r in records), flush=True)
        print(f"the fleet page: {home.report('fleet').stat().st_size / 1e6:.2f} MB")
        longest: dict[str, float] = {}
        for sensor in instance.all_instigator_state():
            for tick in instance.get_ticks(sensor.instigator_origin_id, sensor.selector_id):
                seconds = (tick.end_timestamp or tick.timestamp) - tick.timestamp
                longest[sensor.instigator_name] = max(longest.get(sensor.instigator_name, 0), seconds)
        print("the longest tick:", ", ".join(f"{name} {seconds:.1f}" for name, seconds in longest.items()))


if __name__ == "__main__":
    with TemporaryDirectory() as folder:
        fleet(Path(folder), int(sys.argv[1])) if sys.argv[1:] else full_size(Path(folder))
