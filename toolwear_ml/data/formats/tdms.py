"""Reads NI TDMS through npTDMS."""

import os
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO

from nptdms import TdmsFile

from toolwear_ml.data.formats.limits import require_within_limits
from toolwear_ml.data.formats.variable import Variable, attributes_of, variable_of

_LEAD_IN_BYTES = 28
_BIG_ENDIAN = 1 << 6


def read(path: Path) -> Iterator[Variable]:
    # Given a path instead, npTDMS would trust a .tdms_index file that lies beside it.
    with path.open("rb") as stream:
        _require_whole_segments(stream)
        stream.seek(0)
        lengths = [len(channel) for group in TdmsFile.read_metadata(stream).groups() for channel in group.channels()]
        require_within_limits(path, rows=max(lengths, default=0), cells=sum(lengths))
        require_within_limits(path, columns=len(lengths))
        stream.seek(0)
        file = TdmsFile.read(stream)
    yield from attributes_of((), file.properties)
    for group in file.groups():
        yield from attributes_of((group.name,), group.properties)
        for channel in group.channels():
            place, stated = (group.name, channel.name), dict(channel.properties)
            # LabVIEW writes an increment of 1 where it was told no timing.
            if stated.get("wf_increment") == 1 or stated.get("wf_xunit_string", "s") not in ("s", ""):
                stated.pop("wf_increment", None)
            yield variable_of(place, channel[:])
            yield from attributes_of(place, stated)


def _require_whole_segments(stream: BinaryIO) -> None:
    """npTDMS reads a file that was cut short as far as it goes, and only logs it."""
    end = os.fstat(stream.fileno()).st_size
    while stream.tell() < end:
        lead_in = stream.read(_LEAD_IN_BYTES)
        if len(lead_in) < _LEAD_IN_BYTES or not lead_in.startswith(b"TDSm"):
            raise ValueError("a segment lacks its start")
        length = int.from_bytes(lead_in[12:20], "big" if lead_in[4] & _BIG_ENDIAN else "little")
        if stream.tell() + length > end:
            raise ValueError("it stops inside a segment")
        stream.seek(length, os.SEEK_CUR)
