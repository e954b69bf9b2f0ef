"""Which cut a table's row is about, be it given by number, by time or by its file's name."""

import re
from bisect import bisect_left
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from functools import cached_property
from itertools import accumulate
from pathlib import Path
from zoneinfo import ZoneInfo

from toolwear_ml.data.file_names import split_name
from toolwear_ml.data.formats.delimited import Table, read_table
from toolwear_ml.data.listing import Cutter
from toolwear_ml.data.spelling import CUT_KEYS
from toolwear_ml.data.tables.keys import CUTTER_KEYS, cutters_of_rows, readable_cut_numbers
from toolwear_ml.data.times import DAY, Moment, Written, resolved, time_in_cell
from toolwear_ml.errors import InputError

TIME_KEYS = ("time", "timestamp", "datetime", "date")
ROW_KEYS = CUT_KEYS | {*TIME_KEYS}
_LEAST_UNIX_TIME = 10**9
_SERIAL_DATE, _SERIAL_ZERO = re.compile(r"[4-6]\d{4}([.,]\d+)?"), datetime(1899, 12, 30)


class UnplacedError(Exception):
    """A row belongs to no cut. The text goes on from the place of the row."""


@dataclass(frozen=True)
class Timeline:
    """When one cutter's cuts began. `zone` is that of the times that state none."""

    name: str
    times: Mapping[int, datetime]
    zone: ZoneInfo | None

    def last_cut_by(self, moment: Moment) -> int | None:
        """Return the last cut that had begun by then, or None before the first."""
        start = self._comparable(moment.start)
        first, made = bisect_left(self._starts, start), bisect_left(self._starts, start + moment.span)
        if moment.span == DAY and first < made:
            raise UnplacedError(f"{start:%Y-%m-%d} has no time of day, and {self.name} cut that day. Add the time.")
        if start > max(self._starts[-1], datetime.now(start.tzinfo)) + DAY:
            raise UnplacedError(f"{start:%Y-%m-%d %H:%M} is in the future. Correct it.")
        return self._cuts[made - 1] if made else None

    def first_cut_from(self, moment: Moment) -> int | None:
        """Return the first cut that began then or later, if there is one yet."""
        start = self._comparable(moment.start)
        return self._cuts[at] if (at := bisect_left(self._starts, start)) < len(self._cuts) else None

    def _comparable(self, time: datetime) -> datetime:
        if not self.times:
            raise UnplacedError(
                f"the cuts of {self.name} have no times. Give the cut's number, name the files by time, "
                "or give each cut a `time` in summary.csv or conditions.csv."
            )
        if ((time := self._zoned(time)).tzinfo is None) != (self._starts[0].tzinfo is None):
            raise UnplacedError(
                f"either this time or those of the cuts of {self.name} state no time zone. "
                'Give the shop\'s in toolwear.toml, such as time_zone = "Europe/Berlin".'
            )
        return time

    def _zoned(self, time: datetime) -> datetime:
        return time if time.tzinfo else time.replace(tzinfo=self.zone)

    @cached_property
    def _cuts(self) -> list[int]:
        return list(self.times)

    @cached_property
    def _starts(self) -> list[datetime]:
        starts = list(map(self._zoned, self.times.values()))
        if len({each.tzinfo is None for each in starts}) > 1:
            raise UnplacedError(f"only some cuts of {self.name} state a time zone. Give time_zone in toolwear.toml.")
        # A clock that was put back does not reorder numbered cuts.
        return list(accumulate(starts, max))


@dataclass(frozen=True)
class Timelines:
    """The cutters of a data folder, whose times are looked up only once a row needs them.

    `others` names the folder's further cutters, where only some were opened.
    """

    cutters: Mapping[str, Cutter] = field(default_factory=dict)
    others: frozenset[str] = frozenset()
    conditions_file: Path | None = None
    zone: ZoneInfo | None = None
    _known: dict[str, Timeline] = field(default_factory=dict, compare=False)
    _files: dict[str, dict[str, int]] = field(default_factory=dict, compare=False)

    @property
    def names(self) -> list[str]:
        return [*self.cutters, *self.others]

    def of(self, name: str) -> Timeline:
        if name not in self._known:
            cutter = self.cutters.get(name) or Cutter(name, {})
            times = cutter.times or _times_in(cutter.summary_file, []).get("") or self._in_conditions.get(name, {})
            self._known[name] = Timeline(name, times, self.zone)
        return self._known[name]

    def cuts_of_rows(
        self, table: Table, names: Sequence[str], by_time: bool = True, before_first: bool = False
    ) -> tuple[list[int | None], dict[int, str]]:
        """Return each row's cut or None, and what is wrong in each row that names one that cannot be found.

        A time means the last cut that had begun by then. With `before_first`, it may precede them all.
        Without `by_time`, the table's time columns are left to the caller.
        """
        cuts, wrong, cells = list[int | None]([None] * len(names)), dict[int, str](), [""] * len(names)
        if (column := table.column_named(CUT_KEYS)) is not None:
            (cuts, wrong), cells = readable_cut_numbers(table, column), table.texts(column)
        times = time_cells(table) if by_time else [""] * len(names)
        for row, (name, cell) in enumerate(zip(names, cells, strict=True)):
            cutter, cut = self.cutters.get(name) or Cutter(name, {}), cuts[row]
            if cell and cut not in cutter.cuts and (named := self._cut_of_file(cutter, cell)):
                cuts[row], times[row] = named, ""
                wrong.pop(row, None)
            elif by_time and cut and cutter.came_late(cut):
                late = f"cut {cut} of {name} is a file that came late, so the row may mean a later cut."
                cuts[row], wrong[row] = None, f"{table.at(row)}: {late} Give the time, or the file's name."
            elif cut is not None and not (cutter.counted and cut >= _LEAST_UNIX_TIME):
                times[row] = ""
            elif time_in_cell(cell):
                times[row] = cell
        written = list(map(time_in_cell, times))
        for row, moment in enumerate(resolved(written)):
            if not times[row] or (row in wrong and not written[row]):
                continue
            try:
                cuts[row] = self._cut_at(names[row], moment_of(times[row], written[row], moment), before_first)
                wrong.pop(row, None)
            except UnplacedError as error:
                cuts[row], wrong[row] = None, f"{table.at(row)}: {error}"
        return cuts, wrong

    def _cut_at(self, name: str, moment: Moment, before_first: bool) -> int:
        timeline = self.of(name)
        if (cut := timeline.last_cut_by(moment)) is not None:
            return cut
        first = next(iter(timeline.times))
        if not before_first:
            raise UnplacedError(f"its time is before the first cut of {name}, {timeline.times[first]}. Correct it.")
        order = self.cutters[name].sequence
        return (order[order.index(first) - 1] if order.index(first) else 0) if order else max(first - 1, 0)

    def _cut_of_file(self, cutter: Cutter, cell: str) -> int | None:
        if cutter.name not in self._files:
            named = ((path.name.lower(), cut) for cut, path in cutter.cuts.items() if not path.name.isdecimal())
            self._files[cutter.name] = {key: cut for name, cut in named for key in (name, split_name(name)[0])}
        return self._files[cutter.name].get(cell.lower())

    @cached_property
    def _in_conditions(self) -> dict[str, dict[int, datetime]]:
        return _times_in(self.conditions_file, self.names)


def has_row_key(table: Table) -> bool:
    """Return whether the table has a column for the cut or the time."""
    return table.column_named(CUT_KEYS) is not None or any(table.column_named({key}) is not None for key in TIME_KEYS)


def time_columns(table: Table) -> list[int]:
    """Return the columns that hold dates and times. A `time` of numbers, such as minutes, is none of them."""
    columns = [at for key in TIME_KEYS if (at := table.column_named({key})) is not None]
    return columns if any(map(time_in_cell, time_cells(table))) else []


def time_cells(table: Table) -> list[str]:
    """Return each row's time as written. A `date` and a `time` beside it are one."""
    columns = (table.column_named({key}) for key in TIME_KEYS)
    time, stamp, both, date = (table.texts(at) if at is not None else [""] * len(table.lines) for at in columns)
    clocks = [next(filter(None, row), "") for row in zip(stamp, both, time, strict=True)]
    if table.column_named(CUT_KEYS) is None:
        clocks, date = ([_from_serial(cell) for cell in cells] for cells in (clocks, date))
    # A workbook gives a bare date the time of midnight.
    days = [day.removesuffix(" 00:00:00") for day in date]
    return [
        f"{day} {clock}".strip() if not time_in_cell(clock) else clock for day, clock in zip(days, clocks, strict=True)
    ]


def _from_serial(cell: str) -> str:
    """A spreadsheet's date that has lost its format is a number of days."""
    if not _SERIAL_DATE.fullmatch(cell):
        return cell
    moment = _SERIAL_ZERO + timedelta(seconds=round(float(cell.replace(",", ".")) * DAY.total_seconds()))
    return str(moment.date() if cell.isdecimal() else moment)


def moment_of(cell: str, written: Written | None, moment: Moment | None) -> Moment:
    """Return the moment that a cell was read as, or say why it has none."""
    if not moment:
        cause = "could have the day or the month first" if written else "is not a date and time"
        raise UnplacedError(f"{cell[:40]!r} {cause}. Write it like 2026-12-30 22:17.")
    return moment


def _times_in(path: Path | None, cutters: list[str]) -> dict[str, dict[int, datetime]]:
    """Return the times that a table gives to cuts, by cutter. A cutter's own table has them under no name."""
    if not path:
        return {}
    try:
        table = read_table(path, CUTTER_KEYS if cutters else CUT_KEYS)
        column, cells = table.column_named(CUT_KEYS), time_cells(table)
        names = (cutters and cutters_of_rows(table, cutters)) or [""] * len(cells)
    except InputError:  # Whoever reads the table for its own sake says why.
        return {}
    cuts = [None] * len(cells) if column is None else readable_cut_numbers(table, column)[0]
    times: dict[str, dict[int, datetime]] = {}
    for name, cut, moment in zip(names, cuts, resolved(list(map(time_in_cell, cells))), strict=True):
        if cut is not None and moment and moment.span < DAY:
            times.setdefault(name, {})[cut] = moment.start
    return {name: dict(sorted(own.items())) for name, own in times.items()}
