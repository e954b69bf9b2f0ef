"""Numbers with decimal commas in columns that commas separate, as DynoWare writes them in much of Europe."""

import re
from collections import Counter
from pathlib import Path

from toolwear_ml.data.spelling import is_number
from toolwear_ml.errors import InputError

_FRACTION = r"\d+(?:[eE][-+]?\d+)?"
_WHOLE_NUMBERS = re.compile(rf"[-+]?\d+(, ?[-+]?{_FRACTION})+,?")
_FEWEST_DIGITS_SEEN = 8


def rejoined(lines: list[str], data: bytes) -> bytes | None:
    """Return the text with decimal points, if its first `lines` name a column for each two cells of split numbers."""
    if not (found := _split_rows(lines)):
        return None
    start, width = found
    above = [[cell for cell in line.strip().split(",") if cell.strip()] for line in lines[:start] if line.strip()]
    if not above or 2 * len(above[-1]) != width or any(map(is_number, above[-1])):
        return None
    row = ",".join([rf" ?([-+]?\d+),({_FRACTION})"] * (width // 2))
    joined = ",".join(rf"\g<{at + 1}>.\g<{at + 2}>" for at in range(0, width, 2))
    text, rows = re.subn(rf"(?m)^{row},? *$".encode(), joined.encode(), data)
    # A whole number fills one cell, and then nothing says which. A few such rows may count as broken.
    return text if rows >= 0.99 * (data.rstrip().count(b"\n") - start) else None


def refuse_split_numbers(path: Path, lines: list[str]) -> None:
    """Refuse rows of split numbers, unless a header names every cell."""
    if not (found := _split_rows(lines)):
        return
    start, width = found
    above = [line.strip().rstrip(",") for line in lines[:start] if line.strip()]
    if not above or above[-1].count(",") + 1 != width:
        raise InputError(
            f"{path}, line {start + 1} seems to have decimal commas between commas, so its columns cannot be told "
            "apart. Export it again with decimal points, or with semicolons between the columns."
        )


def _split_rows(lines: list[str]) -> tuple[int, int] | None:
    """Return where such rows start and their usual count of cells, if some cells can only be fractions."""
    rows = {
        at: line.strip() for at, line in enumerate(lines) if "." not in line and _WHOLE_NUMBERS.fullmatch(line.strip())
    }
    if not rows or 2 * len(rows) < sum(bool(line.strip()) for line in lines[min(rows) :]):
        return None
    cells = [row.rstrip(",").split(",") for row in rows.values()]
    width = Counter(map(len, cells)).most_common(1)[0][0]
    columns = list(zip(*(row for row in cells if len(row) == width), strict=True))
    padded = [any(re.match(r"0\d", cell) for cell in column) for column in columns]
    tenths = [set(column) for column in columns[1::2]]
    in_tenths = width % 2 == 0 and all(len(max(seen, key=len)) == 1 for seen in tenths)
    is_split = (any(padded) and not padded[0]) or (in_tenths and min(map(len, tenths)) >= _FEWEST_DIGITS_SEEN)
    return (min(rows), width) if is_split else None
