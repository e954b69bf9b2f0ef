"""Gets the UTF-8 text of a table out of a plain file, a gzipped one or a workbook."""

import gzip
import io
import os
import zlib
from codecs import BOM_UTF8, getincrementaldecoder
from collections.abc import Collection
from pathlib import Path

from toolwear_ml.data.formats import limits
from toolwear_ml.data.formats.isolated import CUT_FORMATS, WORKBOOK, read_variables
from toolwear_ml.data.formats.text_layout import separator_of_header
from toolwear_ml.data.spelling import listed
from toolwear_ml.errors import InputError

_UNSUPPORTED_FORMATS = {
    ".xls": "Excel 97",
    ".ods": "OpenDocument",
    ".dwd": "binary DynoWare",
    ".npy": "NumPy",
    ".npz": "NumPy",
    ".wav": "WAV",
    ".zip": "ZIP",
}
HEAD_BYTES = 2**17
HEAD_LINES = 200


def unsupported_format(path: Path) -> str | None:
    """Return the message for a file of a known format that is not read."""
    suffix = Path(path.name.lower().removesuffix(".gz")).suffix
    if path.suffix.lower() == ".gz" and suffix in (*CUT_FORMATS, WORKBOOK):
        return f"{path}: only text is read gzipped. Unpack it."
    kind = _UNSUPPORTED_FORMATS.get(suffix)
    return kind and f"{path}: {kind} files are not supported. Export or unpack it to CSV."


def read_sheet(path: Path, keys: Collection[str]) -> bytes:
    """Return the text of the workbook's one sheet whose header has one of `keys`."""
    sheets = {sheet.name: sheet.values for sheet in read_variables(path) if isinstance(sheet.values, list)}
    tables = [name for name, lines in sheets.items() if separator_of_header(lines[:HEAD_LINES], keys)] or list(sheets)
    if len(tables) > 1:
        raise InputError(f"{path} has tables on the sheets {listed(tables)}. Keep one of them in this workbook.")
    return "\n".join(sheets[tables[0]] if tables else ()).encode(errors="replace")


def read_utf8(path: Path, head_only: bool) -> bytes:
    """Return the text without a byte-order mark, and with every line ending in a line feed."""
    if message := unsupported_format(path):
        raise InputError(message)
    if path.suffix.lower() == WORKBOOK:
        raise InputError(f"{path}: a workbook may hold wear or conditions, but no cut. Export a cut as CSV.")
    try:
        data = _read_bytes(path, head_only).removeprefix(BOM_UTF8)
        if not data.isascii():
            getincrementaldecoder("utf-8")().decode(data, final=not head_only)
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise InputError(f"{path}, line {line} is not UTF-8 text. Save the file as CSV in UTF-8.") from error
    except (OSError, EOFError, zlib.error) as error:
        cause = getattr(error, "strerror", None) or error
        raise InputError(f"{path} cannot be read: {cause}. Check the path, or copy the file again.") from error
    if b"\0" in data[:HEAD_BYTES].rstrip(b"\0"):
        raise InputError(f"{path} is not UTF-8 text. Save the file as CSV in UTF-8.")
    return data.replace(b"\r\n", b"\n").replace(b"\r", b"\n") if b"\r" in data else data


def _read_bytes(path: Path, head_only: bool) -> bytes:
    packed = path.suffix.lower() == ".gz"
    with gzip.open(path) if packed else path.open("rb") as file:
        if head_only:
            return file.read(HEAD_BYTES + 8)
        limits.require_within_limits(path, size=path.stat().st_size)
        if not packed:
            return file.read()
        # The size at a gzip file's end is noise if it was cut short, so it is confirmed, keeping nothing.
        if _size_in_gzip_trailer(path) > limits.MAX_BYTES:
            limits.require_within_limits(path, size=file.seek(limits.MAX_BYTES + 1))
            file.seek(0)
        data = io.BytesIO()
        while data.write(file.read(2**22)):
            limits.require_within_limits(path, size=data.tell())
        return data.getvalue()


def _size_in_gzip_trailer(path: Path) -> int:
    with path.open("rb") as file:
        file.seek(max(file.seek(0, os.SEEK_END) - 4, 0))
        return int.from_bytes(file.read(), "little")
