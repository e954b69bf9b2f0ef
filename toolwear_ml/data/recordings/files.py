"""Reads any stretch of a long recording: plain text from its place in the file, other formats from a whole read."""

import csv
from abc import ABC, abstractmethod
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from itertools import islice
from pathlib import Path
from threading import Lock
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from xxhash import xxh3_128

from toolwear_ml.data.container import Span, file_behind, span_of
from toolwear_ml.data.formats import limits
from toolwear_ml.data.formats.delimited import Table, parse_body, read_table
from toolwear_ml.data.formats.isolated import file_version
from toolwear_ml.data.formats.signal_file import SignalFile, is_text, read_any_table, signals_of
from toolwear_ml.data.formats.text import HEAD_BYTES, HEAD_LINES, as_utf8
from toolwear_ml.data.recordings.marks import MarkColumns
from toolwear_ml.errors import InputError

_PIECE_BYTES, _PIECE_ROWS = 2**21, 2**16
_reading_whole = Lock()


class Place(NamedTuple):
    """Where a row is. `offset` counts as a `Span` does."""

    offset: int
    line: int
    row: int


@dataclass(frozen=True)
class Piece:
    """Some whole rows, the offset of each, and the place that follows them."""

    table: Table
    offsets: NDArray[np.int64]
    end: Place


@dataclass(frozen=True)
class RecordingFile(ABC):
    """`head` has its first rows."""

    path: Path
    head: Table
    start: Place

    @cached_property
    def marks(self) -> MarkColumns:
        return MarkColumns.of(self.head)

    def signals(self, table: Table) -> SignalFile:
        return signals_of(self.marks.hidden_in(table))

    @abstractmethod
    def piece_at(self, place: Place, stop: int | None) -> Piece | None:
        """Return the next rows, up to any `stop`, or None at the end. A line without its ending is no row yet."""

    @abstractmethod
    def table_of(self, span: Span, head_only: bool) -> Table:
        """Return the rows of a span, or only its first."""

    @abstractmethod
    def digest(self, start: int, stop: int) -> str:
        """Return a digest of the header and the rows between two offsets."""


class _Text(RecordingFile):
    def piece_at(self, place: Place, stop: int | None) -> Piece | None:
        data = _whole_lines(self._read(place.offset, stop - place.offset if stop else _PIECE_BYTES))
        if not data:
            return None
        table = self._parsed(data, place.line)
        starts = np.r_[0, np.flatnonzero(np.frombuffer(data, np.uint8) == ord("\n")) + 1]
        end = Place(place.offset + len(data), place.line + len(starts) - 1, place.row + len(table.lines))
        return Piece(table, place.offset + starts[table.lines - place.line], end)

    def table_of(self, span: Span, head_only: bool) -> Table:
        size = min(span.stop - span.start, HEAD_BYTES) if head_only else span.stop - span.start
        limits.require_within_limits(self.path, size=size)
        return self._parsed(_whole_lines(self._read(span.start, size)), span.line)

    def digest(self, start: int, stop: int) -> str:
        digest = xxh3_128(self._read(0, self.start.offset))
        for at in range(start, stop, _PIECE_BYTES):
            digest.update(self._read(at, min(_PIECE_BYTES, stop - at)))
        return digest.hexdigest()

    def _parsed(self, data: bytes, line: int) -> Table:
        try:
            return parse_body(self.path, replace(self.head.layout, first_line=line), as_utf8(self.path, data))
        except csv.Error as error:
            raise InputError(f"{self.path} is not delimited text after line {line} ({error}). Repair it.") from error

    def _read(self, start: int, size: int) -> bytes:
        try:
            with self.path.open("rb") as file:
                file.seek(start)
                return file.read(size)
        except OSError as error:
            raise InputError(f"{self.path} cannot be read: {error.strerror}. Copy the file again.") from error


class _Whole(RecordingFile):
    def piece_at(self, place: Place, stop: int | None) -> Piece | None:
        table = self._rows(place.row, stop or place.row + _PIECE_ROWS)
        stop = place.row + len(table.lines)
        return Piece(table, np.arange(place.row, stop), Place(stop, 0, stop)) if len(table.lines) else None

    def table_of(self, span: Span, head_only: bool) -> Table:
        return self._rows(span.start, min(span.stop, span.start + HEAD_LINES) if head_only else span.stop)

    def digest(self, start: int, stop: int) -> str:
        table = self._rows(start, stop)
        digest = xxh3_128(repr((table.layout.names, table.sample_rate_hz)).encode())
        for at in range(table.layout.width):
            digest.update(table.numbers(at)[0].tobytes())
        return digest.hexdigest()

    def _rows(self, start: int, stop: int) -> Table:
        return _rows_of(_whole_table(self.path), start, stop)


def open_recording(path: Path) -> RecordingFile:
    """Return the recording, having read as little of it as its format allows."""
    return _opened(path, file_version(path))


def read_part(path: Path, span: Span, head_only: bool) -> SignalFile:
    """Return the signals of a cut in a long recording."""
    if head_only:
        return _head_of_part(file_behind(path), span)
    recording = open_recording(file_behind(path))
    return recording.signals(recording.table_of(span, head_only=False))


@lru_cache(maxsize=1024)
def _head_of_part(path: Path, span: Span) -> SignalFile:
    recording = open_recording(path)
    return recording.signals(_rows_of(recording.table_of(span, head_only=True), 0, HEAD_LINES))


@lru_cache(maxsize=1024)
def _opened(path: Path, version: tuple[int, ...]) -> RecordingFile:
    if is_text(path) and path.suffix.lower() != ".gz":
        head = read_table(path, head_only=True)
        with path.open("rb") as file:
            lines = file.read(2 * HEAD_BYTES).split(b"\n")
        first = head.layout.first_line
        text = _Text(path, head, Place(sum(len(line) + 1 for line in islice(lines, first - 1)), first, 0))
        # UTF-16 and a few odd spellings can be read only from the start.
        with suppress(InputError):
            found = text.table_of(Span(text.start.offset, text.start.offset + HEAD_BYTES, first, ""), head_only=True)
            if len(found.lines) and np.array_equal(_first_numbers(found), _first_numbers(head), equal_nan=True):
                return text
    return _Whole(path, _rows_of(_whole_table(path), 0, HEAD_LINES), Place(0, 0, 0))


def is_marked_part(path: Path) -> bool:
    """Return whether the path is that of a cut which a counter or a tool column has marked out."""
    return bool(span_of(path) and open_recording(file_behind(path)).marks)


def _first_numbers(table: Table) -> NDArray[np.float64]:
    return np.hstack([table.numbers(at)[0][:1] for at in range(table.layout.width)])


def _rows_of(table: Table, start: int, stop: int) -> Table:
    """Return a copy, which does not keep the whole table in memory."""
    lines = table.lines[start:stop].copy()
    ragged = {line: cells for line, cells in table.ragged.items() if len(lines) and lines[0] <= line <= lines[-1]}
    return replace(table, cells=table.cells[np.arange(start, start + len(lines))], lines=lines, ragged=ragged)


def _whole_lines(data: bytes) -> bytes:
    return data[: data.rfind(b"\n") + 1]


def _whole_table(path: Path) -> Table:
    with _reading_whole:
        return _read_whole(path, file_version(path))


@lru_cache(maxsize=1)
def _read_whole(path: Path, version: tuple[int, ...]) -> Table:
    return read_any_table(path)
