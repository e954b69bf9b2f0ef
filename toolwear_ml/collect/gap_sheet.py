"""Keeps `gaps.csv`: when each machine was not heard, and which cuts are blank because of it."""

import csv
import io
from collections.abc import Sequence
from pathlib import Path

from toolwear_ml.collect.disk import replacing
from toolwear_ml.collect.feed import iso_time
from toolwear_ml.collect.records import Gap
from toolwear_ml.data.formats.encoding import decode

_COLUMNS = ["machine", "from", "to", "seconds", "may_hide_cuts", "cause", "blank_cut"]


def note_gaps(root: Path, machine: str, gaps: Sequence[Gap], whole_again: str | None = None) -> None:
    """Add the gaps. Each takes the place of its own earlier row, which had no end while the gap lasted."""
    path = root / "gaps.csv"
    rows = {_key(row): row for row in (_row(machine, gap) for gap in gaps)}
    if not (path.exists() and path.stat().st_size):
        with replacing(path) as file:
            file.write(",".join(_COLUMNS) + "\n")
    with replacing(path) as file, io.StringIO(decode(path, path.read_bytes()), newline="") as earlier:
        file.write(header := earlier.readline())
        # A spreadsheet may have saved it with semicolons.
        separator = ";" if ";" in header else ","
        sheet = csv.writer(file, delimiter=separator, lineterminator="\n")
        kept = (row for row in csv.reader(earlier, delimiter=separator) if row and row[-1] != whole_again)
        sheet.writerows(_merged(row, rows.pop(_key(row), row)) for row in kept)
        sheet.writerows(rows.values())


def _row(machine: str, gap: Gap) -> list[str]:
    end = "" if gap.end is None else iso_time(gap.end)
    seconds = "" if gap.end is None or gap.end < gap.start else f"{gap.end - gap.start:.1f}"
    return [
        machine,
        iso_time(gap.start),
        end,
        seconds,
        "yes" * (gap.may_hide_cuts and bool(seconds)),
        gap.cause,
        gap.file,
    ]


def _merged(earlier: list[str], row: list[str]) -> list[str]:
    """A row that has its end stays as it is, since a person may have said that the machine stood still."""
    return earlier if earlier[2:3] == row[2:3] else row


def _key(row: list[str]) -> tuple[str, ...]:
    return *row[:2], *row[5:]
