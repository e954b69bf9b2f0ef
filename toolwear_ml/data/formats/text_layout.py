"""Works out from its first lines how a delimited text file is laid out."""

import csv
import re
from collections import Counter
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

from toolwear_ml.data.spelling import is_key, is_missing, is_number, is_unit, name_key, uses_decimal_comma
from toolwear_ml.errors import InputError

Row = tuple[int, list[str]]

_SEPARATORS = ("\t", ";", ",", "|", " ")
_SAMPLED_ROWS = 12
_SPACED_CELL = re.compile(r'"[^"]*"|\S+(?: [(\[][^)\]]*[)\]])?')
_TIMESTAMP = re.compile(r"\d[\d\-/.:,TZ+ ]*([AP]M)?")


@dataclass(frozen=True)
class TextLayout:
    """The separator, title block, column names and units of a table, and where its rows start."""

    separator: str
    decimal_comma: bool
    title: tuple[Row, ...]
    names: tuple[str, ...] | None
    units: tuple[str, ...]
    first_line: int
    first_row: tuple[str, ...]

    @property
    def width(self) -> int:
        return len(self.units)


def split_rows(lines: Iterable[str], separator: str, first_line: int = 1) -> Iterator[Row]:
    """Yield the line number and cells of every line that is not blank."""
    if separator == " ":
        for number, line in enumerate(lines, first_line):
            if cells := [cell.strip('"') for cell in _SPACED_CELL.findall(re.sub(r"^# +", "#", line))]:
                yield number, cells
        return
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    number = first_line
    for cells in reader:
        if len(cells) > 1 or (cells and cells[0].strip()):
            yield number, [cell.strip() for cell in cells]
        number = first_line + reader.line_num


def find_layout(path: Path, lines: list[str], keys: Collection[str] = ()) -> TextLayout:
    """Return how the lines are laid out. `keys` mark the header, which is otherwise the text above the numbers."""
    separator = separator_of_header(lines, keys) or _separator_of_numbers(lines)
    rows = [row for row in split_rows(lines, separator) if any(row[1])]
    if not rows:
        raise InputError(f"{path} is empty. Export it again, or remove it.")
    decimal_comma = separator != "," or any('"' in line for line in lines)
    decimal_comma = decimal_comma and uses_decimal_comma((c for _, cells in rows for c in cells), separator)
    header = _keyed_header(rows, keys)
    if header is None:
        width = _usual_width(rows)
        start = _first_numbers(path, rows, width)
        header = _header_above(path, rows[:start], width, rows[start][1])
        if header is None and _is_column_numbers(rows[start:]):
            start += 1
    else:
        width = len(_trimmed(rows[header][1]))
        start = header + 1 + (header + 1 < len(rows) and _is_units_row(rows[header][1], rows[header + 1][1], keys))

    names = None if header is None else _padded(rows[header][1], width)
    if names:
        names = (names[0].lstrip("#% ") or names[0], *names[1:])
    has_units = header is not None and start > header + 1
    return TextLayout(
        separator=separator,
        decimal_comma=decimal_comma,
        title=tuple(rows[: start if header is None else header]),
        names=names,
        units=tuple(unit.strip("()[] ") for unit in _padded(rows[start - 1][1] if has_units else [], width)),
        first_line=rows[start][0] if start < len(rows) else len(lines) + 1,
        first_row=tuple(rows[start][1]) if start < len(rows) else (),
    )


def separator_of_header(lines: list[str], keys: Collection[str]) -> str | None:
    # Not spaces: a title may well have the word "cut" in it.
    for separator in _SEPARATORS[:-1] if keys else ():
        if any(_is_keyed_header(cells, keys) for _, cells in split_rows(lines, separator)):
            return separator
    return None


def _separator_of_numbers(lines: list[str]) -> str:
    filled = [line for line in lines if line.strip() and not line.startswith("#")]
    sample = filled[-_SAMPLED_ROWS:]

    def fit(separator: str) -> tuple[bool, float, int]:
        rows = [cells for _, cells in split_rows(sample, separator) if len(cells) > 1]
        cells = [cell for row in rows for cell in row if cell]
        numbers = sum(map(is_number, cells))
        # Words in a title split at spaces too, so spaces must split off numbers to count.
        if separator == " " and 3 * numbers < len(cells):
            return False, 0.0, 0
        return 2 * len(rows) >= len(sample), numbers / max(len(cells), 1) * len(rows), len(rows)

    fits = {each: fit(each) for each in _SEPARATORS if any(each in line.strip(" ") for line in sample)}
    if fits.get(";", (False,))[0]:
        return ";"
    best = max(fits, key=fits.__getitem__, default=",")
    return best if best != " " or fits[best][1] else ","


def _usual_width(rows: list[Row]) -> int:
    tail = [cells for _, cells in rows if not cells[0].startswith("#")][-_SAMPLED_ROWS:]
    widths = Counter(len(cells) for cells in tail if _is_numbers(cells))
    return widths.most_common(1)[0][0] if widths else 0


def _is_numbers(cells: list[str]) -> bool:
    numbers = sum(is_number(cell) or (is_missing(cell) and len(cell) > 1) for cell in cells)
    words = [c for c in cells if not (is_number(c) or is_missing(c) or _TIMESTAMP.fullmatch(c))]
    return numbers > 0 and numbers >= len(words) and not cells[0].endswith((":", "="))


def _first_numbers(path: Path, rows: list[Row], width: int) -> int:
    def is_full(cells: list[str]) -> bool:
        return len(_trimmed(cells)) <= width <= len(cells) + (len(cells) > 1) and _is_numbers(cells)

    start = next((at for at, (_, cells) in enumerate(rows) if is_full(cells)), None)
    if start is None:
        raise InputError(
            f"{path} has no rows of numbers: line {rows[0][0]} begins {' '.join(rows[0][1])[:40]!r}. "
            "Export it again as CSV, or remove it."
        )
    # Settings such as `Gain,5` in a title block pass for samples, but start with a word where samples do not.
    if is_number(rows[-2:][0][1][0]):
        for at in range(start, len(rows)):
            first = rows[at][1][0]
            if is_full(rows[at][1]) and (is_number(first) or is_missing(first)):
                return at if any(not _is_numbers(cells) for _, cells in rows[start:at]) else start
    return start


def _header_above(path: Path, above: list[Row], width: int, first_row: list[str]) -> int | None:
    used = len(_trimmed(first_row))

    def is_names(cells: list[str]) -> bool:
        named = len(_trimmed(cells))
        return used <= named <= width and sum(map(bool, cells)) >= max(named - 1, min(used, 2))

    if not above:
        return None
    line, last = above[-1]
    words = [cell for cell in last if cell]
    repeats = len(set(words)) < len(words)
    if len(above) > 1 and (repeats or _is_units(last)) and is_names(above[-2][1]):
        return len(above) - 2
    if words[0].endswith((":", "=")) or all(map(is_number, words)):
        return None
    if is_names(last):
        return None if repeats and _is_units(last) else len(above) - 1
    if len(words) > 1 and not any(map(is_number, words)):
        raise InputError(
            f"{path}, line {line} names {len(words)} columns, but the rows below it have {used}. "
            "Give every column one name, and with decimal commas separate columns by semicolons."
        )
    return None


def _keyed_header(rows: list[Row], keys: Collection[str]) -> int | None:
    """A title may hold a key too, as in `Cutter,T1`, so the header is the last such row above the numbers."""
    header = None
    for at, (_, cells) in enumerate(rows if keys else ()):
        if _is_keyed_header(cells, keys) and (header is None or _is_other_header(cells, rows[header][1])):
            header = at
        elif header is not None and _is_numbers(cells):
            break
    return header


def _is_other_header(cells: list[str], header: list[str]) -> bool:
    """Tell it from the same header repeated in an appended log, and from a row that has a key among its values."""
    return {*map(name_key, cells), ""} != {*map(name_key, header), ""} and not any(map(is_number, cells))


def _is_keyed_header(cells: list[str], keys: Collection[str]) -> bool:
    named = bool(keys) and sum(map(bool, cells)) > 1 and not cells[0].endswith(":")
    return named and any(is_key(cell, keys) for cell in cells)


def _is_units_row(names: list[str], cells: list[str], keys: Collection[str]) -> bool:
    key = next((cell for name, cell in zip(names, cells, strict=False) if is_key(name, keys)), "")
    return (key in ("", "-", "#") or key[0] in "([") and any(map(is_unit, cells)) and not any(map(is_number, cells))


def _is_units(cells: list[str]) -> bool:
    return 2 * sum(map(is_unit, cells)) >= sum(map(bool, cells)) and not any(map(is_number, cells))


def _is_column_numbers(rows: list[Row]) -> bool:
    """The `0,1,2` that pandas writes above unnamed columns, told from a sample by the decimals below it."""
    cells = [cell for cell in rows[0][1] if cell]
    counts_up = len(cells) > 1 and cells == [str(number) for number in range(len(cells))]
    return counts_up and len(rows) > 1 and all("." in cell for cell in rows[1][1][-len(cells) :])


def _trimmed(cells: list[str]) -> list[str]:
    return cells[: max((at + 1 for at, cell in enumerate(cells) if cell), default=0)]


def _padded(cells: list[str], width: int) -> tuple[str, ...]:
    return (*cells, *[""] * width)[:width]
