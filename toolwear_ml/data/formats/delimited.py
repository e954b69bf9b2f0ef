"""The one reader of delimited text: cuts, wear, conditions and summaries all pass through it."""

import csv
import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path

import numpy as np
import polars as pl
from numpy.typing import NDArray

from toolwear_ml.data.formats import limits
from toolwear_ml.data.formats.decimal_commas import rejoined
from toolwear_ml.data.formats.isolated import WORKBOOK, read_variables
from toolwear_ml.data.formats.text import HEAD_BYTES, HEAD_LINES, read_utf8
from toolwear_ml.data.formats.text_layout import TextLayout, find_layout, separator_of_header, split_rows
from toolwear_ml.data.spelling import MISSING, is_key, is_missing, is_number, listed, to_numbers
from toolwear_ml.errors import InputError
from toolwear_ml.records import Fault

_BATCH_ROWS = 50_000
_END_MARK = re.compile(rb"(?<=\n)(EOF|\x1a)\s*\Z")


@dataclass(frozen=True)
class Table:
    """A file's rows with the line that each is on. `ragged` lines had too few or too many cells.

    `by_position`: the names in `layout` were made up, as the file gives none.
    `repeats_header`: the same names stand again further down, as in a log that was appended to.
    """

    path: Path
    layout: TextLayout
    cells: pl.DataFrame
    lines: NDArray[np.int64]
    ragged: dict[int, int]
    faults: tuple[Fault, ...]
    line_word: str = "line"
    sample_rate_hz: float | None = None
    by_position: bool = False
    repeats_header: bool = False

    def column_named(self, keys: Collection[str]) -> int | None:
        names = self.layout.names or ()
        found = [at for at, name in enumerate(names) if is_key(name, keys)]
        if len(found) > 1:
            raise InputError(f"{self.path} has columns {listed(names[at] for at in found)}. Keep one of them.")
        return found[0] if found else None

    def rows_where(self, kept: NDArray[np.bool_]) -> "Table":
        lines = self.lines[kept]
        ragged = {line: cells for line, cells in self.ragged.items() if line in lines}
        return replace(self, cells=self.cells.filter(kept), lines=lines, ragged=ragged)

    def texts(self, column: int) -> list[str]:
        return self.cells.to_series(column).to_list()

    def numbers(self, column: int) -> tuple[NDArray[np.float64], NDArray[np.bool_]]:
        """Return the column's values, NaN where it has none, and which of its cells hold something else."""
        cells = self.cells.to_series(column)
        values = to_numbers(cells, self.layout.decimal_comma)
        if cells.dtype != pl.String or not values.null_count():
            return values.to_numpy(), np.zeros(len(cells), bool)
        return values.to_numpy(), (values.is_null() & ~cells.str.to_lowercase().is_in(MISSING)).to_numpy()

    def strict_numbers(self, column: int) -> NDArray[np.float64]:
        values, unreadable = self.numbers(column)
        if (unreadable := unreadable | np.isinf(values)).any():
            raise InputError(self.not_a_number(int(unreadable.argmax()), column))
        return values

    def not_a_number(self, row: int, column: int) -> str:
        cell = self.cells.item(row, column)
        cause = "could mean thousands or decimals" if is_number(cell) and "inf" not in cell.lower() else ""
        return (
            f"{self.at(row)}: {cell[:40]!r} in column {self.label(column)} {cause or 'is not a number'}. "
            "Write a plain number there, or leave the cell empty."
        )

    def at(self, row: int) -> str:
        return f"{self.path}, {self.line_word} {self.lines[row]}"

    def label(self, column: int) -> str:
        return (self.layout.names and self.layout.names[column]) or str(column + 1)


def read_table(path: Path, keys: Collection[str] = (), *, head_only: bool = False) -> Table:
    """Return a file's table. `keys` are names that mark the header; without them, clean numbers are parsed."""
    is_workbook = path.suffix.lower() == WORKBOOK and bool(keys)
    try:
        data = _read_sheet(path, keys) if is_workbook else read_utf8(path, head_only)
        head = _head(data)
        if not keys and (joined := rejoined(head, "".join(head).encode() if head_only else data)):
            data, head = joined, _head(joined)
        layout = find_layout(path, head, keys)
        data = ("".join(head).encode() if head_only else data)[len("".join(head[: layout.first_line - 1]).encode()) :]
        table = parse_body(path, layout, data, as_text=bool(keys))
    except csv.Error as error:
        raise InputError(f"{path} is not delimited text ({error}). Export it again as CSV.") from error
    return replace(table, line_word="row") if is_workbook else table


def parse_body(path: Path, layout: TextLayout, body: bytes, as_text: bool = False) -> Table:
    """Return the rows of some UTF-8 text that begins at the layout's first line."""
    if mark := _END_MARK.search(body, max(len(body) - 16, 0)):
        body = body[: mark.start()]
    _require_limits(path, layout, body)
    return (None if as_text else _parse_quickly(path, layout, body)) or _parse_rows(path, layout, body.decode())


def _read_sheet(path: Path, keys: Collection[str]) -> bytes:
    """Return the text of the workbook's one sheet whose header has one of `keys`."""
    sheets = {sheet.name: sheet.values for sheet in read_variables(path) if isinstance(sheet.values, list)}
    tables = [name for name, lines in sheets.items() if separator_of_header(lines[:HEAD_LINES], keys)] or list(sheets)
    if len(tables) > 1:
        raise InputError(f"{path} has tables on the sheets {listed(tables)}. Keep one of them in this workbook.")
    return "\n".join(sheets[tables[0]] if tables else ()).encode(errors="replace")


def _head(data: bytes) -> list[str]:
    head = list(islice(_lines(data[:HEAD_BYTES].decode(errors="ignore")), HEAD_LINES))
    return head[:-1] if len(data) > HEAD_BYTES and len(head) > 1 else head


def _require_limits(path: Path, layout: TextLayout, body: bytes) -> None:
    limits.require_within_limits(path, columns=layout.width)
    if len(body) > limits.MAX_ROWS or len(body) * layout.width > limits.MAX_CELLS:
        # Aligned columns have many spaces to a cell.
        separators = _count(body, layout.separator) - (body.count(b"  ") * 2 if layout.separator == " " else 0)
        limits.require_within_limits(path, rows=_count(body, "\n"), columns=layout.width, cells=separators)


def _count(data: bytes, character: str) -> int:
    """Several times as fast as `bytes.count`."""
    codes = np.frombuffer(data, np.uint8)
    return sum(int(np.count_nonzero(codes[at : at + 2**20] == ord(character))) for at in range(0, len(data), 2**20))


def _lines(text: str) -> Iterator[str]:
    return (found[0] for found in re.finditer(r".*\n|.+", text))


def _parse_quickly(path: Path, layout: TextLayout, body: bytes) -> Table | None:
    """For a body that is clean but for aligning spaces or a last line that was cut short."""
    if layout.separator == " ":
        body = _single_spaced(body)
    split = body.rfind(b"\n", 0, -1) + 1
    last = body[split:].decode()
    if not split or not last.strip() or last.count(layout.separator) >= layout.width - 1:
        return _parse_clean(path, layout, body)
    if not (table := _parse_clean(path, layout, body[:split])):
        return None
    end = _parse_rows(path, replace(layout, first_line=layout.first_line + _count(body[:-1], "\n")), last)
    if not end.ragged:
        return None
    row = {
        c.name: to_numbers(c, layout.decimal_comma) if table.cells[c.name].dtype.is_float() else c for c in end.cells
    }
    cells = pl.concat([table.cells, pl.DataFrame(row)])
    return replace(table, cells=cells, lines=np.append(table.lines, end.lines), ragged=end.ragged)


def _single_spaced(body: bytes) -> bytes:
    codes = np.frombuffer(body.replace(b"\t", b" "), np.uint8)
    keep = codes != ord(" ")
    keep[1:] |= codes[:-1] > ord(" ")
    return codes[keep].tobytes().replace(b" \n", b"\n")


def _parse_clean(path: Path, layout: TextLayout, body: bytes) -> Table | None:
    """Polars' parser, for a body where every line is a whole row. None where lines need a closer look."""
    if len(layout.first_row) != layout.width or (layout.decimal_comma and b"." in body):
        return None
    quoted = b'"' in body
    schema = {
        str(at): pl.Float64 if is_number(cell) or is_missing(cell) else pl.String
        for at, cell in enumerate(layout.first_row)
    }
    try:
        cells = pl.read_csv(
            body.rstrip(b"\n") if body.endswith(b"\n\n") else body,
            has_header=False,
            separator=layout.separator,
            decimal_comma=layout.decimal_comma,
            schema=schema,
            quote_char='"' if quoted else None,
        )
    except pl.exceptions.PolarsError:
        return None
    if quoted and (_count(body, '"') % 2 or len(cells) != _count(body.rstrip(b"\n"), "\n") + 1):
        return None
    if any(cells.null_count().row(0)):
        whole_rows = _count(body, layout.separator) == len(cells) * (layout.width - 1)
        if not whole_rows or layout.width == 1 or all(cell is None for cell in cells.row(-1)):
            return None
        cells = cells.with_columns(pl.col(pl.String).fill_null(""))
    return Table(path, layout, cells, np.arange(len(cells)) + layout.first_line, {}, ())


def _parse_rows(path: Path, layout: TextLayout, body: str) -> Table:
    width = layout.width
    schema = {str(at): pl.String for at in range(width)}
    batches, rows, lines, ragged, comments = [], [], [], {}, []
    filled, quoted, repeats = 0, '"' in body, False
    for line, cells in split_rows(_lines(body), layout.separator, layout.first_line):
        if len(cells) != width and cells[0].startswith("#") and not is_missing(cells[0]):
            comments.append(line)
            continue
        if layout.names and cells[0] == layout.names[0] and tuple(cells[:width]) == layout.names:
            repeats = True
            continue
        if quoted and any("\n" in cell and cell.count(layout.separator) >= width - 1 for cell in cells):
            raise InputError(f"{path}, line {line} opens a quote that takes in later rows. Remove or close it.")
        if len(cells) < width or any(cells[width:]):
            ragged[line] = len(cells)
        rows.append(cells if len(cells) == width else [*cells, *[""] * width][:width])
        lines.append(line)
        filled = len(lines) if any(cells) else filled
        if len(rows) == _BATCH_ROWS:
            batches.append(pl.DataFrame(rows, schema=schema, orient="row"))
            rows = []
    table = pl.concat([*batches, pl.DataFrame(rows, schema=schema, orient="row")]).head(filled)
    ragged = {line: count for line, count in ragged.items() if filled and line <= lines[filled - 1]}
    note = Fault("skipped_lines", f"{path}: line {listed(comments)} starts with # and is read as a comment.")
    faults = (note,) if comments else ()
    return Table(path, layout, table, np.array(lines[:filled], np.int64), ragged, faults, repeats_header=repeats)
