"""Turns a listing whose cuts are long recordings into one whose cuts are their parts."""

import time
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from functools import lru_cache
from pathlib import Path
from statistics import median_low

from toolwear_ml.data.cuts import read_cut
from toolwear_ml.data.file_names import split_name
from toolwear_ml.data.formats.delimited import read_table
from toolwear_ml.data.layouts.folders import is_dated
from toolwear_ml.data.listing import Cutter, Listing
from toolwear_ml.data.recordings.finding import Part
from toolwear_ml.data.recordings.memory import NoSampleRate, Scan, Scanner
from toolwear_ml.data.recordings.uncounted import Uncounted, faults_of, missed, passed_over
from toolwear_ml.data.tables.keys import cutters_of_rows
from toolwear_ml.data.tables.timeline import ROW_KEYS
from toolwear_ml.errors import InputError
from toolwear_ml.records import QUARANTINED, UNREAD_RECORDING, Fault, Reading

_STALL_SECONDS, _ABANDONED_SECONDS = 60, 3600
_FULL_LENGTH, _RECENT_CUTS = 0.97, 20


@dataclass(frozen=True)
class _Cut:
    """`name` and `time` are those of its start, which may lie in the recording before `file`."""

    file: Path
    number: int
    part: Part
    name: str
    time: datetime | None

    @property
    def path(self) -> Path:
        return self.part.span.path_in(self.file, self.number)


def split_listing(listing: Listing, scanner: Scanner) -> Listing:
    """Return the listing with the cuts of its recordings, and a cutter for each tool that they name."""
    cutters: dict[str, Cutter] = {}
    faults = list(listing.faults)
    unlisted = set(listing.unlisted)
    for name, folder in listing.cutters.items():
        cutters |= (found := _split(folder, scanner, faults) if folder.cuts else {name: folder})
        unlisted |= set() if found else {name}
    return replace(listing, cutters=dict(sorted(cutters.items())), faults=faults, unlisted=unlisted)


def _split(folder: Cutter, scanner: Scanner, faults: list[Fault]) -> dict[str, Cutter]:
    cuts: list[_Cut] = []
    notes: list[Fault] = []
    uncounted: list[Uncounted] = []
    usual = None
    for number, file in folder.cuts.items():
        try:
            scan = scanner.scan(file, usual)
        except NoSampleRate:
            raise
        except (InputError, OSError) as error:
            if not _may_be_starting(file, scanner):
                notes.append(Fault(UNREAD_RECORDING, f"{error} Until then, its cuts are not counted."))
            continue
        usual, before = scan.findings.contrast or usual, len(cuts)
        if own := list(_cuts_of(file, scan, folder.times.get(number))):
            _extend(cuts, own, scan.sample_rate_hz)
        elif scan.settled and not scan.findings.passed_over and not _may_be_starting(file, scanner):
            message = f"No cut was found in {file}. If the tool did cut, record the air between cuts or a part counter."
            notes.append(Fault("no_cuts_found", message))
        rows = [cut.part.row for cut in cuts[before:]]
        uncounted += [
            passed_over(file, each, before + bisect_left(rows, each.row)) for each in scan.findings.passed_over
        ]
    if cuts and not _is_whole(cuts, is_watched=bool(scanner.ready)):
        last = cuts.pop()
        message = f"{last.file} ends in mid-cut. The cut from line {last.part.span.line:,} on counts once it has ended."
        notes += [] if scanner.ready else [Fault("unfinished_cut", message)]
    by_name: dict[str, list[_Cut]] = defaultdict(list)
    for cut in cuts:
        by_name["/".join(filter(None, (folder.name, cut.part.marks.tool)))].append(cut)
    if folder.wear_file and len(by_name) > 1 and not _names_cutters(folder.wear_file, list(by_name)):
        message = f"{folder.wear_file} is not read: give it a `cutter` column with names such as {min(by_name)}."
        notes.append(Reading(QUARANTINED, message))
        folder = replace(folder, wear_file=None)
    faults += [replace(note, cutter=name) for note in notes for name in by_name or [folder.name]]
    parts = [cut.part for cut in cuts]
    uncounted += missed(parts, [cut.file for cut in cuts])
    return {
        name: _cutter(name, folder, own, faults_of(name, own[0].part.marks.tool, parts, uncounted))
        for name, own in by_name.items()
    }


def _names_cutters(wear_file: Path, names: list[str]) -> bool:
    with suppress(InputError):
        return not set(names).isdisjoint(cutters_of_rows(read_table(wear_file, ROW_KEYS), names) or ())
    return False


def _cuts_of(file: Path, scan: Scan, began: datetime | None) -> Iterator[_Cut]:
    """A cut is named by its turn in its recording, since its edges may move while it is the newest."""
    recording = f"{file.parent.name if is_dated(file.parent.name) else ''}/{split_name(file.name)[0]}"
    for number, part in enumerate((*scan.findings.final, *scan.findings.pending), 1):
        start = part.time or (began and began + timedelta(seconds=part.row / scan.sample_rate_hz))
        yield _Cut(file, number, part, f"{recording}/{number}", start)


def _extend(cuts: list[_Cut], following: list[_Cut], rate_hz: float) -> None:
    """Add the next recording's cuts, less what is there already."""
    if repeated := _repeated(cuts, following, rate_hz):
        for earlier, later in repeated.items():
            cuts[earlier] = _longer(cuts[earlier], following[later])
        cuts += following[max(repeated.values()) + 1 :]
    else:
        cuts[-1:] = _joined(cuts, following) if cuts else following


def _repeated(cuts: list[_Cut], following: list[_Cut], rate_hz: float) -> dict[int, int]:
    """Return each cut that the next recording holds again, as exports that overlap do, with its place there."""
    if not (cuts and cuts[-1].time and following[0].time):
        return {}
    ours, theirs = ([cut.time.timestamp() if cut.time else 0 for cut in each] for each in (cuts, following))
    repeated = {}
    for at, cut in enumerate(following):
        middle = theirs[at] + cut.part.rows / rate_hz / 2
        earlier = bisect_left(ours, middle) - 1
        if earlier >= 0 and theirs[at] < ours[earlier] + cuts[earlier].part.rows / rate_hz - 1:
            repeated[earlier] = at
    # A clock that was put back repeats the times alone.
    pairs = [(cuts[earlier].path, following[later].path) for earlier, later in repeated.items()]
    return repeated if pairs and _have_rows_in_common(*pairs[len(pairs) // 2]) else {}


@lru_cache(maxsize=1024)
def _have_rows_in_common(*paths: Path) -> bool:
    shorter, longer = sorted((read_cut(path).values.T for path in paths), key=len)
    return shorter[len(shorter) // 3 : 2 * len(shorter) // 3 + 1].tobytes() in longer.tobytes()


def _longer(earlier: _Cut, later: _Cut) -> _Cut:
    """Return the longer of two pieces of one cut, known as the earlier was."""
    return earlier if earlier.part.rows >= later.part.rows else replace(later, name=earlier.name, time=earlier.time)


def _joined(cuts: list[_Cut], following: list[_Cut]) -> list[_Cut]:
    """Return the last cut and the next recording's. Of a cut that runs on into that, the longer piece is kept."""
    *earlier, last = cuts
    ours, theirs = last.part, following[0].part
    runs_on = theirs.opens and theirs.marks == ours.marks and ours.ending != "left"
    # Two whole cuts with no air around them look the same, but are too long to be one.
    usual = median_low(_lengths(earlier, ours) or [max(ours.rows, theirs.rows)])
    if not runs_on or ours.rows + theirs.rows > 1.5 * usual:
        return [last, *following]
    return [_longer(last, following[0]), *following[1:]]


def _lengths(cuts: list[_Cut], like: Part) -> list[int]:
    return [each.part.rows for each in cuts if each.part.marks.tool == like.marks.tool][-_RECENT_CUTS:]


def _is_whole(cuts: list[_Cut], is_watched: bool) -> bool:
    """Return whether the cut at the end of the newest recording is over: by its air, its length, or a long silence."""
    *earlier, last = cuts
    if last.part.ending == "left" or (rested := _seconds_untouched(last.file)) > _ABANDONED_SECONDS:
        return True
    lengths = _lengths(earlier, last.part)
    if last.part.ending == "short" or not lengths:
        return last.part.ending != "short" and (not is_watched or rested > _STALL_SECONDS)
    return last.part.rows >= _FULL_LENGTH * (median_low(lengths) if is_watched else min(lengths))


def _may_be_starting(file: Path, scanner: Scanner) -> bool:
    return bool(scanner.ready) and _seconds_untouched(file) < _STALL_SECONDS


def _seconds_untouched(file: Path) -> float:
    with suppress(OSError):
        return time.time() - file.stat().st_mtime
    return 0


def _cutter(name: str, folder: Cutter, cuts: list[_Cut], faults: tuple[Fault, ...]) -> Cutter:
    paths = {number: cut.path for number, cut in enumerate(cuts, 1)}
    names = {number: cut.name for number, cut in enumerate(cuts, 1)}
    times = {number: cut.time for number, cut in enumerate(cuts, 1) if cut.time}
    is_timed = len(times) == len(cuts) and len({each.tzinfo is None for each in times.values()}) == 1
    return replace(
        folder, name=name, cuts=paths, times=times if is_timed else {}, counted=True, names=names, faults=faults
    )
