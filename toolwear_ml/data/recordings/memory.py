"""Remembers what was found in each recording, so that a watched folder costs only the rows that are new."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Protocol

from pydantic import BaseModel, ValidationError
from xxhash import xxh3_128_hexdigest

from toolwear_ml.data.formats.isolated import file_version
from toolwear_ml.data.formats.signal_file import is_text
from toolwear_ml.data.recordings.files import RecordingFile, open_recording
from toolwear_ml.data.recordings.finding import Findings, find_cuts
from toolwear_ml.errors import InputError
from toolwear_ml.signals.passes import Contrast, Pace

NOTES = "recordings"
# Raise it when the same rows would give other cuts.
_VERSION = 2
_LEAST_GROWTH = 0.1


class NoSampleRate(InputError):
    """Neither the settings nor the recording give one."""


class Notes(Protocol):
    """Texts by name, which outlive the process."""

    def read(self, name: str) -> str | None: ...

    def write(self, name: str, text: str) -> None: ...


class Scan(BaseModel):
    """The findings in one `version` of a file, which had `settled` or was still being written."""

    version: tuple[int, ...] = ()
    size: int = 0
    settled: bool = False
    sample_rate_hz: float = 0
    findings: Findings = Findings()
    usual: Contrast | None = None


@dataclass(frozen=True)
class Scanner:
    """`rate_hz` and `rpm` are the folder's settings. `ready` says whether a file has settled, where any may grow."""

    rate_hz: float | None
    rpm: float | None
    ready: Callable[[Path], bool] | None
    notes: Notes | None

    def scan(self, path: Path, usual: Contrast | None) -> Scan:
        """Return a recording's cuts. Pending ones are taken only from a file that has settled, and then kept.

        `usual` is what told cutting from air in the recordings before it.
        """
        name = f"{NOTES}/{xxh3_128_hexdigest(repr((_VERSION, str(path), self.rate_hz, self.rpm)).encode())}.json"
        version, settled = file_version(path), not self.ready or self.ready(path)
        known = _parsed(None if self.notes is None else self.notes.read(name))
        if usual and not known.usual and not known.findings.final:
            known = Scan()
        if known.version == version and (known.settled or not settled):
            return known
        found = self._continued(known, path, version, settled, usual)
        if self.notes is not None and found is not known:
            self.notes.write(name, found.model_dump_json())
        return found

    def _continued(
        self, known: Scan, path: Path, version: tuple[int, ...], settled: bool, usual: Contrast | None
    ) -> Scan:
        size, earlier = path.stat().st_size, known.findings
        if not settled:
            # The rows of an unfinished cut are read again each time, so that waits until they are a tenth more.
            unfinished = known.size - (earlier.place.offset if earlier.place else 0)
            if not is_text(path) or path.suffix.lower() == ".gz" or 0 <= size - known.size < _LEAST_GROWTH * unfinished:
                return known
        recording = open_recording(path)
        if not (rate_hz := self.rate_hz or recording.signals(recording.head).sample_rate_hz):
            raise NoSampleRate(f"{path} does not state its sample rate. Give sample_rate_hz in toolwear.toml.")
        if not _still_holds(recording, earlier, has_grown=size > known.size):
            earlier = Findings()
        findings = find_cuts(recording, Pace.of(rate_hz, self.rpm), earlier, usual)
        if not settled:
            waiting = (*earlier.final, *earlier.pending)[len(findings.final) :]
            findings = findings.model_copy(update={"pending": waiting})
        return Scan(version=version, size=size, settled=settled, sample_rate_hz=rate_hz, findings=findings, usual=usual)


@lru_cache(maxsize=256)
def _parsed(note: str | None) -> Scan:
    try:
        return Scan.model_validate_json(note or "{}")
    except ValidationError:
        return Scan()


def _still_holds(recording: RecordingFile, findings: Findings, has_grown: bool) -> bool:
    """Return whether the cuts are where they were. Of a file that has grown, the first and the newest tell."""
    parts = (*findings.final, *findings.pending)
    spans = [part.span for part in (parts[:1] + parts[-1:] if has_grown else parts)]
    return bool(spans) and all(recording.digest(span.start, span.stop) == span.digest for span in spans)
