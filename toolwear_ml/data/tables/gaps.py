"""Reads the collector's `gaps.csv`: how many cuts each tool may have made while its machine was not heard."""

import statistics
from bisect import bisect_right
from collections.abc import Collection
from datetime import datetime
from itertools import pairwise
from pathlib import Path

from toolwear_ml.data.formats.delimited import read_table
from toolwear_ml.data.listing import Cutter
from toolwear_ml.errors import InputError
from toolwear_ml.records import Fault, Unseen

_COLUMNS = ("machine", "from", "to", "mayhidecuts")
_RECENT_CUTS = 20


def read_gaps(path: Path, cutters: Collection[Cutter]) -> list[Fault]:
    """Return a fault on the last cut before each gap that has room for more, at that cutter's pace until then."""
    try:
        gaps = _hiding(path)
    except (InputError, ValueError) as error:
        return [Fault("ignored_files", f"{path} is not as the collector wrote it, and is not read: {error}")]
    faults: list[Fault] = []
    for cutter in cutters:
        own = [(start, end) for name, start, end in gaps if cutter.name.startswith(f"{name}/")]
        if not own:
            continue
        began = sorted((time.timestamp(), cut) for cut, time in cutter.times.items())
        starts = [time for time, _ in began]
        for start, end in own:
            made = bisect_right(starts, start)
            recent = starts[max(0, made - _RECENT_CUTS) : made]
            paces = [later - earlier for earlier, later in pairwise(recent)] or [start - time for time in recent]
            if paces and (most := int((end - start) / max(statistics.median(paces), 1))):
                message = (
                    f"{cutter.name} may have made up to {most} more cuts in the {(end - start) / 60:.0f} minutes "
                    "after this one, when its machine was not heard."
                )
                faults.append(Unseen("unseen_cuts", message, cutter.name, began[made - 1][1], most=most))
    return faults


def _hiding(path: Path) -> list[tuple[str, float, float]]:
    """Return the machine, start and end of each gap that may hide cuts."""
    table = read_table(path, _COLUMNS)
    columns = [at for key in _COLUMNS if (at := table.column_named({key})) is not None]
    return [
        (machine, datetime.fromisoformat(start).timestamp(), datetime.fromisoformat(end).timestamp())
        for machine, start, end, may_hide in zip(*map(table.texts, columns), strict=True)
        if may_hide.lower() not in ("", "no")
    ]
