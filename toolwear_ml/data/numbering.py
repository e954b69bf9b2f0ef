"""Keeps the numbers that counted cuts were given, when a file comes late or an old one is removed."""

import re
from collections.abc import Callable
from dataclasses import replace
from datetime import UTC, datetime
from itertools import count, pairwise
from pathlib import Path

from toolwear_ml.data.listing import Cutter
from toolwear_ml.data.times import MINUTE

# What each cut is known by and its number, in the order in which the cuts were made.
# That is its name, its time after a tab, or both.
Numbers = dict[str, int]
# Given the data folder and a cutter, it returns the numbers to use. The function says if new ones may be given.
Numbering = Callable[[Path, Cutter, Callable[[], bool]], Numbers]


def identities(cutter: Cutter, known: Numbers | None = None) -> list[str]:
    """Return what each cut is known by, among the `known` ones if it is one of them."""
    if cutter.names:
        return _in_recordings(cutter, known or {})
    if cutter.times:
        return [_identity("", time) for time in cutter.times.values()]
    return [path.name for path in cutter.cuts.values()]


def continues(known: Numbers, cutter: Cutter, is_same_folder: bool) -> bool:
    """Return whether the cutter is the one that these numbers were given to. Its folder may have been moved."""
    present, newest = identities(cutter, known), next(reversed(known), "")
    if not is_same_folder:
        return known.keys() <= set(present)
    if not known.keys().isdisjoint(present):
        return True
    is_later = _stamp(present[0]) > _stamp(newest) > ""
    return is_later or (bool(cutter.names) and _is_next_recording(present[0], newest))


def extended(known: Numbers, cutter: Cutter) -> Numbers:
    """Return the numbers with the next free one for each new cut. A cut whose file has gone keeps its place."""
    free, present = count(len(known) + 1), identities(cutter, known)
    if cutter.times and not cutter.names:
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
    """Return the cutter under these numbers, less any cut that has none.

    A cut whose file has gone keeps its time, so that a table's row by time goes on meaning it.
    """
    listed = zip(cutter.cuts or cutter.times, identities(cutter, numbers), strict=True)
    new = {cut: numbers[each] for cut, each in listed if each in numbers}
    present = {new[cut]: time for cut, time in cutter.times.items() if cut in new}
    times = {number: present.get(number) or _time(each) for each, number in numbers.items()} if present else {}
    sequence = tuple(numbers.values())
    return replace(
        cutter,
        cuts={new[cut]: path for cut, path in cutter.cuts.items() if cut in new},
        names={new[cut]: name for cut, name in cutter.names.items() if cut in new},
        times={number: time for number, time in times.items() if time},
        faults=tuple(replace(fault, cut=new[fault.cut]) for fault in cutter.faults if fault.cut in new),
        sequence=() if list(sequence) == sorted(sequence) else sequence,
    )


def _in_recordings(cutter: Cutter, known: Numbers) -> list[str]:
    """A cut's edges may move while it is the newest, and a logger may rename its file or write a new one over it."""
    own = [_identity(name, cutter.times.get(cut)) for cut, name in cutter.names.items()]
    unclaimed, found = dict.fromkeys(known), dict[str, str]()
    for part in (str, _name, _stamp):
        candidates = {part(each): each for each in unclaimed if part(each)}
        for each in own:
            if each not in found and (match := candidates.get(part(each))) in unclaimed and _are_near(each, match):
                found[each] = match
                del unclaimed[match]
    # Once a recording is cleared away, the next one opens with the rest of a cut that was counted in it.
    if len(own) > 1 and own[0] not in found and own[1] in found and _recording(own[0]) == _recording(own[1]):
        found[own[0]] = {later: earlier for earlier, later in pairwise(known)}.get(found[own[1]], own[0])
    return [found.get(each, each) for each in own]


def _identity(name: str, time: datetime | None) -> str:
    if not time:
        return name
    return f"{name}\t{(time.astimezone(UTC) if time.tzinfo else time).isoformat(timespec='microseconds')}"


def _name(identity: str) -> str:
    return identity.partition("\t")[0]


def _stamp(identity: str) -> str:
    return identity.partition("\t")[2]


def _time(identity: str) -> datetime | None:
    return datetime.fromisoformat(stamp) if (stamp := _stamp(identity)) else None


def _recording(identity: str) -> str:
    return identity.rpartition("/")[0]


def _are_near(one: str, other: str) -> bool:
    ours, theirs = _time(one), _time(other)
    return not (ours and theirs) or abs(ours.replace(tzinfo=None) - theirs.replace(tzinfo=None)) < MINUTE


def _is_next_recording(name: str, earlier: str) -> bool:
    """Return whether the names differ only in their numbers, and those have risen."""
    ours, theirs = (re.split(r"(\d+)", _recording(each)) for each in (name, earlier))
    return ours[::2] == theirs[::2] and list(map(int, ours[1::2])) > list(map(int, theirs[1::2]))
