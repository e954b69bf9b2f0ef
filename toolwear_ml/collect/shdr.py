"""Reads recorded SHDR, the lines that an adapter sends to an MTConnect agent."""

import glob
import gzip
import re
import zlib
from collections.abc import Collection, Generator, Iterator
from itertools import islice
from pathlib import Path

from toolwear_ml.collect.feed import (
    Batch,
    Item,
    Observation,
    Position,
    number,
    observed,
    parse_time,
    require_items,
    time_series,
)
from toolwear_ml.errors import InputError

_MULTILINE = "--multiline--"
_BAR = re.compile(r"(?<!\\)\|")
_LONGEST_LINE = 2**22
_BATCH = 5000
_MOST_ITEMS = 5000


class Log:
    """The files that match `pattern`, read as one log in the order of their names."""

    def __init__(self, pattern: Path, device: str | None = None) -> None:
        matches = [pattern] if pattern.exists() else map(Path, sorted(glob.glob(str(pattern))))  # noqa: PTH207
        self._name, self._prefix = str(pattern), f"{device}:" if device else ""
        self._files = [path for path in matches if path.is_file()]
        if not self._files:
            raise InputError(f"{pattern} is no file. A source is an SHDR log, or starts with http:// or opc.tcp://.")

    def offered(self) -> list[Item]:
        items: dict[str, Item] = {}
        for each in self.observations():
            if len(items) < _MOST_ITEMS and (each.item not in items or items[each.item].example is None):
                items[each.item] = Item(each.item, example=each.value)
            if each.item in items and len(items[each.item].times) < 500:
                items[each.item].times.append(each.time)
        return list(items.values())

    def batches(self, items: Collection[str], position: Position | None) -> Generator[Batch, None, None]:
        missing = set(items)
        for each in self.observations():
            missing.discard(each.item)
            if not missing:
                break
        else:
            require_items(items, [item.name for item in self.offered()], self._name)
        observations = self.observations()
        while some := list(islice(observations, _BATCH)):
            yield Batch([*some])

    def observations(self) -> Iterator[Observation]:
        time = None
        for line in (line for path in self._files for line in _data_lines(path)):
            fields = [field.strip().strip('"') for field in _BAR.split(line)]
            stamp = parse_time(fields[0].partition("@")[0])
            # An agent gives a line without a time the moment of its arrival, which is about that of the line before.
            if stamp or not fields[0] or len(fields) % 2:
                del fields[0]
            # An asset bears the time of its own last change.
            if len(fields) > 1 and not fields[0].startswith("@") and (time := stamp or time):
                yield from self._in_line(time, fields)
        if not time:
            raise InputError(
                f"{self._name} has no SHDR line with a date and time, like 2026-12-30T22:17:37.123Z|Sload|42. "
                "Record the adapter's output with absolute timestamps, as ASCII or UTF-8."
            )

    def _in_line(self, time: float, fields: list[str]) -> Iterator[Observation]:
        first = fields[0].removeprefix(self._prefix)
        if len(fields) == 4 and _is_series(*fields[1:]):
            yield time_series(time, first, fields[3], number(fields[2]))
        elif len(fields) == 3:  # A message, after its native code.
            yield observed(time, first, fields[2])
        elif fields[1].upper() in ("WARNING", "FAULT"):  # A condition, whose other fields are free text.
            yield observed(time, first, fields[1])
        else:
            pairs = zip(fields[::2], fields[1::2], strict=False)
            yield from (observed(time, key.removeprefix(self._prefix), value) for key, value in pairs if key)


def _is_series(count: str, rate: str, samples: str) -> bool:
    has_count = count.isdecimal() or samples.upper() == "UNAVAILABLE"
    return has_count and (not rate or number(rate) is not None)


def _data_lines(path: Path) -> Iterator[str]:
    """Yield the lines that are neither commands nor part of a multi-line document."""
    terminator = None
    opener = gzip.open if path.suffix.lower() == ".gz" else open
    try:
        with opener(path, "rt", encoding="utf-8-sig", errors="replace") as file:
            for raw in iter(lambda: file.readline(_LONGEST_LINE), ""):
                line = raw.strip()
                # A line with a time ends a document too, since a dropped connection leaves one without its end.
                if terminator and not ("|" in line and parse_time(line.partition("|")[0])):
                    terminator = None if line == terminator else terminator
                    continue
                terminator = line[line.index(_MULTILINE) :] if _MULTILINE in line else None
                if line and not terminator and not line.startswith("*"):
                    yield line
    except (OSError, EOFError, zlib.error) as error:
        raise InputError(f"{path} cannot be read: {error}. Copy the log again.") from error
