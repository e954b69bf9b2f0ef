"""What every source of a machine's signals delivers. Times are seconds since 1970, by the machine's clock."""

import difflib
import json
import math
from collections.abc import Collection, Generator, Iterable
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from typing import Protocol

from toolwear_ml.errors import InputError

Position = tuple[str, int]
TIMEOUT_S = 5


class Unreachable(InputError):
    """The source does not answer, or not as it should. It may yet do so."""


@dataclass(frozen=True, slots=True)
class Observation:
    """An item has this value from `time` on, or is unavailable if it is None.

    With `rate_hz` the value is a time series: numbers between spaces, of which the first is at `time`.
    """

    time: float
    item: str
    value: str | None
    rate_hz: float | None = None


@dataclass(frozen=True)
class Lost:
    """Observations are missing here, and no earlier value can be relied on.

    With `ran_on` the source was up meanwhile, so the machine was not merely switched off.
    """

    cause: str
    ran_on: bool = False


@dataclass(frozen=True)
class Batch:
    """Events in their order, and where to go on after them. With `caught_up`, the source has no more for now."""

    events: list[Observation | Lost]
    position: Position | None = None
    caught_up: bool = False


@dataclass(frozen=True)
class Item:
    """What a source offers. `name` goes in the settings, and `kind` is its MTConnect type or a label."""

    name: str
    kind: str = ""
    example: str | None = None
    device: str = ""
    times: list[float] = field(default_factory=list)


class Feed(Protocol):
    def offered(self) -> list[Item]:
        """Return the items that the source has."""

    def batches(self, items: Collection[str], position: Position | None) -> Generator[Batch, None, None]:
        """Yield what follows `position`. Observations of other items show that the machine is still heard."""


def observed(time: float, item: str, text: str) -> Observation:
    text = text.strip()
    return Observation(time, item, None if text.upper() == "UNAVAILABLE" else text)


def time_series(time: float, item: str, text: str, rate_hz: float | None) -> Observation:
    """Return an MTConnect time series, whose timestamp is that of its last sample."""
    plain, samples = observed(time, item, text), text.split()
    if plain.value is None or not samples:
        return replace(plain, value=None)
    if not rate_hz or rate_hz < 0:
        return replace(plain, value=samples[-1])
    return replace(plain, time=time - (len(samples) - 1) / rate_hz, rate_hz=rate_hz)


def as_of_newest(snapshot: list[Observation]) -> list[Observation]:
    """Return the values in force at one moment, each of which bears the time of its own last change."""
    newest = max([each.time for each in snapshot if each.value is not None] or [each.time for each in snapshot] or [0])
    return [replace(each, time=newest) for each in snapshot]


def require_items(wanted: Iterable[str], offered: Collection[str], source: str) -> None:
    """Refuse a name that the source does not have, and say which it has."""
    for name in wanted:
        if name not in offered:
            close = difflib.get_close_matches(name, offered, n=1)
            guess = f" Did you mean {json.dumps(close[0])}?" if close else ""
            raise InputError(
                f"{source} has no item {json.dumps(name)}.{guess} Name one of these in the settings: "
                f"{json.dumps(sorted(offered)[:300])[1:-1] or 'it has none'}."
            )


def number(text: str | None) -> float | None:
    """Return the finite number in a value, without any reset trigger, as in `0:DAY`."""
    try:
        value = float((text or "").partition(":")[0])
    except ValueError:
        return None
    return value if math.isfinite(value) else None


def parse_time(text: str) -> float | None:
    """Return an ISO 8601 time, which is UTC unless it says otherwise."""
    try:
        moment = datetime.fromisoformat(text.strip())
    except ValueError:
        return None
    is_plausible = ":" in text and 1970 <= moment.year < 9000
    return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp() if is_plausible else None


def iso_time(time: float) -> str:
    return datetime.fromtimestamp(time, UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z")
