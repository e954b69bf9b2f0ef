"""Running the product as its users do, with the time and memory that it takes."""

import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Cost:
    seconds: float
    peak_gb: float


# A child's peak memory starts at its parent's, so a small process stands between.
_WATCHER = """
import resource, subprocess, sys, time
start = time.perf_counter()
subprocess.run([sys.executable, *sys.argv[1:]], stdout=subprocess.DEVNULL, check=True)
print(time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 2**20)
"""


def measured(*arguments: object) -> Cost:
    """Runs Python with these arguments."""
    ended = subprocess.run([sys.executable, "-c", _WATCHER, *map(str, arguments)], capture_output=True, text=True)
    if ended.returncode:
        sys.exit(ended.stderr)
    return Cost(*map(float, ended.stdout.split()))


def toolwear(*arguments: object) -> Cost:
    return measured("-m", "toolwear_assets", *arguments)


def gigabytes(folder: Path) -> float:
    return sum(file.stat().st_size for file in folder.rglob("*") if file.is_file()) / 2**30
