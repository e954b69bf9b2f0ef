"""Keeps `gaps.csv`: when each machine was not heard, and which cuts are blank because of it."""

import csv
from collections.abc import Sequence
from pathlib import Path

from toolwear_ml.collect.disk import replacing
from toolwear_ml.collect.feed import iso_time
from toolwear_ml.collect.records import Gap

GAPS_FILE = "gaps.csv"
_COLUMNS = ["machine", "from", "to", "seconds", "cause", "blank_cut"]


def note_gaps(root: Path, machine: str, gaps: Sequence[Gap], whole_again: str | None = None) -> None:
    """Add the gaps. Each takes the place of its own earlier row, which had no end while the gap lasted."""
    path = root / GAPS_FILE
    rows = {_key(row): row for row in (_row(machine, gap) for gap in gaps)}
    with replacing(path) as file:
        sheet = csv.writer(file, lineterminator="\n")
        if path.exists():
            with path.open(encoding="utf-8-sig", errors="replace", newline="") as earlier:
                kept = (row for row in csv.reader(earlier) if row and row[-1] != whole_again)
                sheet.writerows(rows.pop(_key(row), row) for row in kept)
        if not file.tell():
            sheet.writerow(_COLUMNS)
        sheet.writerows(rows.values())


def _row(machine: str, gap: Gap) -> list[str]:
    end = "" if gap.end is None else iso_time(gap.end)
    seconds = "" if gap.end is None or gap.end < gap.start else f"{gap.end - gap.start:.1f}"
    return [machine, iso_time(gap.start), end, seconds, gap.cause, gap.file]


def _key(row: list[str]) -> tuple[str, ...]:
    return *row[:2], *row[4:]
