"""How people and loggers write dates and times, in a table's cells and in file names."""

import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta, timezone
from functools import lru_cache

from dateutil.parser import parse

DAY, MINUTE, SECOND, EXACT = timedelta(days=1), timedelta(minutes=1), timedelta(seconds=1), timedelta(microseconds=1)

_YEAR = r"(?:19|20)\d\d"
_DATE = (
    rf"(?P<year>{_YEAR})(?:[-_./](?P<month>\d\d?)[-_./](?P<day>\d\d?)|(?P<month_day>\d{{4}}))"
    rf"|(?P<first>\d\d?)(?P<mark>[-_./])(?P<second>\d\d?)(?P=mark)(?P<last>{_YEAR}|\d\d(?=,? \d\d?:|$))"
)
_CLOCK = (
    r"[t ,_/-]{0,3}(?P<hour>\d\d|\d(?=[:.]))[-_.:h]?(?P<minute>\d\d)"
    r"(?:[-_.:m]?(?P<seconds>\d\d)s?(?:(?:[.,]|[_-]?(?=(?:\d{3}){1,3}(?!\d)))(?P<fraction>\d{1,9}))?)?"
    r"(?: ?(?P<half>[ap])\.?m\.?(?![a-z]))?(?: ?(?P<zone>(?:z|utc|gmt)(?![a-z+-])|[+-][01]\d[:_-]?[0134][05]))?"
)
_WRITTEN = re.compile(rf"(?<!\d)(?:(?:{_DATE})(?:{_CLOCK})?|(?P<unix>[12]\d{{9}})(?P<part>\.?\d{{3}}|\.\d+)?)(?!\d)")
_MONTH_NAME = re.compile(r"jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec")


@dataclass(frozen=True)
class Moment:
    """A time as it was written: it stands for the `span` that begins at `start`, such as a whole minute."""

    start: datetime
    span: timedelta


@dataclass(frozen=True)
class Written:
    """A date within a text. `readings` has it day first, then month first, each None where that is no date."""

    readings: tuple[Moment | None, Moment | None]
    before: str
    after: str


@lru_cache(maxsize=2**19)
def find_time(text: str) -> Written | None:
    """Return the first date in a lower-case text, with its time of day if one follows."""
    for found in _WRITTEN.finditer(text):
        # What follows a date may be a counter that is no time of day.
        for each in filter(None, (found, re.compile(rf"(?:{_DATE})(?!\d)").match(text, found.start()))):
            if any(readings := _readings(each.groupdict())):
                return Written(readings, text[: each.start()], text[each.end() :])
    return None


def time_in_cell(cell: str) -> Written | None:
    """Return the date that is the whole of a cell."""
    text = " ".join(cell.lower().split())
    if _MONTH_NAME.search(text):
        with suppress(ValueError, OverflowError):
            moment = parse(text, default=datetime(1, 1, 1), dayfirst=True)
            clock = {0: "", 1: " %H:%M%z"}.get(text.count(":"), " %H:%M:%S%z")
            text = moment.strftime(f"%Y-%m-%d{clock}")
    found = find_time(text)
    return found if found and not found.before and not found.after else None


def resolved(written: Sequence[Written | None]) -> list[Moment | None]:
    """Return each one's moment. `01/02/2027` is read as the others show, and is None where they show nothing."""
    shown = {each.readings.index(None) for each in written if each and None in each.readings}

    def moment(day_first: Moment | None, month_first: Moment | None) -> Moment | None:
        if day_first == month_first or not (day_first and month_first):
            return day_first or month_first
        return day_first if shown == {1} else month_first if shown == {0} else None

    return [moment(*each.readings) if each else None for each in written]


def _readings(parts: dict[str, str | None]) -> tuple[Moment | None, Moment | None]:
    if unix := parts.get("unix"):
        part = (parts["part"] or "").lstrip(".")
        moment = Moment(datetime.fromtimestamp(float(f"{unix}.{part}"), UTC), EXACT if part else SECOND)
        return moment, moment
    if packed := parts["month_day"]:
        parts |= {"month": packed[:2], "day": packed[2:]}
    if parts["year"]:
        return (_moment(parts["year"], parts["month"], parts["day"], parts),) * 2
    year = f"20{parts['last']}"[-4:]
    day_first = _moment(year, parts["second"], parts["first"], parts)
    return day_first, day_first if parts["mark"] == "." else _moment(year, parts["first"], parts["second"], parts)


def _moment(year: str, month: str | None, day: str | None, parts: dict[str, str | None]) -> Moment | None:
    hour, minute, seconds = (int(parts.get(name) or 0) for name in ("hour", "minute", "seconds"))
    if half := parts.get("half"):
        hour = hour % 12 + 12 * (half == "p")
    fraction = parts.get("fraction") or ""
    span = EXACT if fraction else SECOND if parts.get("seconds") else MINUTE if parts.get("hour") else DAY
    try:
        clock = (hour, minute, seconds, int(fraction.ljust(6, "0")[:6]))
        return Moment(datetime(int(year), int(month or 0), int(day or 0), *clock, _zone(parts.get("zone"))), span)
    except ValueError:
        return None


def _zone(text: str | None) -> timezone | None:
    if not text or text.isalpha():
        return UTC if text else None
    return timezone(int(f"{text[0]}1") * timedelta(hours=int(text[1:3]), minutes=int(text[-2:])))
