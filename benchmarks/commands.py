"""Running the product, or its earlier release, as its users do, with the time and memory that it takes."""

import os
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory

RELEASE = "d078455"
THIS_CODE = Path(__file__).resolve().parents[1]


@dataclass(frozen=True)
class Cost:
    seconds: float
    peak_gb: float
    cpu_seconds: float


# A child's peak memory starts at its parent's, so a small process stands between.
_WATCHER = """
import resource, subprocess, sys, time
start = time.perf_counter()
subprocess.run([sys.executable, *sys.argv[1:]], stdout=subprocess.DEVNULL, check=True)
used = resource.getrusage(resource.RUSAGE_CHILDREN)
print(time.perf_counter() - start, used.ru_maxrss / 2**20, used.ru_utime + used.ru_stime)
"""


@contextmanager
def earlier_release() -> Iterator[Path]:
    """Yield a folder with the code of `RELEASE`, to pass as `code`."""
    with TemporaryDirectory() as folder:
        archive = subprocess.run(["git", "archive", RELEASE], cwd=THIS_CODE, capture_output=True, check=True).stdout
        subprocess.run(["tar", "-x", "-C", folder], input=archive, check=True)
        yield Path(folder)


@cache
def running(code: Path) -> dict:
    """Return the arguments for `subprocess` with which Python imports the packages from `code`, already compiled."""
    subprocess.run([sys.executable, "-m", "compileall", "-q", "toolwear_ml", "toolwear_assets"], cwd=code, check=True)
    return {"cwd": code, "env": os.environ | {"PYTHONPATH": str(code)}}


def measured(*arguments: object, code: Path = THIS_CODE) -> Cost:
    """Run Python with these arguments. It starts in `code`, so paths must be absolute."""
    command = [sys.executable, "-c", _WATCHER, *map(str, arguments)]
    ended = subprocess.run(command, capture_output=True, text=True, **running(code))
    if ended.returncode:
        sys.exit(ended.stderr)
    return Cost(*map(float, ended.stdout.split()))


def toolwear(*arguments: object, code: Path = THIS_CODE) -> Cost:
    return measured("-m", "toolwear_assets", *arguments, code=code)


def gigabytes(folder: Path) -> float:
    return sum(file.stat().st_size for file in folder.rglob("*") if file.is_file()) / 2**30
