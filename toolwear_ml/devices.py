"""Whether the installed torch can train on this machine's GPU."""

import shutil
import warnings
from functools import cache

import torch

_REMEDY = "Update the NVIDIA driver, or install a build of torch for this driver and card."


@cache
def gpu_fault() -> str | None:
    """Return why no GPU can be used, with the remedy, or None if one can.

    A kernel is run to find out, since torch calls a card available even if it has no code for it.
    """
    # torch says the same in a warning, to nobody in particular.
    with warnings.catch_warnings(action="ignore"):
        try:
            _run_a_kernel()
        except (RuntimeError, AssertionError, torch.cuda.DeferredCudaCallError) as error:
            build = f"for CUDA {torch.version.cuda}" if torch.version.cuda else "without CUDA"
            cause = str(error).strip().partition("\n")[0].rstrip(".")
            return f"torch {torch.__version__}, built {build}, cannot use a GPU here ({cause}). {_REMEDY}"
    return None


def has_idle_gpu() -> bool:
    """Return whether the machine has an NVIDIA card or driver that training cannot use."""
    return bool(gpu_fault() and (shutil.which("nvidia-smi") or torch.cuda.device_count()))


def device_name() -> str:
    """Return the name of the device that trains."""
    return "CPU" if gpu_fault() else torch.cuda.get_device_name()


def _run_a_kernel() -> None:
    torch.ones(1, device="cuda").add(1).item()
