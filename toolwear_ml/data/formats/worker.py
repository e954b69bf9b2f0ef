"""The process that opens binary files. It answers each path with a line of JSON, then the arrays' bytes."""

import importlib
import json
import signal
import sys
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np

from toolwear_ml.data.formats.variable import Variable
from toolwear_ml.errors import InputError

_MEMORY_BYTES = 2 * 2**30


def main() -> None:
    # This fails on Windows, and where the cap is lower already.
    with suppress(ImportError, ValueError):
        import resource

        resource.setrlimit(resource.RLIMIT_DATA, (_MEMORY_BYTES, _MEMORY_BYTES))
    for request in sys.stdin:
        _answer(**json.loads(request))


def _answer(path: str, reader: str, cpu_seconds: float) -> None:
    read = importlib.import_module(f"toolwear_ml.data.formats.{reader}").read
    variables: list[Variable] = []
    _limit_cpu(cpu_seconds)
    try:
        variables = list(read(Path(path)))
        answer: dict[str, Any] = {"variables": list(map(_described, variables))}
    except InputError as error:
        answer = {"refusal": str(error)}
    except MemoryError:
        answer = {"damage": "it unpacks to more than the memory allowed"}
    except Exception as error:  # Damaged bytes make these libraries raise any kind of error.
        answer = {"damage": " ".join(str(error).split())[:160] or type(error).__name__}
    _limit_cpu(0)
    sys.stdout.buffer.write(json.dumps(answer).encode() + b"\n")
    for variable in variables:
        if isinstance(variable.values, np.ndarray):
            sys.stdout.buffer.write(variable.values.ravel().view(np.uint8).data)
    sys.stdout.buffer.flush()


def _limit_cpu(seconds: float) -> None:
    """Its signal ends the process even inside a library's C code. CPU time, so that a busy machine fails nothing."""
    if hasattr(signal, "setitimer"):
        signal.setitimer(signal.ITIMER_PROF, seconds)


def _described(variable: Variable) -> tuple[object, ...]:
    values = variable.values
    described = {"shape": values.shape, "dtype": values.dtype.str} if isinstance(values, np.ndarray) else values
    # h5py gives a name that is not UTF-8 as bytes.
    return list(map(str, variable.place)), described, variable.is_attribute


if __name__ == "__main__":
    main()
