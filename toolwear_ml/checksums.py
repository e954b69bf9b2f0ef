"""Checksums of files, and JSON objects that carry their own."""

import hashlib
import json
from pathlib import Path
from typing import Any

_SEAL = b'{"sha256":"'
_SEAL_LENGTH = len(_SEAL) + 64 + len(b'",')


def checksum(file: Path) -> str:
    """Return the SHA-256 of a file's bytes."""
    with file.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()


def seal(text: str) -> str:
    """Return a JSON object's text with a first field, `sha256`, that covers every byte after it."""
    rest = text.removeprefix("{")
    return f'{_SEAL.decode()}{hashlib.sha256(rest.encode()).hexdigest()}",{rest}'


def is_sealed(stored: bytes) -> bool:
    """Return whether every byte is as `seal` wrote it."""
    return stored[:_SEAL_LENGTH] == _SEAL + hashlib.sha256(stored[_SEAL_LENGTH:]).hexdigest().encode() + b'",'


def unseal(stored: bytes) -> dict[str, Any]:
    """Return the object that `seal` wrote, or raise ValueError if any byte has changed.

    An object of `format` 1 was written without a checksum, and is taken as it stands.
    """
    content = json.loads(stored)
    if not isinstance(content, dict):
        raise ValueError("it is not a JSON object")
    if content.get("format") == 1 and "sha256" not in content:
        return content
    if not is_sealed(stored):
        raise ValueError("its checksum does not match")
    del content["sha256"]
    return content
