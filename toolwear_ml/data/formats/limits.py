"""How much one file may hold. The limits leave room for 2.5 million rows, 18 million cells and 143 MB."""

from pathlib import Path

from toolwear_ml.errors import InputError

MAX_BYTES = 512 * 2**20
MAX_WORKBOOK_BYTES = 32 * 2**20
MAX_ROWS = 25_000_000
MAX_COLUMNS = 4096
MAX_CELLS = 100_000_000
_SPLIT = "Split it into a file for each cut. If it is plain text with many cuts, set split_cuts = true instead."


def require_within_limits(path: Path, *, size: int = 0, rows: int = 0, columns: int = 0, cells: int = 0) -> None:
    """Refuse a file that holds too much. `size` is in bytes, after decompression."""
    for exceeded, limit, remedy in (
        (columns > MAX_COLUMNS, f"{MAX_COLUMNS:,} columns", "If its channels are saved as rows, save them as columns."),
        (rows > MAX_ROWS, f"{MAX_ROWS:,} rows", _SPLIT),
        (size > MAX_BYTES, f"{MAX_BYTES >> 20} MB", _SPLIT),
        (max(cells, rows * columns) > MAX_CELLS, f"{MAX_CELLS:,} cells", _SPLIT),
    ):
        if exceeded:
            raise InputError(f"{path} holds more than {limit}. {remedy}")
