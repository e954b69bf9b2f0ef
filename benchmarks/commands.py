"""Running the product as its users do, with the time and memory that it takes."""

import os
import subprocess
import sys
import time
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Cost:
    seconds: float
    peak_gb: float


def measured(*arguments: object) -> Cost:
    """Runs Python with these arguments."""
    start = time.perf_counter()
    process = subprocess.Popen(
        [sys.executable, *map(str, arguments)], stdout=subprocess.DEVNULL, stderr=subprocess.PIPE
    )
    errors = process.stderr.read() if process.stderr else b""
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(errors.decode())
    return Cost(time.perf_counter() - start, usage.ru_maxrss / 2**20)


def toolwear(*arguments: object) -> Cost:
    return measured("-m", "toolwear_assets", *arguments)


def gigabytes(folder: Path) -> float:
    return sum(file.stat().st_size for file in folder.rglob("*") if file.is_file()) / 2**30
