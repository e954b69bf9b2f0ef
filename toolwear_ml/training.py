"""What every training loop shares: the device, seeding, step budgets and progress."""

import math
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from functools import cache

import torch
from torch import Tensor

Monitor = Callable[[str, int, int, Mapping[str, float]], None]
"""Told the name of what is training, the step, the number of steps, and the figures at that step."""

_REPORTS = 10


class DivergedError(Exception):
    """A loss stopped being a finite number."""


def unmonitored(name: str, step: int, steps: int, figures: Mapping[str, float]) -> None:
    pass


def best_device() -> torch.device:
    return torch.device("cuda" if torch.cuda.is_available() else "cpu")


@contextmanager
def seeded(seed: int) -> Iterator[None]:
    with torch.random.fork_rng(), torch.backends.cudnn.flags(enabled=True, deterministic=True):
        torch.manual_seed(seed)
        yield


@cache
def fast_dtype(device: torch.device) -> torch.dtype:
    """bfloat16 only where the hardware computes in it: emulated, it is slower than float32."""
    if device.type == "cuda":
        native = torch.cuda.is_bf16_supported(including_emulation=False)
    else:
        native = bool(torch.cpu.get_capabilities().get("avx512_bf16"))
    return torch.bfloat16 if native else torch.float32


def fast_precision(device: torch.device) -> torch.autocast:
    return torch.autocast(device.type, torch.bfloat16, enabled=fast_dtype(device) == torch.bfloat16)


def step_count(items: int, batch: int, epochs: int, most: int) -> int:
    steps = epochs * math.ceil(items / batch)
    return min(steps, most) if most else steps


def batches(items: int, batch: int, steps: int, device: torch.device) -> Iterator[tuple[int, Tensor]]:
    """Step numbers from 1, each with a full batch of indices; every item comes once before any repeats."""
    waiting = torch.empty(0, dtype=torch.long, device=device)
    for step in range(1, steps + 1):
        while len(waiting) < batch:
            waiting = torch.cat([waiting, torch.randperm(items).to(device)])
        yield step, waiting[:batch]
        waiting = waiting[batch:]


def is_report_step(step: int, steps: int) -> bool:
    return step == steps or step % min(math.ceil(steps / _REPORTS), 500) == 0


def finite(name: str, step: int, **figures: Tensor) -> dict[str, float]:
    numbers = {label: figure.item() for label, figure in figures.items()}
    if not all(map(math.isfinite, numbers.values())):
        raise DivergedError(f"{name} diverged by step {step}: {numbers}. Nothing from it was kept.")
    return numbers
