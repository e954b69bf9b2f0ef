"""Looks at the heads of a few files to learn a folder's channels and to see that its cutters agree."""

from collections import Counter
from collections.abc import Collection, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import lru_cache
from itertools import islice
from pathlib import Path

from toolwear_ml.data.container import file_behind
from toolwear_ml.data.cuts import as_recording
from toolwear_ml.data.formats.isolated import file_version
from toolwear_ml.data.formats.signal_file import SignalFile
from toolwear_ml.data.layouts import read_signals
from toolwear_ml.data.listing import Cutter
from toolwear_ml.data.spelling import name_key
from toolwear_ml.data.tables.summaries import check_summary_channels, summary_channels
from toolwear_ml.errors import InputError
from toolwear_ml.rig import Rig

_FEW_CUTTERS, _HEADS_KEPT = 8, 2**14


@dataclass(frozen=True)
class Survey:
    """What most of the files say of themselves."""

    channels: tuple[str, ...] | None
    columns: int
    sample_rate_hz: float | None
    heads: dict[str, list[SignalFile]]


def survey(cutters: Collection[Cutter]) -> Survey:
    """Return what the first rows of a few cuts of each cutter say."""
    each = 3 if len(cutters) <= _FEW_CUTTERS else 1
    heads = {cutter.name: list(islice(_readable_heads(cutter), each)) for cutter in cutters}
    files = [file for found in heads.values() for file in found]
    paths = [path for cutter in cutters for path in cutter.cuts.values()]
    headers = [file.names for file in files if file.names]
    if paths and not files and not any(cutter.summary_file for cutter in cutters):
        read_signals(paths[0], head_only=True)  # Nothing is readable, so let the first file say why.
    columns = Counter(len(as_recording(file).channels) for file in files).most_common(1)
    if 2 * len(headers) < len(files) or not files:
        headers = _summary_headers([cutter.summary_file for cutter in cutters if cutter.summary_file])
    votes = Counter(frozenset(map(name_key, names)) for names in headers)
    rates = Counter(file.sample_rate_hz for file in files if file.sample_rate_hz).most_common(1)
    return Survey(
        channels=max(headers, key=lambda names: votes[frozenset(map(name_key, names))], default=None),
        columns=columns[0][0] if columns else 0,
        sample_rate_hz=rates[0][0] if rates else None,
        heads=heads,
    )


def require_agreement(cutter: Cutter, seen: Survey, rig: Rig) -> None:
    """Refuse a cutter none of whose sampled cuts fits the rig. A single odd cut is set aside when loaded."""
    if cutter.summary_file:
        check_summary_channels(cutter.summary_file, rig.channels)
    disagreements = []
    for files in (seen.heads[cutter.name], _readable_heads(cutter)):
        for file in files:
            try:
                as_recording(file, rig.channels, rig.sample_rate_hz)
                return
            except InputError as error:
                disagreements.append(error)
    if disagreements:
        raise InputError(
            f"The cuts of {cutter.name} disagree with the other cutters or the settings. {disagreements[0]}"
        )


def _summary_headers(files: list[Path]) -> list[tuple[str, ...]]:
    headers = []
    for file in files:
        with suppress(InputError):
            headers.append(summary_channels(file))
    # If none is readable, let the first say why.
    return headers or [summary_channels(file) for file in files[:1]]


def _readable_heads(cutter: Cutter) -> Iterator[SignalFile]:
    paths = list(cutter.cuts.values())
    spread = dict.fromkeys((len(paths) - 1) * eighth // 8 for eighth in (0, 4, 8, 2, 6, 1, 3, 5, 7) if paths)
    for at in spread:
        with suppress(InputError):
            yield _head(paths[at], file_version(file_behind(paths[at])))


@lru_cache(maxsize=_HEADS_KEPT)
def _head(path: Path, version: tuple[int, ...]) -> SignalFile:
    """Sensors open a folder every few seconds, so a head is read once for each version of its file."""
    head = read_signals(path, head_only=True)
    return replace(head, columns=[column[:1].copy() for column in head.columns])
