"""A long recording's samples by row, with only a few pieces of it in memory at a time."""

from bisect import bisect_right
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime
from functools import lru_cache
from itertools import count

import numpy as np
from numpy.typing import NDArray

from toolwear_ml.data.recordings.files import Piece, Place, RecordingFile
from toolwear_ml.data.recordings.marks import Marks
from toolwear_ml.data.times import DAY, resolved, time_in_cell
from toolwear_ml.signals.passes import Blocks, Pace

_PIECES_KEPT = 4
_FIRST_BATCH_BLOCKS, _LONGEST_BATCH_ROWS = 64, 2**16


@dataclass(frozen=True)
class Stretch:
    """Rows with the same marks. It is `closed` if others follow. `stop` is None where only the file's end ends it."""

    start: int
    stop: int | None
    marks: Marks
    closed: bool


class Rows:
    """The rows from a place on, as far as the file went when its end was first met."""

    def __init__(self, recording: RecordingFile, start: Place) -> None:
        self._recording, self._places, self._ended = recording, [start], False
        head = recording.signals(recording.head)
        self._channels = head.places[head.starts_with_clock :]
        self._load = lru_cache(_PIECES_KEPT)(self._read)

    def stretches(self, marks: Marks) -> Iterator[Stretch]:
        """Yield the stretches in turn. `marks` are those of the first row, if known."""
        start = self._places[0].row
        if not self._recording.marks:
            yield Stretch(start, None, marks, closed=False)
            return
        for first, piece, _ in self._pieces(start):
            for row, found in self._recording.marks.changes_in(piece.table):
                new = found.after(marks)
                if marks.after(new) != new:
                    yield Stretch(start, first + row, marks, closed=True)
                    start = first + row
                marks = new
        yield Stretch(start, self._places[-1].row, marks, closed=False)

    def values(self, start: int, stop: int) -> NDArray[np.float32]:
        """`(channels, samples)`, with fewer samples where the file ends."""
        found = [np.empty((len(self._channels), 0), np.float32)]
        for first, piece, values in self._pieces(start):
            found.append(values[:, max(start - first, 0) : stop - first])
            if piece.end.row >= stop:
                break
        return np.hstack(found)

    def blocks(self, start: int, stop: int | None, pace: Pace) -> Iterator[Blocks]:
        """Yield the blocks in batches that grow, so that a short cut costs little and a long one little memory."""
        batch = _FIRST_BATCH_BLOCKS
        while True:
            end = start + pace.width * min(batch, max(_LONGEST_BATCH_ROWS // pace.width, 1))
            if not (blocks := pace.blocks(self.values(start, end if stop is None else min(end, stop)))).size:
                return
            yield blocks
            start, batch = end, min(2 * batch, _LONGEST_BATCH_ROWS)

    @property
    def read_so_far(self) -> Place:
        return self._places[-1]

    def place(self, row: int) -> Place:
        for first, piece, _ in self._pieces(row):
            if row < piece.end.row:
                return Place(int(piece.offsets[row - first]), int(piece.table.lines[row - first]), row)
        return self._places[-1]

    def time(self, row: int) -> datetime | None:
        """Return the date and time that a row states, if any."""
        first, piece, _ = next(self._pieces(row))
        for at, cell in enumerate(piece.table.cells.row(row - first)):
            if at not in self._channels and at not in self._recording.marks.counters:
                (moment,) = resolved([time_in_cell(str(cell).removesuffix(".0"))])
                if moment and moment.span < DAY:
                    return moment.start
        return None

    def _pieces(self, row: int) -> Iterator[tuple[int, Piece, NDArray[np.float32]]]:
        """Yield each piece from the one that holds this row, with its first row and its samples."""
        for number in count(bisect_right(self._places, row, key=lambda place: place.row) - 1):
            is_new = number == len(self._places) - 1
            if (is_new and self._ended) or not (loaded := self._load(number)):
                self._ended = True
                return
            if is_new:
                self._places.append(loaded[0].end)
            yield self._places[number].row, *loaded

    def _read(self, number: int) -> tuple[Piece, NDArray[np.float32]] | None:
        known_end = self._places[number + 1].offset if number + 1 < len(self._places) else None
        if not (piece := self._recording.piece_at(self._places[number], known_end)):
            return None
        with np.errstate(over="ignore"):
            return piece, np.array([piece.table.numbers(at)[0] for at in self._channels], np.float32)
