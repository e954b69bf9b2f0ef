import uuid
from pathlib import Path


def write_atomically(file: Path, text: str) -> None:
    """A reader sees the old file or the new one, never part of either."""
    file.parent.mkdir(parents=True, exist_ok=True)
    draft = file.with_name(f".writing-{uuid.uuid4().hex}")
    try:
        draft.write_text(text, encoding="utf-8")
        draft.replace(file)
    finally:
        draft.unlink(missing_ok=True)
