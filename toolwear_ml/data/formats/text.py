"""Gets the UTF-8 text of a table out of a plain file or a gzipped one."""

import gzip
import io
import os
import zlib
from pathlib import Path

from toolwear_ml.data.formats import limits
from toolwear_ml.data.formats.encoding import decode, not_text
from toolwear_ml.data.formats.foreign import refusal_by_suffix
from toolwear_ml.data.formats.isolated import CUT_FORMATS, WORKBOOK
from toolwear_ml.errors import InputError

HEAD_BYTES = 2**17
HEAD_LINES = 200


def unsupported_format(path: Path) -> str | None:
    """Return the message for a file of a known format that is not read."""
    name = path.name.lower()
    suffix = os.path.splitext(name.removesuffix(".gz"))[1]  # noqa: PTH122 (it is asked of every file in a folder)
    if name.endswith(".gz") and suffix in (*CUT_FORMATS, WORKBOOK):
        return f"{path}: only text is read gzipped. Unpack it."
    return refusal_by_suffix(path, suffix)


def read_utf8(path: Path, head_only: bool) -> bytes:
    """Return the text as UTF-8 without a byte-order mark, and with every line ending in a line feed."""
    if message := unsupported_format(path):
        raise InputError(message)
    if path.suffix.lower() == WORKBOOK:
        raise InputError(f"{path}: a workbook may hold wear or conditions, but no cut. Export a cut as CSV.")
    try:
        data = _read_bytes(path, head_only)
    except (OSError, EOFError, zlib.error) as error:
        cause = getattr(error, "strerror", None) or error
        raise InputError(f"{path} cannot be read: {cause}. Check the path, or copy the file again.") from error
    return as_utf8(path, data)


def as_utf8(path: Path, data: bytes) -> bytes:
    """Return some of a file's bytes as `read_utf8` does."""
    if not data.isascii():
        data = decode(path, data).encode()
    if b"\0" in data[:HEAD_BYTES].rstrip(b"\0"):
        raise not_text(path)
    return data.replace(b"\r\n", b"\n").replace(b"\r", b"\n") if b"\r" in data else data


def _read_bytes(path: Path, head_only: bool) -> bytes:
    packed = path.suffix.lower() == ".gz"
    with gzip.open(path) if packed else path.open("rb") as file:
        if head_only:
            return _whole_characters(file.read(4 * HEAD_BYTES))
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


def _whole_characters(head: bytes) -> bytes:
    """Return over `HEAD_BYTES` of text. Each encoding may end at an even length, before a byte below 128."""
    return head[: next((at for at in range(3 * HEAD_BYTES, len(head), 2) if head[at] < 128), len(head))]


def _size_in_gzip_trailer(path: Path) -> int:
    with path.open("rb") as file:
        file.seek(max(file.seek(0, os.SEEK_END) - 4, 0))
        return int.from_bytes(file.read(), "little")
