"""Timing a piece of work beside its baseline, and printing the result."""

import os
import platform
import statistics
import time
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path


def interleaved(*works: Callable[[], object], rounds: int) -> list[float]:
    """Each work's median seconds. They take turns, so that a busy moment slows all alike."""
    seconds: list[list[float]] = [[] for _ in works]
    for _ in range(rounds):
        for work, taken in zip(works, seconds, strict=True):
            start = time.perf_counter()
            work()
            taken.append(time.perf_counter() - start)
    return [statistics.median(taken) for taken in seconds]


def processor() -> str:
    listing = Path("/proc/cpuinfo")
    lines = listing.read_text(encoding="utf-8").splitlines() if listing.exists() else []
    name = next((line.partition(":")[2].strip() for line in lines if line.startswith("model name")), platform.machine())
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return f"{name}, {cores} cores"


def torch_hardware() -> str:
    import torch

    from toolwear_ml import training

    device = training.best_device()
    gpu = f"{torch.cuda.get_device_name()}; " if device.type == "cuda" else ""
    precision = str(training.fast_dtype(device)).removeprefix("torch.")
    return f"{gpu}{processor()}; torch {torch.__version__}, {torch.get_num_threads()} threads, trains in {precision}"


def print_table(caption: str, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Markdown, a row as soon as it is measured."""
    print(f"\n{caption}\n\n| {' | '.join(header)} |\n|{'---|' * len(header)}", flush=True)
    for row in rows:
        print(f"| {' | '.join(map(str, row))} |", flush=True)
