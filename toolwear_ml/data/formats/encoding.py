"""Turns the bytes of any text file that a user gives into text."""

import math
import tomllib
from pathlib import Path
from typing import Any

from charset_normalizer import from_bytes

from toolwear_ml.errors import InputError

_ENCODINGS = ["utf_8", "utf_16", "cp1252"]


def decode(path: Path, data: bytes) -> str:
    """Return the text in the first encoding that fits, without its byte-order mark."""
    # The library's ranking is made for prose: it takes a table's few symbols for noise, or UTF-8 for Windows-1252.
    fits = from_bytes(data, cp_isolation=_ENCODINGS, threshold=math.inf)
    if not fits:
        raise not_text(path)
    return str(min(fits, key=lambda fit: _ENCODINGS.index(fit.encoding)))


def read_toml(path: Path) -> dict[str, Any]:
    """Return a file of settings, in whichever encoding and line ending an editor saved it."""
    return tomllib.loads("\n".join(decode(path, path.read_bytes()).splitlines()))


def not_text(path: Path) -> InputError:
    """Return the refusal of a file that holds no text."""
    return InputError(
        f"{path} is binary, in an unknown format, or is text in an unknown encoding. Export it as CSV in UTF-8."
    )
