"""The order of a training's batches, and resuming it from wherever it was killed, with the same result."""

import hashlib
import os
import time
import uuid
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from pathlib import Path

import torch
from safetensors import SafetensorError
from safetensors.torch import load, save
from torch import Tensor, nn

SECONDS_BETWEEN = 60

_folder: ContextVar[Path | None] = ContextVar("checkpoints", default=None)

Part = nn.Module | torch.optim.Optimizer | Tensor


@contextmanager
def kept_in(folder: Path) -> Iterator[None]:
    """Trainings within this keep checkpoints in `folder`, which must be for this very work alone.

    It may be a `UPath`, in a bucket.
    """
    token = _folder.set(folder)
    try:
        yield
    finally:
        _folder.reset(token)


def batches(
    name: str, parts: Iterable[Part], items: int, batch: int, steps: int, device: torch.device
) -> Iterator[tuple[int, Tensor]]:
    """Step numbers, each with a full batch of indices; every item comes once before any repeats.

    `parts` is all that the steps change. If a checkpoint exists they are restored, and the steps go on from it.
    """
    folder, parts = _folder.get(), list(parts)
    # Another kind of device may keep other parts, and then starts afresh.
    title = " ".join([name, *(type(part).__name__ for part in parts)])
    file = folder and folder / hashlib.sha256(title.encode()).hexdigest()[:16]
    done, waiting = 0, torch.empty(0, dtype=torch.long, device=device)
    if file:
        with suppress(FileNotFoundError, SafetensorError):
            done, waiting = _restore(load(file.read_bytes()), parts, device)
    saved_at = time.monotonic()
    for step in range(done + 1, steps + 1):
        while len(waiting) < batch:
            waiting = torch.cat([waiting, torch.randperm(items).to(device, non_blocking=True)])
        yield step, waiting[:batch]
        waiting = waiting[batch:]
        if file and (time.monotonic() - saved_at >= SECONDS_BETWEEN or (step == steps and file.exists())):
            _save(file, parts, step, waiting)
            saved_at = time.monotonic()


def _save(file: Path, parts: list[Part], step: int, waiting: Tensor) -> None:
    state = {"format": torch.tensor(1), "step": torch.tensor(step), "waiting": waiting, "cpu": torch.get_rng_state()}
    if waiting.is_cuda:
        state["cuda"] = torch.cuda.get_rng_state()
    for number, part in enumerate(parts):
        state |= {f"{number}/{key}": tensor for key, tensor in _tensors(part).items()}
    file.parent.mkdir(parents=True, exist_ok=True)
    draft = file.with_name(uuid.uuid4().hex)
    draft.write_bytes(save({key: tensor.cpu().contiguous().clone() for key, tensor in state.items()}))
    # A bucket has only `rename`, which on Windows refuses to overwrite.
    (draft.replace if isinstance(draft, os.PathLike) else draft.rename)(file)


def _tensors(part: Part) -> dict[str, Tensor]:
    if isinstance(part, torch.optim.Optimizer):
        moments = part.state_dict()["state"]
        return {f"{index}/{key}": tensor for index, held in moments.items() for key, tensor in held.items()}
    return part.state_dict() if isinstance(part, nn.Module) else {"": part}


def _restore(state: dict[str, Tensor], parts: list[Part], device: torch.device) -> tuple[int, Tensor]:
    for number, part in enumerate(parts):
        own = {key.partition("/")[2]: tensor for key, tensor in state.items() if key.startswith(f"{number}/")}
        if isinstance(part, torch.optim.Optimizer):
            _restore_moments(part, own)
        else:
            for key, tensor in _tensors(part).items():
                tensor.copy_(own[key])
    torch.set_rng_state(state["cpu"])
    if device.type == "cuda" and "cuda" in state:
        torch.cuda.set_rng_state(state["cuda"])
    return int(state["step"]), state["waiting"].to(device)


def _restore_moments(optimiser: torch.optim.Optimizer, saved: dict[str, Tensor]) -> None:
    weights = [each for group in optimiser.param_groups for each in group["params"]]
    for key, tensor in saved.items():
        index, _, name = key.partition("/")
        own = weights[int(index)]
        # The fused step walks a weight and its moments as flat memory, so they must be laid out alike.
        optimiser.state[own][name] = torch.empty_like(own).copy_(tensor) if tensor.ndim else tensor.to(own.device)
