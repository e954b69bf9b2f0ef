"""Where long recordings show that a tool may have made more cuts than were found in them."""

from bisect import bisect_left
from collections import defaultdict, deque
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from toolwear_ml.data.recordings.finding import Part, PassedOver
from toolwear_ml.records import UNCOUNTED_CUTS, Fault, Unseen

_RECENT_CUTS, _FEWEST_PEERS, _TOO_LONG = 20, 2, 2.5
_REMEDY = "Record a counter that steps with every cut."


class Uncounted(NamedTuple):
    """Up to `most` cuts of that tool may follow the folder's first so many."""

    after: int
    tool: str | None
    most: int
    message: str


def passed_over(file: Path, found: PassedOver, after: int) -> Uncounted:
    message = (
        f"{file}: the rows after line {found.line:,} are missing, or are more than air and less than a cut, "
        f"for as long as {found.cuts} cuts take. {_REMEDY}"
    )
    return Uncounted(after, found.tool, found.cuts, message)


def missed(parts: Sequence[Part], files: Sequence[Path]) -> Iterator[Uncounted]:
    """Yield the cuts that are long enough to be several, and the leaps of a counter that was counting by one."""
    lengths = defaultdict[str | None, deque[int]](lambda: deque(maxlen=_RECENT_CUTS))
    count, step = None, 0
    for at, (part, file) in enumerate(zip(parts, files, strict=True)):
        place, earlier = f"{file}, line {part.span.line:,}", lengths[part.marks.tool]
        if len(earlier) >= _FEWEST_PEERS and part.rows >= _TOO_LONG * max(earlier):
            times = round(part.rows / max(earlier))
            message = f"{place}: this cut is as long as {times} earlier ones, and counts as one. {_REMEDY}"
            yield Uncounted(at + 1, part.marks.tool, times - 1, message)
        earlier.append(part.rows)
        counter = part.marks.counter or ""
        # A counter may rest at 0 between two parts.
        if not counter.isdecimal() or (now := int(counter[-18:])) in (0, count):
            continue
        if count is not None and step == 1 and now > count + 1:
            message = f"{place}: the counter leaps from {count} to {now}, so the parts between were not recorded."
            yield from (Uncounted(at, tool, now - count - 1, message) for tool in lengths)
        count, step = now, 0 if count is None else now - count


def faults_of(name: str, tool: str | None, parts: Sequence[Part], uncounted: list[Uncounted]) -> tuple[Fault, ...]:
    """Return one tool's share as faults, each on its last cut before the place, or else on its first."""
    places = [at for at, part in enumerate(parts) if part.marks.tool == tool]
    return tuple(
        Unseen(UNCOUNTED_CUTS, each.message, name, max(bisect_left(places, each.after), 1), most=each.most)
        for each in uncounted
        if each.tool == tool
    )
