"""Keeps `gaps.csv`: when each machine was not heard, and which cuts are blank because of it."""

import csv
import io
from collections.abc import Sequence
from pathlib import Path

from toolwear_ml.collect.disk import replacing
from toolwear_ml.collect.feed import iso_time
from toolwear_ml.collect.records import Gap
from toolwear_ml.data.formats.encoding import decode

Row = dict[str, str]
_COLUMNS = ["machine", "from", "to", "seconds", "may_hide_cuts", "cause", "blank_cut"]


def note_gaps(root: Path, machine: str, gaps: Sequence[Gap], whole_again: str | None = None) -> None:
    """Add the gaps. Each takes the place of its own earlier row, which had no end while the gap lasted."""
    path = root / "gaps.csv"
    rows = {_key(row): row for row in (_row(machine, gap) for gap in gaps)}
    if not (path.exists() and path.stat().st_size):
        with replacing(path) as file:
            file.write(",".join(_COLUMNS) + "\n")
    with replacing(path) as file, io.StringIO(decode(path, path.read_bytes()), newline="") as earlier:
        # A spreadsheet may have saved it with another separator, and with its columns moved.
        if not (header := next((line for line in earlier if "machine" in line.lower()), "")):
            raise OSError(f"{path} has lost its header. Repair or remove it.")
        separator = max(",;\t|", key=header.count)
        (names,) = csv.reader([header.lower()], delimiter=separator)
        names = list(dict.fromkeys([*("_".join(name.split()) for name in names), *_COLUMNS]))
        sheet = csv.DictWriter(file, names, delimiter=separator, lineterminator="\n", extrasaction="ignore")
        sheet.writeheader()
        kept = csv.DictReader(earlier, names, restval="", delimiter=separator)
        sheet.writerows(_merged(row, rows.pop(_key(row), row)) for row in kept if row["blank_cut"] != whole_again)
        sheet.writerows(rows.values())


def _row(machine: str, gap: Gap) -> Row:
    end = "" if gap.end is None else iso_time(gap.end)
    seconds = "" if gap.end is None or gap.end < gap.start else f"{gap.end - gap.start:.1f}"
    may_hide = "yes" * (gap.may_hide_cuts and bool(seconds))
    return dict(zip(_COLUMNS, (machine, iso_time(gap.start), end, seconds, may_hide, gap.cause, gap.file), strict=True))


def _merged(earlier: Row, row: Row) -> Row:
    """A row that has its end stays as it is, since a person may have said that the machine stood still."""
    return earlier if earlier["to"] == row["to"] else earlier | row


def _key(row: Row) -> tuple[str, ...]:
    return row["machine"], row["from"], row["cause"], row["blank_cut"]
