"""`toolwear collect`."""

import logging
import signal
from pathlib import Path
from threading import Event

from toolwear_ml.collect.collector import collect
from toolwear_ml.collect.sources import is_live
from toolwear_ml.collect.starter import starter
from toolwear_ml.errors import InputError


def run(given: str, out: Path | None, once: bool) -> None:
    """Follow the settings file that is `given`, or print a starter for the source that is."""
    if is_live(given) or Path(given).suffix.lower() != ".toml":
        if out is not None:
            raise InputError(
                "`collect` needs a settings file that names the signals. Save this as collect.toml, "
                f"and run `toolwear collect collect.toml {out}`:\n\n{starter(given)}"
            )
        print(starter(given))
        return
    if out is None:
        raise InputError(f"Give the data folder to write to, as in `toolwear collect {given} shop`.")
    log, stop = logging.getLogger("toolwear_ml.collect"), Event()
    log.addHandler(console := logging.StreamHandler())
    log.setLevel(logging.INFO)
    handlers = {number: signal.signal(number, lambda *_: stop.set()) for number in (signal.SIGINT, signal.SIGTERM)}
    try:
        written = collect(Path(given), out, stop, once)
    finally:
        log.removeHandler(console)
        for number, handler in handlers.items():
            signal.signal(number, handler)
    for name, count in written.items():
        print(f"{name}: {count} new cut{'s' * (count != 1)} in {out / name}")
