"""What every training loop shares: the device, seeding, step budgets, graph replay and progress."""

import math
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from functools import cache

import torch
from threadpoolctl import threadpool_limits
from torch import Tensor

from toolwear_ml import spill
from toolwear_ml.devices import gpu_fault
from toolwear_ml.errors import DivergedError
from toolwear_ml.settings import Settings

Monitor = Callable[[str, int, int, Mapping[str, float]], None]
"""Told the name of what is training, the step, the number of steps, and the figures at that step."""

Step = Callable[..., dict[str, Tensor]]
"""Learns from a batch of tensors, and returns detached figures."""

_REPORTS = 10
_MOST_SMALL_STEPS, _LARGEST_SMALL_IMAGE = 1000, 96
_STEPS_BEFORE_CAPTURE = 2


def unmonitored(name: str, step: int, steps: int, figures: Mapping[str, float]) -> None:
    pass


def best_device() -> torch.device:
    return torch.device("cpu" if gpu_fault() else "cuda")


@contextmanager
def seeded(seed: int) -> Iterator[None]:
    # Left to itself, it starts every GPU that it can count, and fails on one whose driver is too old.
    gpus = [] if gpu_fault() else [torch.cuda.current_device()]
    with torch.random.fork_rng(gpus), torch.backends.cudnn.flags(enabled=True, deterministic=True):
        torch.manual_seed(seed)
        yield


def is_small(settings: Settings) -> bool:
    """Return whether these settings' trainings are on the CPU, and so short that each is best left to one core."""
    budgets = (settings.gan_steps, settings.view_steps, settings.image_steps)
    is_short = all(0 < steps <= _MOST_SMALL_STEPS for steps in budgets) and settings.image_size <= _LARGEST_SMALL_IMAGE
    return is_short and best_device().type == "cpu"


@contextmanager
def threads_for(settings: Settings) -> Iterator[None]:
    """Hold a small training to one thread, whatever runs beside it: the number of threads changes how sums round."""
    before = torch.get_num_threads()
    if before == 1 or not is_small(settings):
        yield
        return
    torch.set_num_threads(1)
    try:
        with threadpool_limits(1):
            yield
    finally:
        torch.set_num_threads(before)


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


def memory_budget(device: torch.device) -> float:
    if device.type == "cuda":
        return spill.MEMORY_SHARE * torch.cuda.get_device_properties(device).total_memory
    return spill.memory_budget()


def placed(items: Tensor, device: torch.device) -> Tensor:
    """On the device if they fit there. If not they stay where they are, and `take` brings a batch at a time."""
    return items.to(device) if items.nbytes <= memory_budget(device) else items


def take(items: Tensor, chosen: Tensor) -> Tensor:
    return items.index_select(0, chosen.to(items.device)).to(chosen.device)


def step_count(items: int, batch: int, epochs: int, most: int) -> int:
    steps = epochs * math.ceil(items / batch)
    return min(steps, most) if most else steps


def replayed(step: Step, device: torch.device) -> Step:
    """On a GPU, `step` as one CUDA graph, since launching a small network's kernels takes longer than running them.

    Batches must keep their shapes, `step` must not read tensors' values, and each call overwrites the last's figures.
    """
    return _Replay(step) if device.type == "cuda" else step


class _Replay:
    def __init__(self, step: Step) -> None:
        self.step, self.graph, self.calls = step, torch.cuda.CUDAGraph(), 0
        self.batch: list[Tensor] = []
        self.figures: dict[str, Tensor] = {}

    def __call__(self, *batch: Tensor) -> dict[str, Tensor]:
        self.calls += 1
        self.batch = self.batch or [torch.empty_like(part) for part in batch]
        for held, part in zip(self.batch, batch, strict=True):
            held.copy_(part)
        stream = _capturing_stream()
        if self.calls <= _STEPS_BEFORE_CAPTURE:
            # Ordinary steps, in which the optimiser and the libraries set up what a graph cannot.
            stream.wait_stream(torch.cuda.current_stream())
            with torch.cuda.stream(stream):
                self.figures = self.step(*self.batch)
            torch.cuda.current_stream().wait_stream(stream)
            return self.figures
        if self.calls == _STEPS_BEFORE_CAPTURE + 1:
            with torch.cuda.graph(self.graph, stream=stream, capture_error_mode="thread_local"):
                self.figures = self.step(*self.batch)
        self.graph.replay()
        return self.figures


@cache
def _capturing_stream() -> torch.cuda.Stream:
    return torch.cuda.Stream()


def is_report_step(step: int, steps: int) -> bool:
    return step == steps or step % min(math.ceil(steps / _REPORTS), 500) == 0


def finite(name: str, step: int, **figures: Tensor) -> dict[str, float]:
    numbers = {label: figure.item() for label, figure in figures.items()}
    if not all(map(math.isfinite, numbers.values())):
        raise DivergedError(f"{name} diverged by step {step}: {numbers}. Nothing from it was kept.")
    return numbers
