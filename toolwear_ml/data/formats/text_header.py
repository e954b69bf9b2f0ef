"""Finds, above a table's numbers, where the title block ends and which of its rows name the columns."""

import re
from collections import Counter
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

from toolwear_ml.data.spelling import are_plain_numbers, is_key, is_missing, is_number, is_time_name, is_unit
from toolwear_ml.errors import InputError

Row = tuple[int, list[str]]

SAMPLED_ROWS = 12
_TIMESTAMP = re.compile(r"\d[\d\-/.:,TZ+ ]*([AP]M)?")
_DATE_OR_TIME = re.compile(r"\d+([-/.:])\d\d?\1\d+$")
_NAME_KEYS = frozenset({"name", "tracename", "channelname", "signalname"})


@dataclass(frozen=True)
class Header:
    """The rows above a table's values. Those that hold neither names nor units are its title."""

    start: int
    width: int
    names_at: int | None = None
    units_at: int | None = None
    names: list[str] | None = None


def header_above_numbers(path: Path, rows: list[Row], of_samples: bool) -> Header:
    """Return the header of rows that are mostly numbers. A row `of_samples` never starts with a label."""
    width = _usual_width(rows)
    first = _first_numbers(path, rows, width)
    start = _past_settings(rows, first, width) if of_samples else first
    above, first_row = rows[:start], rows[start][1]
    if of_samples:
        _refuse_settings_beside_samples(path, above, first_row)
        if header := _paired_header(above, width) or _block_header(above, width, first_row):
            return header
    names_end = first if start > first and is_numbers(above[-1][1]) else start
    names_at = _names_above(path, rows[:names_end], width, first_row)
    if names_at is not None:
        return Header(start, width, names_at, names_at + 1 if names_at + 1 < names_end else None)
    if of_samples:
        _refuse_second_table(path, above, width)
    return Header(start + _is_column_numbers(rows[start:]), width)


def is_numbers(cells: list[str]) -> bool:
    """Return whether at least half of the row's cells are numbers, not counting blanks and timestamps."""
    if are_plain_numbers(cells):
        return True
    numbers = sum(is_number(cell) or (is_missing(cell) and len(cell) > 1) for cell in cells)
    return numbers > 0 and numbers >= sum(map(_is_word, cells)) and not cells[0].endswith((":", "="))


def trimmed(cells: list[str]) -> list[str]:
    """Return the cells up to the last one that is filled."""
    return cells[: next((at for at in range(len(cells), 0, -1) if cells[at - 1]), 0)]


def _is_word(cell: str) -> bool:
    return not (is_number(cell) or is_missing(cell) or _TIMESTAMP.fullmatch(cell))


def _is_label(cell: str) -> bool:
    """Tell `Gain` or `X0` from a value that is badly written."""
    return _is_word(cell) and not re.search(r"\d\W\d", cell)


def _usual_width(rows: list[Row]) -> int:
    tail = [cells for _, cells in rows if not cells[0].startswith("#")][-SAMPLED_ROWS:]
    widths = Counter(len(cells) for cells in tail if is_numbers(cells))
    return widths.most_common(1)[0][0] if widths else 0


def _is_full(cells: list[str], width: int) -> bool:
    return len(trimmed(cells)) <= width <= len(cells) + (len(cells) > 1) and is_numbers(cells)


def _first_numbers(path: Path, rows: list[Row], width: int) -> int:
    start = next((at for at, (_, cells) in enumerate(rows) if _is_full(cells, width)), None)
    if start is None:
        raise InputError(
            f"{path} has no rows of numbers: line {rows[0][0]} begins {' '.join(rows[0][1])[:40]!r}. "
            "Export it again as CSV, or remove it."
        )
    # Settings such as `Gain,5` in a title block pass for samples, but start with a word where samples do not.
    if is_number(rows[-2:][0][1][0]):
        for at in range(start, len(rows)):
            first = rows[at][1][0]
            if _is_full(rows[at][1], width) and (is_number(first) or is_missing(first)):
                return at if any(not is_numbers(cells) for _, cells in rows[start:at]) else start
    return start


def _past_settings(rows: list[Row], first: int, width: int) -> int:
    """Return the first row of samples. Rows of numbers that a label starts, or that names follow, are settings."""
    last_rows = list(islice((cells for _, cells in reversed(rows) if _is_full(cells, width)), SAMPLED_ROWS))
    has_labels = _is_label(last_rows[0][0]) and 2 * sum(_is_label(cells[0]) for cells in last_rows) > len(last_rows)
    start, samples, after_label = first, 0, False
    for at, (_, cells) in enumerate(rows[first:], first):
        if _is_full(cells, width) and (has_labels or not _is_label(cells[0])):
            start = at if after_label else start
            samples, after_label = 1 if after_label else samples + 1, False
            if samples == SAMPLED_ROWS:
                break
        elif not cells[0].startswith("#"):
            after_label |= not samples or _starts_anew(cells, rows[:first], width)
    return start


def _starts_anew(cells: list[str], above: list[Row], width: int) -> bool:
    """Return whether a row after a few rows of numbers names the real table, and is not just a broken sample."""
    if not _is_names(cells, width, cells) or any(cells == other for _, other in above):
        return False
    return any(map(is_time_name, cells)) or not any(_is_names(other, width, cells) for _, other in above[-2:])


def _paired_header(above: list[Row], width: int) -> Header | None:
    """Return TwinCAT Scope's header, whose rows repeat their label over each channel's own column of milliseconds."""
    is_scope = any(cells[0] == "SampleTime[ms]" for _, cells in above)
    for at in reversed(range(len(above))):
        cells = trimmed(above[at][1])
        if (
            {cell.lower() for cell in cells[::2]} == {"name"}
            and len(cells) == width - width % 2
            and (is_scope or width >= 4)
        ):
            return Header(len(above), width, at, names=[part for name in cells[1::2] for part in ("time [ms]", name)])
    return None


def _block_header(above: list[Row], width: int, first_row: list[str]) -> Header | None:
    """Return the names and units of a header that goes on to say more of each column, as catman's does."""
    if not above:
        return None
    named = [at for at, (_, cells) in enumerate(above) if _is_names(cells, width, first_row)]
    ends_in_names = len(above) - 1 in named
    if (ends_in_names and any(map(is_time_name, above[-1][1]))) or _ends_in_units(above, width, first_row):
        return None
    for at in reversed(named):
        if at + 1 < len(above) and _fits(units := above[at + 1][1], width, first_row) and _is_units(units, every=True):
            return Header(len(above), width, at, at + 1)
    labelled = [at for at in named if is_key(above[at][1][0], _NAME_KEYS)]
    if labelled and width > 1 and not first_row[0] and not ends_in_names:
        return Header(len(above), width, labelled[-1], names=["", *above[labelled[-1]][1][1:]])
    return None


def _names_above(path: Path, above: list[Row], width: int, first_row: list[str]) -> int | None:
    if not above:
        return None
    line, last = above[-1]
    words = [cell for cell in last if cell]
    if _ends_in_units(above, width, first_row) or (_repeats(last) and _ends_in_two(above, width, first_row)):
        return len(above) - 2
    if _is_setting(last) or all(map(is_number, words)):
        return None
    if _fits(last, width, first_row):
        return None if _repeats(last) and _is_units(last) else len(above) - 1
    if len(words) > 1 and not any(map(is_number, words)):
        raise InputError(
            f"{path}, line {line} names {len(words)} columns, but the rows below it have {len(trimmed(first_row))}. "
            "Give every column one name, and with decimal commas separate columns by semicolons."
        )
    return None


def _ends_in_two(above: list[Row], width: int, first_row: list[str]) -> bool:
    """Return whether the row before the last could name the columns."""
    return len(above) > 1 and _fits(above[-2][1], width, first_row) and not _is_setting(above[-2][1])


def _ends_in_units(above: list[Row], width: int, first_row: list[str]) -> bool:
    return _is_units(above[-1][1]) and _ends_in_two(above, width, first_row)


def _is_setting(cells: list[str]) -> bool:
    """Return whether the row is like `Gain:,5` or `Date,2024-03-01`."""
    words = [cell for cell in cells if cell]
    return words[0].endswith((":", "=")) or any(_DATE_OR_TIME.match(word) for word in words)


def _fits(cells: list[str], width: int, first_row: list[str]) -> bool:
    used, named = len(trimmed(first_row)), len(trimmed(cells))
    # Rows without a comment may lack its cell too.
    named -= named == width + 1 and is_key(cells[width], ("comment", "comments"))
    return used <= named <= width and sum(map(bool, cells)) >= max(named - 1, min(used, 2))


def _is_names(cells: list[str], width: int, first_row: list[str]) -> bool:
    words = [cell for cell in cells if cell]
    is_plain = all(map(_is_word, words)) and not _is_setting(cells) and not _is_units(cells, every=True)
    return is_plain and _fits(cells, width, first_row) and len(trimmed(cells)) >= width - 1 and not _repeats(cells)


def _repeats(cells: list[str]) -> bool:
    """Return whether a word stands twice. Time may, where each channel has its own."""
    words = [cell for cell in cells if cell and not is_time_name(cell)]
    return len(set(words)) < len(words)


def _is_units(cells: list[str], every: bool = False) -> bool:
    units, filled = sum(map(is_unit, cells)), sum(map(bool, cells))
    return units * (1 if every else 2) >= filled and not any(map(is_number, cells))


def _is_column_numbers(rows: list[Row]) -> bool:
    """The `0,1,2` that pandas writes above unnamed columns, told from a sample by the decimals below it."""
    cells = [cell for cell in rows[0][1] if cell]
    counts_up = len(cells) > 1 and cells == [str(number) for number in range(len(cells))]
    return counts_up and len(rows) > 1 and all("." in cell for cell in rows[1][1][-len(cells) :])


def _refuse_settings_beside_samples(path: Path, above: list[Row], first_row: list[str]) -> None:
    """Refuse an oscilloscope's export that keeps its settings in the first columns of the first samples."""
    indent = next(at for at, cell in enumerate(first_row) if cell)
    for line, cells in above if indent > 1 else ():
        if _is_word(cells[0]) and len(cells) >= indent + 2 and all(map(is_number, cells[indent : indent + 2])):
            raise InputError(
                f"{path}, line {line} has the setting {cells[0][:40]!r} beside its samples. "
                f"Remove the first {indent} columns, or export the samples alone."
            )


def _refuse_second_table(path: Path, above: list[Row], width: int) -> None:
    lines = [line for line, cells in above if len(trimmed(cells)) > 1 and all(map(is_number, trimmed(cells)))]
    if len(lines) >= 3:
        raise InputError(
            f"{path}, line {lines[0]} starts rows of numbers that are not understood, above {width} unnamed columns. "
            "Export it again as one table, with a name above each column."
        )
