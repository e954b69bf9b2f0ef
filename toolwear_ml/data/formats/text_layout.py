"""Works out from its first lines how a delimited text file is laid out."""

import csv
import re
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

from toolwear_ml.data.formats.decimal_commas import refuse_split_numbers
from toolwear_ml.data.formats.foreign import refuse_by_content
from toolwear_ml.data.formats.text_header import SAMPLED_ROWS, Header, Row, header_above_numbers, is_numbers, trimmed
from toolwear_ml.data.spelling import are_plain_numbers, is_key, is_number, is_unit, name_key, uses_decimal_comma
from toolwear_ml.errors import InputError

_SEPARATORS = ("\t", ";", ",", "|", " ")
_SPACED_CELL = re.compile(r'"[^"]*"|\S+(?: [(\[][^)\]]*[)\]])?')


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
            yield number, list(map(str.strip, cells))
        number = first_line + reader.line_num


def find_layout(path: Path, lines: list[str], keys: Collection[str] = ()) -> TextLayout:
    """Return how the lines are laid out. `keys` mark the header, which is otherwise the text above the numbers."""
    refuse_by_content(path, lines)
    separator = separator_of_header(lines, keys) or _separator_of_numbers(lines)
    rows = [row for row in split_rows(lines, separator) if any(row[1])]
    if not rows:
        raise InputError(f"{path} is empty. Export it again, or remove it.")
    decimal_comma = separator != "," or '"' in "".join(lines)
    decimal_comma = decimal_comma and uses_decimal_comma((c for _, cells in rows for c in cells), separator)
    if separator == "," and not keys:
        refuse_split_numbers(path, lines)
    header = _keyed_header(rows, keys) or header_above_numbers(path, rows, of_samples=not keys)
    start, width = header.start, header.width
    names = None if header.names_at is None else _padded(header.names or rows[header.names_at][1], width)
    if names:
        names = (names[0].lstrip("#% ") or names[0], *names[1:])
    units = [] if header.units_at is None else rows[header.units_at][1]
    return TextLayout(
        separator=separator,
        decimal_comma=decimal_comma,
        title=tuple(row for at, row in enumerate(rows[:start]) if at not in (header.names_at, header.units_at)),
        names=names,
        units=tuple(unit.strip("()[] ") for unit in _padded(units, width)),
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
    sample = filled[-SAMPLED_ROWS:]

    def fit(separator: str) -> tuple[bool, float, int]:
        rows = [cells for _, cells in split_rows(sample, separator) if len(cells) > 1]
        cells = [cell for row in rows for cell in row if cell]
        numbers = len(cells) if are_plain_numbers(cells) else sum(map(is_number, cells))
        # Words in a title split at spaces too, so spaces must split off numbers to count.
        if separator == " " and 3 * numbers < len(cells):
            return False, 0.0, 0
        return 2 * len(rows) >= len(sample), numbers / max(len(cells), 1) * len(rows), len(rows)

    fits = {each: fit(each) for each in _SEPARATORS if any(each in line.strip(" ") for line in sample)}
    if fits.get(";", (False,))[0]:
        return ";"
    best = max(fits, key=fits.__getitem__, default=",")
    return best if best != " " or fits[best][1] else ","


def _keyed_header(rows: list[Row], keys: Collection[str]) -> Header | None:
    """A title may hold a key too, as in `Cutter,T1`, so the header is the last such row above the numbers."""
    header = None
    for at, (_, cells) in enumerate(rows if keys else ()):
        if _is_keyed_header(cells, keys) and (header is None or _is_other_header(cells, rows[header][1])):
            header = at
        elif header is not None and is_numbers(cells):
            break
    if header is None:
        return None
    has_units = header + 1 < len(rows) and _is_units_row(rows[header][1], rows[header + 1][1], keys)
    return Header(header + 1 + has_units, len(trimmed(rows[header][1])), header, header + 1 if has_units else None)


def _is_other_header(cells: list[str], header: list[str]) -> bool:
    """Tell it from the same header repeated in an appended log, and from a row that has a key among its values."""
    return {*map(name_key, cells), ""} != {*map(name_key, header), ""} and not any(map(is_number, cells))


def _is_keyed_header(cells: list[str], keys: Collection[str]) -> bool:
    named = bool(keys) and sum(map(bool, cells)) > 1 and not cells[0].endswith(":")
    return named and any(is_key(cell, keys) for cell in cells)


def _is_units_row(names: list[str], cells: list[str], keys: Collection[str]) -> bool:
    key = next((cell for name, cell in zip(names, cells, strict=False) if is_key(name, keys)), "")
    return (key in ("", "-", "#") or key[0] in "([") and any(map(is_unit, cells)) and not any(map(is_number, cells))


def _padded(cells: list[str], width: int) -> tuple[str, ...]:
    return (*cells, *[""] * width)[:width]
