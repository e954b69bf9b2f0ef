"""Reads the collector's `gaps.csv`: how many cuts each tool may have made while its machine was not heard."""

import statistics
from bisect import bisect_left, bisect_right
from collections.abc import Collection
from datetime import datetime
from itertools import pairwise
from pathlib import Path

from toolwear_ml.data.formats.delimited import read_table
from toolwear_ml.data.listing import Cutter
from toolwear_ml.errors import InputError
from toolwear_ml.records import UNREAD_RECORDING, UNSEEN_CUTS, Fault, Unseen
from toolwear_ml.tools import Change

_COLUMNS = ("machine", "from", "to", "mayhidecuts", "blankcut")
_RECENT_CUTS = 20


def read_gaps(path: Path, cutters: Collection[Cutter], changes: Collection[Change]) -> list[Fault]:
    """Return a fault on the last cut before each gap that has room for more, at that cutter's pace until then.

    A tool that is first heard after a gap may have gone in during it, and made those cuts and the blank ones.
    """
    try:
        gaps = _ended(path) if path.stat().st_size else []
    except (InputError, OSError, ValueError) as error:
        message = f"{path} is not as the collector wrote it ({error}), so cuts may be missing. Repair or remove it."
        return [Fault(UNREAD_RECORDING, message, cutter.name) for cutter in cutters]
    faults: list[Fault] = []
    for cutter in cutters:
        own = [gap for name, gap in gaps if cutter.name.startswith(f"{name}/")]
        if not own:
            continue
        began = sorted((time.timestamp(), cut) for cut, time in cutter.times.items())
        starts = [time for time, _ in began]
        removals = {change.cut for change in changes if change.cutter == cutter.name}
        for start, end, may_hide in own:
            made, resumed = bisect_right(starts, start), bisect_left(starts, end)
            recent = starts[max(0, made - _RECENT_CUTS) : made]
            paces = [later - earlier for earlier, later in pairwise(recent)] or [start - time for time in recent]
            most = int((end - start) / max(statistics.median(paces), 1)) if paces and may_hide else 0
            if most:
                faults.append(_unseen(cutter, began[made - 1][1], most, end - start, "after"))
            if 0 < resumed < len(began) and began[resumed - 1][1] in removals and (most := most + resumed - made) > 0:
                faults.append(_unseen(cutter, began[resumed][1], most, end - start, "before"))
    return faults


def _unseen(cutter: Cutter, cut: int, most: int, seconds: float, side: str) -> Unseen:
    message = (
        f"{cutter.name} may have made up to {most} more cuts in the {seconds / 60:.0f} minutes "
        f"{side} this one, when its machine was not heard."
    )
    return Unseen(UNSEEN_CUTS, message, cutter.name, cut, most=most)


def _ended(path: Path) -> list[tuple[str, tuple[float, float, bool]]]:
    """Return the machine, start and end of each gap in its feed that is over, and whether it may hide cuts."""
    table = read_table(path, _COLUMNS)
    columns = [at for key in _COLUMNS if (at := table.column_named({key})) is not None]
    if len(columns) < len(_COLUMNS):
        raise ValueError("it lacks one of the columns machine, from, to, may_hide_cuts and blank_cut")
    return [
        (machine, (_seconds(start), _seconds(end), may_hide.lower() not in ("", "no")))
        for machine, start, end, may_hide, blank_cut in zip(*map(table.texts, columns), strict=True)
        if end and not blank_cut
    ]


def _seconds(time: str) -> float:
    return datetime.fromisoformat(time).timestamp()
