"""Reads binary files in a process of their own: on damaged bytes their libraries can crash, spin or eat memory."""

import atexit
import json
import os
import signal
import stat
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path
from subprocess import DEVNULL, PIPE, Popen
from threading import Event, Lock, Timer
from typing import Any

import numpy as np

from toolwear_ml.data.formats.limits import require_within_limits
from toolwear_ml.data.formats.variable import Variable
from toolwear_ml.errors import InputError

WORKBOOK, LABVIEW = ".xlsx", ".lvm"
CUT_FORMATS = {
    ".parquet": ("parquet", "Parquet"),
    ".tdms": ("tdms", "TDMS"),
    ".mat": ("matlab", "MATLAB"),
    **dict.fromkeys((".h5", ".hdf5"), ("hdf5", "HDF5")),
    ".wav": ("wav", "WAV"),
    **dict.fromkeys((".npy", ".npz"), ("numpy_arrays", "NumPy")),
}
_FORMATS = CUT_FORMATS | {WORKBOOK: ("xlsx", "Excel"), LABVIEW: ("labview", "LabVIEW measurements")}
_CPU_SECONDS, _CPU_SECONDS_A_BYTE = 20.0, 5e-7
_CLOCK_SECONDS_A_CPU_SECOND = 5
_CRASH, _ENDLESS = "it crashes the reader", "reading it never ends"
_DAMAGE_BY_SIGNAL = dict.fromkeys(("SIGSEGV", "SIGBUS", "SIGABRT", "SIGFPE", "SIGILL"), _CRASH) | {"SIGPROF": _ENDLESS}
_DAMAGE_BY_EXIT = {
    -getattr(signal, name): damage for name, damage in _DAMAGE_BY_SIGNAL.items() if hasattr(signal, name)
}
# On Windows a crash is an exit status: access violation, illegal instruction, division by zero, stack, heap, abort.
_DAMAGE_BY_EXIT |= dict.fromkeys((0xC0000005, 0xC000001D, 0xC0000094, 0xC00000FD, 0xC0000374, 0xC0000409), _CRASH)
_ENVIRONMENT = {
    # No filter plugin is loaded, whichever a file names.
    "HDF5_PLUGIN_PRELOAD": "::",
    # Thread stacks and Arrow's own pool would reserve much of the memory cap.
    "ARROW_DEFAULT_MEMORY_POOL": "system",
    "OPENBLAS_NUM_THREADS": "1",
}
_turn = Lock()


def read_variables(path: Path, suffix: str | None = None) -> list[Variable]:
    """Return what the file holds, read in the format of its own suffix or of the one given."""
    reader, kind = _FORMATS[suffix or path.suffix.lower()]
    size = file_version(path)[0]
    require_within_limits(path, size=size)
    seconds = _CPU_SECONDS + size * _CPU_SECONDS_A_BYTE
    with _turn:
        answer = _ask({"path": str(path.absolute()), "reader": reader, "cpu_seconds": seconds})
    if "variables" in answer:
        return answer["variables"]
    raise InputError(
        answer.get("refusal") or f"{path} cannot be read as {kind}: {answer['damage']}. Copy or export it again."
    )


def file_version(path: Path) -> tuple[int, ...]:
    """Its size, then whatever else changes when it is written."""
    try:
        status = path.stat()
    except OSError as error:
        raise InputError(f"{path} cannot be read: {error.strerror}. Check the path, or copy the file again.") from error
    if not stat.S_ISREG(status.st_mode) or not status.st_size:
        raise InputError(f"{path} is empty. Export it again, or remove it.")
    return status.st_size, status.st_mtime_ns, status.st_ctime_ns, status.st_ino


def _ask(request: dict[str, Any]) -> dict[str, Any]:
    if _worker(os.getpid()).poll() is not None:
        _worker.cache_clear()
    worker = _worker(os.getpid())
    assert worker.stdin and worker.stdout
    try:
        worker.stdin.write(json.dumps(request).encode() + b"\n")
        worker.stdin.flush()
        with _watched(worker, request["cpu_seconds"]) as overdue:
            line = worker.stdout.readline()
        if overdue.is_set():
            _stop(worker)
            return {"damage": _ENDLESS}
        if line:
            answer = json.loads(line)
            if "variables" in answer:
                answer["variables"] = [_received(worker.stdout, *described) for described in answer["variables"]]
            return answer
        if damage := _DAMAGE_BY_EXIT.get(worker.wait()):
            return {"damage": damage}
        # Not the file's fault, so it must not be set aside for good.
        raise ChildProcessError(f"The reader of {request['path']} ended with status {worker.returncode}.")
    except BaseException:
        _stop(worker)
        raise


@contextmanager
def _watched(worker: Popen[bytes], cpu_seconds: float) -> Iterator[Event]:
    """Where the worker cannot limit its own CPU time, as on Windows, end it by the clock and set the event."""
    overdue = Event()

    def end() -> None:
        overdue.set()
        worker.kill()

    timer = Timer(cpu_seconds * _CLOCK_SECONDS_A_CPU_SECOND, end)
    if not hasattr(signal, "setitimer"):
        timer.start()
    try:
        yield overdue
    finally:
        timer.cancel()


def _received(stream: Any, place: list[str], values: Any, is_attribute: bool) -> Variable:
    if isinstance(values, dict):
        values = np.empty(**values)
        if stream.readinto(values.reshape(-1).view(np.uint8)) < values.nbytes:
            raise ChildProcessError("The reader of binary files was stopped.")
    return Variable(tuple(place), values, is_attribute)


@cache
def _worker(owner: int) -> Popen[bytes]:
    """One for each process. It ends by itself when its owner does, since its input closes."""
    command = [sys.executable, "-P", "-m", "toolwear_ml.data.formats.worker"]
    worker = Popen(command, stdin=PIPE, stdout=PIPE, stderr=DEVNULL, env=os.environ | _ENVIRONMENT)
    atexit.register(lambda: _stop(worker) if owner == os.getpid() else None)
    return worker


def _stop(worker: Popen[bytes]) -> None:
    with suppress(OSError), worker:
        worker.kill()
