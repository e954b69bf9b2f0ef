"""Gathers a cutter's faults into episodes, so that thirty drifting cuts are one line and not thirty."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from math import inf

from toolwear_ml.records import Fault

_LONGEST_PAUSE = 2


@dataclass
class Episode:
    """Like faults on neighbouring cuts, in the words of the newest. A fault of no cut has no span."""

    kind: str
    message: str
    first: int | None
    last: int | None


def episodes(faults: Iterable[Fault]) -> list[Episode]:
    """Of one cutter: those of no cut, then the newest first."""
    found: list[Episode] = []
    newest: dict[tuple[str, str], Episode] = {}
    for fault in sorted(dict.fromkeys(faults), key=lambda fault: fault.cut or 0):
        subject = fault.kind, fault.channel or re.sub(r"[\d.,]+", "", fault.message)
        open_ = newest.get(subject)
        if open_ and open_.last is not None and fault.cut and fault.cut - open_.last <= _LONGEST_PAUSE + 1:
            open_.last, open_.message = fault.cut, fault.message
        else:
            newest[subject] = Episode(fault.kind, fault.message, fault.cut, fault.cut)
            found.append(newest[subject])
    return sorted(found, key=lambda episode: -inf if episode.last is None else -episode.last)
