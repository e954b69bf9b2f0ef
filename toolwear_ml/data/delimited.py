"""The one reader of delimited text: cuts, wear, conditions and summaries all pass through it."""

import csv
import gzip
import re
import zlib
from codecs import getincrementaldecoder
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

import numpy as np
import polars as pl
from numpy.typing import NDArray

from toolwear_ml.data.layout import Layout, find_layout, split_rows
from toolwear_ml.data.records import Fault
from toolwear_ml.data.spelling import MISSING, is_missing, is_number, listed, name_key, split_unit, to_numbers
from toolwear_ml.errors import InputError

UNSUPPORTED_FORMATS = {
    ".tdms": "TDMS",
    ".mat": "MATLAB",
    ".h5": "HDF5",
    ".hdf5": "HDF5",
    ".parquet": "Parquet",
    ".xlsx": "Excel",
    ".xls": "Excel",
    ".ods": "OpenDocument",
    ".dwd": "binary DynoWare",
    ".npy": "NumPy",
    ".npz": "NumPy",
    ".wav": "WAV",
    ".zip": "ZIP",
}
MAX_BYTES = 512 * 2**20
MAX_CELLS = 100_000_000
MAX_COLUMNS = 4096
_HEAD_BYTES = 2**17
_HEAD_LINES = 200
_BATCH_ROWS = 50_000


@dataclass(frozen=True)
class Table:
    """A file's rows with the line that each is on. `ragged` lines had too few or too many cells."""

    path: Path
    layout: Layout
    cells: pl.DataFrame
    lines: NDArray[np.int64]
    ragged: dict[int, int]
    faults: tuple[Fault, ...]

    def column_named(self, keys: Collection[str]) -> int | None:
        names = self.layout.names or ()
        found = [at for at, name in enumerate(names) if name_key(split_unit(name)[0]) in keys]
        if len(found) > 1:
            raise InputError(f"{self.path} has columns {listed(names[at] for at in found)}. Keep one of them.")
        return found[0] if found else None

    def texts(self, column: int) -> list[str]:
        return self.cells.to_series(column).to_list()

    def numbers(self, column: int) -> tuple[NDArray[np.float64], NDArray[np.bool_]]:
        """The column's values, NaN where it has none, and which of its cells hold something else."""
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
        return f"{self.path}, line {self.lines[row]}"

    def label(self, column: int) -> str:
        return (self.layout.names and self.layout.names[column]) or str(column + 1)


def read_table(path: Path, keys: Collection[str] = (), *, head_only: bool = False) -> Table:
    """`keys` are names that mark the header. With them cells stay text, else clean numbers are parsed."""
    text = _read_text(path, head_only)
    head = list(islice(_lines(text[:_HEAD_BYTES]), _HEAD_LINES))
    if len(text) > _HEAD_BYTES and len(head) > 1:
        head.pop()
    try:
        layout = find_layout(path, head, keys)
        if layout.width > MAX_COLUMNS:
            raise InputError(f"{path} has more than {MAX_COLUMNS:,} columns. Write one sample or cut a row.")
        body = ("".join(head) if head_only else text)[sum(map(len, head[: layout.first_line - 1])) :]
        if len(body) * layout.width > MAX_CELLS and body.count("\n") * layout.width > MAX_CELLS:
            raise InputError(f"{path} has more than {MAX_CELLS:,} cells. Split it into a file for each cut.")
        return (None if keys else _parse_clean(path, layout, body)) or _parse_rows(path, layout, body)
    except csv.Error as error:
        raise InputError(f"{path} is not delimited text ({error}). Export it again as CSV.") from error


def unsupported_format(path: Path) -> str | None:
    kind = UNSUPPORTED_FORMATS.get(Path(path.name.lower().removesuffix(".gz")).suffix)
    return kind and f"{path}: {kind} files are not supported. Export or unpack it to CSV."


def _read_text(path: Path, head_only: bool) -> str:
    if message := unsupported_format(path):
        raise InputError(message)
    try:
        data = _read_bytes(path, head_only)
        text = getincrementaldecoder("utf-8-sig")().decode(data, final=not head_only)
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise InputError(f"{path}, line {line} is not UTF-8 text. Save the file as CSV in UTF-8.") from error
    except (OSError, EOFError, zlib.error) as error:
        cause = getattr(error, "strerror", None) or error
        raise InputError(f"{path} cannot be read: {cause}. Check the path, or copy the file again.") from error
    if "\0" in text[:_HEAD_BYTES].rstrip("\0"):
        raise InputError(f"{path} is not UTF-8 text. Save the file as CSV in UTF-8.")
    return text.replace("\r\n", "\n").replace("\r", "\n") if "\r" in text else text


def _read_bytes(path: Path, head_only: bool) -> bytes | bytearray:
    packed = path.suffix.lower() == ".gz"
    with gzip.open(path) if packed else path.open("rb") as file:
        if head_only:
            return file.read(_HEAD_BYTES + 4)
        if packed:
            data = bytearray()
            while len(data) <= MAX_BYTES and (piece := file.read(2**22)):
                data += piece
            if len(data) <= MAX_BYTES:
                return data
        elif path.stat().st_size <= MAX_BYTES:
            return file.read()
    raise InputError(f"{path} holds more than {MAX_BYTES >> 20} MB. Split it into a file for each cut.")


def _lines(text: str) -> Iterator[str]:
    return (found[0] for found in re.finditer(r".*\n|.+", text))


def _parse_clean(path: Path, layout: Layout, body: str) -> Table | None:
    """Polars' parser, for a body where every line is a whole row. None where lines need a closer look."""
    if len(layout.first_row) != layout.width or '"' in body or (layout.decimal_comma and "." in body):
        return None
    schema = {
        str(at): pl.Float64 if is_number(cell) or is_missing(cell) else pl.String
        for at, cell in enumerate(layout.first_row)
    }
    try:
        cells = pl.read_csv(
            (body.rstrip("\n") if body.endswith("\n\n") else body).encode(),
            has_header=False,
            separator=layout.separator,
            decimal_comma=layout.decimal_comma,
            schema=schema,
            quote_char=None,
        )
    except pl.exceptions.PolarsError:
        return None
    if any(cells.null_count().row(0)):
        whole_rows = body.count(layout.separator) == len(cells) * (layout.width - 1)
        if not whole_rows or layout.width == 1 or all(cell is None for cell in cells.row(-1)):
            return None
        cells = cells.with_columns(pl.col(pl.String).fill_null(""))
    return Table(path, layout, cells, np.arange(len(cells)) + layout.first_line, {}, ())


def _parse_rows(path: Path, layout: Layout, body: str) -> Table:
    width = layout.width
    schema = {str(at): pl.String for at in range(width)}
    batches, rows, lines, ragged, comments = [], [], [], {}, []
    filled, quoted = 0, '"' in body
    for line, cells in split_rows(_lines(body), layout.separator, layout.first_line):
        if len(cells) != width and cells[0].startswith("#") and not is_missing(cells[0]):
            comments.append(line)
            continue
        if layout.names and cells[0] == layout.names[0] and tuple(cells[:width]) == layout.names:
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
    return Table(path, layout, table, np.array(lines[:filled], np.int64), ragged, (note,) if comments else ())
