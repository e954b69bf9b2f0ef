"""Keeps the numbers that counted cuts were given, when a file comes late or an old one is removed."""

import re
from collections.abc import Callable
from dataclasses import replace
from datetime import UTC
from itertools import count, islice
from pathlib import Path

from toolwear_ml.data.container import file_behind, span_of
from toolwear_ml.data.file_names import split_name
from toolwear_ml.data.layouts.folders import is_dated
from toolwear_ml.data.listing import Cutter

# What each cut is known by and its number, in the order in which the cuts were made.
Numbers = dict[str, int]
# Given the data folder and a cutter, it returns the numbers to use. The function says if new ones may be given.
Numbering = Callable[[Path, Cutter, Callable[[], bool]], Numbers]


def identities(cutter: Cutter) -> list[str]:
    """Return what each cut is known by: its time, or else its file's name."""
    if not _is_known_by_time(cutter):
        return list(map(_name_of, cutter.cuts.values()))
    times = (cutter.times[cut] for cut in cutter.cuts)
    return [(time.astimezone(UTC) if time.tzinfo else time).isoformat(timespec="microseconds") for time in times]


def continues(known: Numbers, cutter: Cutter, is_same_folder: bool) -> bool:
    """Return whether the cutter is the one that these numbers were given to. Its folder may have been moved."""
    present = identities(cutter)
    if not is_same_folder:
        return known.keys() <= set(present)
    if not known.keys().isdisjoint(present):
        return True
    if _is_in_recordings(cutter):
        return _is_next_recording(present[0], next(reversed(known), ""))
    return _is_known_by_time(cutter) and present[0] > max(known, default="")


def extended(known: Numbers, cutter: Cutter) -> Numbers:
    """Return the numbers with the next free one for each new cut. A cut whose file has gone keeps its place."""
    free, present = count(len(known) + 1), identities(cutter)
    if _is_known_by_time(cutter):
        order = sorted({*known, *present})
    else:
        # A new cut goes behind the known one that it follows in the listing.
        places = {identity: (place, 0) for place, identity in enumerate(known)}
        behind = len(known) if known.keys().isdisjoint(present) else -1
        for at, identity in enumerate(present, 1):
            behind = places.setdefault(identity, (behind, at))[0]
        order = sorted(places, key=places.__getitem__)
    return {identity: known.get(identity) or next(free) for identity in order}


def renumbered(cutter: Cutter, numbers: Numbers) -> Cutter:
    """Return the cutter under these numbers, less any cut that has none."""
    new = {cut: numbers[each] for cut, each in zip(cutter.cuts, identities(cutter), strict=True) if each in numbers}
    sequence = tuple(numbers.values())
    return replace(
        cutter,
        cuts={number: cutter.cuts[cut] for cut, number in new.items()},
        times={number: cutter.times[cut] for cut, number in new.items() if cut in cutter.times},
        sequence=() if list(sequence) == sorted(sequence) else sequence,
    )


def _is_known_by_time(cutter: Cutter) -> bool:
    return len(set(cutter.times.values())) == len(cutter.cuts) > 0 and not _is_in_recordings(cutter)


def _is_in_recordings(cutter: Cutter) -> bool:
    return any(map(span_of, islice(cutter.cuts.values(), 1)))


def _name_of(path: Path) -> str:
    """A cut in a long recording is known by its turn there, since its edges may move while it is the newest."""
    if span_of(path):
        file = file_behind(path)
        return f"{file.parent.name if is_dated(file.parent.name) else ''}/{split_name(file.name)[0]}/{path.name}"
    return "/".join(path.parts[-3 if path.name.isdecimal() else -1 :])


def _is_next_recording(name: str, earlier: str) -> bool:
    """Return whether the names differ only in their numbers, and those have risen."""
    ours, theirs = (re.split(r"(\d+)", each.rpartition("/")[0]) for each in (name, earlier))
    return ours[::2] == theirs[::2] and list(map(int, ours[1::2])) > list(map(int, theirs[1::2]))
