"""Finds the cuts of one long recording, and goes on from where it stopped when the recording has grown.

What is found for good depends only on the rows up to a little past it, so no later row can change it.
"""

from dataclasses import dataclass, field
from datetime import datetime
from itertools import chain, pairwise
from statistics import median_low
from typing import Literal, NamedTuple

import numpy as np
from pydantic import BaseModel, ConfigDict

from toolwear_ml.data.container import Span
from toolwear_ml.data.recordings.files import Place, RecordingFile
from toolwear_ml.data.recordings.marks import NO_TOOL, Marks
from toolwear_ml.data.recordings.rows import Rows, Stretch
from toolwear_ml.signals.passes import KNOCK_BLOCKS, Blocks, Contrast, Pace, loud_runs, repeats, seam

_FIRST_LOOK, _LOOK_GROWTH, _MOST_BLOCKS = 32, 1.25, 2**17
_SCRAP_SHARE, _WHOLE_SHARE, _RECENT_CUTS = 0.1, 0.8, 5
_FAINT_JUMP, _PLAIN_JUMP = 3, 100
_LONGEST_PASSES = 3

# How a cut ends: the tool has left the work, or the file stops with no sign of that, or clearly in mid-cut.
Ending = Literal["left", "unsure", "short"]


class Part(BaseModel):
    """One cut of a recording. It `opens` the recording if it may have begun in the one before."""

    model_config = ConfigDict(frozen=True)

    span: Span
    row: int
    rows: int
    marks: Marks
    time: datetime | None
    opens: bool
    ending: Ending


class PassedOver(NamedTuple):
    """The rows from this one to the next cut are neither air nor a cut, for as long as `cuts` usual ones take."""

    row: int
    line: int
    tool: str | None
    cuts: int


class Findings(BaseModel):
    """`final` cuts stay as they are. `pending` ones are those that follow if the file ends where it does now.

    The search goes on at `place`, with those `marks` and that `contrast`.
    """

    model_config = ConfigDict(frozen=True)

    final: tuple[Part, ...] = ()
    pending: tuple[Part, ...] = ()
    passed_over: tuple[PassedOver, ...] = ()
    place: Place | None = None
    marks: Marks = Marks()
    contrast: Contrast | None = None


def find_cuts(recording: RecordingFile, pace: Pace, earlier: Findings, usual: Contrast | None) -> Findings:
    """Return the recording's cuts, reading only what follows the `earlier` findings.

    `usual` is the contrast of the recordings before it, for one that does not hold both cutting and air.
    """
    rows = Rows(recording, start := earlier.place or recording.start)
    passed_over = [each for each in earlier.passed_over if each.row < start.row]
    search = _Search(recording, pace, rows, list(earlier.final), passed_over, earlier, usual)
    for stretch, following in pairwise(chain(rows.stretches(earlier.marks), [None])):
        if stretch and stretch.marks.tool != NO_TOOL:
            if stretch.marks.counter:
                search.take_whole(stretch, following)
            else:
                search.split_by_air(stretch)
        if following and not search.pending:
            search.state = Findings(place=rows.place(following.start), marks=following.marks)
    found = {"final": tuple(search.final), "pending": tuple(search.pending), "passed_over": tuple(passed_over)}
    return search.state.model_copy(update=found)


class _Pass(NamedTuple):
    start: int
    stop: int
    is_final: bool
    opens: bool
    has_left: bool


@dataclass
class _Search:
    recording: RecordingFile
    pace: Pace
    rows: Rows
    final: list[Part]
    passed_over: list[PassedOver]
    state: Findings
    usual: Contrast | None
    pending: list[Part] = field(default_factory=list)

    def take_whole(self, stretch: Stretch, following: Stretch | None = None) -> None:
        """Take a stretch for one cut, unless it is a scrap between two changes, or only air."""
        rows = (stretch.stop or 0) - stretch.start
        before = [part for part in chain(self.final[-256:], self.pending) if part.marks.tool == stretch.marks.tool]
        usual = median_low([part.rows for part in before[-_RECENT_CUTS:]] or [0])
        if rows < max(_SCRAP_SHARE * usual, self.pace.shortest_pass * self.pace.width):
            return
        ending: Ending | None = "left"
        is_final = stretch.closed and not self.pending
        # A counter may run before the first part and after the last, or rest at 0 between two.
        if not stretch.closed or not stretch.start or stretch.marks.counter == "0":
            if before:
                own = Rows(self.recording, Place(before[-1].span.start, before[-1].span.line, before[-1].row))
                peer = self._blocks(own, before[-1].row, before[-1].row + before[-1].rows)
            elif following and following.marks.tool == stretch.marks.tool:
                peer, is_final = self._blocks(self.rows, following.start, following.stop), following.closed
            else:
                peer = self._blocks(self.rows, stretch.start, stretch.start)
            ending = self._ending(self._blocks(self.rows, stretch.start, stretch.stop), peer)
        if ending:
            part = self._part(stretch.start, stretch.start + rows, stretch.marks, not stretch.start, ending)
            part = part.model_copy(update={"ending": "left"}) if stretch.closed else part
            (self.final if is_final else self.pending).append(part)

    def split_by_air(self, stretch: Stretch) -> None:
        """Take each pass for a cut. A tool's stretch whose passes do not repeat is one operation, and one cut."""
        contrast, is_sure, start = self.state.contrast, True, stretch.start
        if not contrast:
            contrast, is_sure, start = self._learn(stretch)
        if not contrast and stretch.marks.tool:
            self.take_whole(stretch)
        elif not contrast:
            contrast, is_sure, start = self.usual, False, stretch.start
        while contrast and (found := self._next_pass(start, stretch, contrast)):
            self._look_between(start, found.start, stretch, contrast)
            part = self._part(
                found.start, found.stop, stretch.marks, found.opens, "left" if found.has_left else "unsure"
            )
            if is_sure and found.is_final:
                self.final.append(part)
                self.state = Findings(place=self.rows.place(found.stop), marks=stretch.marks, contrast=contrast)
            else:
                self.pending.append(part)
            start = found.stop
        if contrast:
            self._look_between(start, None, stretch, contrast)

    def _look_between(self, start: int, stop: int | None, stretch: Stretch, contrast: Contrast) -> None:
        """Note what may be cuts that are too light or too short to be found, or that the sensors missed."""
        stirred, unknown, longest = [np.zeros(0, bool)], 0, _LONGEST_PASSES * contrast.usual_pass
        for batch in self.rows.blocks(start, stretch.stop if stop is None else stop, self.pace):
            stirred.append(contrast.stirred(batch))
            unknown += int(contrast.unknown(batch).sum())
        lengths = np.diff(loud_runs(np.concatenate(stirred), self.pace))
        blocks = lengths[(lengths >= self.pace.shortest_pass) & (lengths <= longest)].sum()
        # A feed that is down beside a time of rest is taken for a machine that was switched off.
        is_working = start and stop is not None and sum(map(len, stirred)) - unknown <= longest
        if cuts := round((blocks + (unknown if is_working else 0)) / contrast.usual_pass):
            self.passed_over.append(PassedOver(start, self.rows.place(start).line, stretch.marks.tool, cuts))

    def _learn(self, stretch: Stretch) -> tuple[Contrast | None, bool, int]:
        """Return what tells air in this stretch, whether later rows can no longer change that, and where cuts begin."""
        pace, start, look, is_tool = self.pace, stretch.start, _FIRST_LOOK, bool(stretch.marks.tool)
        seen = self._blocks(self.rows, start, start)
        for batch in self.rows.blocks(start, stretch.stop, pace):
            seen = np.hstack([seen, batch])
            while look <= seen.shape[1]:
                if contrast := Contrast.learn(seen[:, :look], pace):
                    passes = contrast.passes(seen[:, :look], pace)
                    ended = passes[passes[:, 1] + pace.shortest_air(contrast.usual_pass) <= look]
                    are_cuts = repeats(ended) or (len(ended) > 2 and not is_tool)
                    is_last_look = len(ended) > 0 and look >= _MOST_BLOCKS
                    if is_last_look or (are_cuts and contrast.is_borne_out(seen[:, :look], ended, pace)):
                        return contrast, True, start
                if look >= _MOST_BLOCKS:
                    seen, start, look = seen[:, look // 2 :], start + look // 2 * pace.width, look // 2
                look = round(look * _LOOK_GROWTH)
        contrast = Contrast.learn(seen, pace)
        if contrast and is_tool and not repeats(passes := contrast.passes(seen, pace)):
            # A second pass that is still under way may yet turn out like the first.
            is_new = all(part.marks.tool != stretch.marks.tool for part in self.final)
            may_repeat = is_new and not stretch.closed and len(passes) > 1 and passes[-1, 1] == seen.shape[1]
            contrast = contrast if may_repeat else None
        return contrast, stretch.closed, start

    def _next_pass(self, start: int, stretch: Stretch, contrast: Contrast) -> _Pass | None:
        """Return the first pass from that row on, with the air that goes with it."""
        pace, origin, cutting = self.pace, start, np.zeros(0, bool)
        for batch in chain(self.rows.blocks(start, stretch.stop, pace), [None]):
            if batch is not None:
                cutting = np.r_[cutting, contrast.cutting(batch, before=bool(cutting[-1:].any()))]
            runs = loud_runs(cutting, pace).tolist()
            at = next((at for at, run in enumerate(runs) if run[1] - run[0] >= contrast.shortest_pass(pace)), None)
            if at is None:
                kept = pace.margin() + pace.shortest_air(len(cutting)) + KNOCK_BLOCKS
                if len(cutting) > kept and not cutting[-kept:].any():
                    origin, cutting = origin + (len(cutting) - kept) * pace.width, cutting[-kept:]
                continue
            (enters, leaves), following = runs[at], runs[at + 1 : at + 2]
            margin, air = pace.margin(leaves - enters), pace.shortest_air(leaves - enters)
            is_final = bool(following) or len(cutting) >= leaves + max(margin, air) + KNOCK_BLOCKS
            if not is_final and batch is not None:
                continue
            first, left, last = (origin + block * pace.width for block in (enters - margin, leaves, leaves + margin))
            if following and (next_enters := origin + following[0][0] * pace.width) <= last:
                stop = self._seam(left, next_enters) or (left + next_enters) // 2
            elif (end := self.rows.read_so_far.row if stretch.stop is None else stretch.stop) < last:
                stop = self._seam(left, end, _PLAIN_JUMP) or end
            else:
                stop = self._seam(left, last) or last
            has_left = is_final or stretch.closed or len(cutting) >= leaves + air
            return _Pass(max(start, first), stop, is_final or stretch.closed, origin + enters == 0, has_left)
        return None

    def _seam(self, left: int, latest: int, least_jump: float = _FAINT_JUMP) -> int | None:
        """Return the row at which the logger paused, if that shows between the tool's exit and a later row."""
        earliest = left - (KNOCK_BLOCKS - 1) * self.pace.width
        found = seam(self.rows.values(earliest, latest), least_jump)
        return found and earliest + found

    def _ending(self, own: Blocks, peer: Blocks) -> Ending | None:
        """Return how a stretch ends, judged beside one of the same tool. None if it is only air."""
        if not (contrast := Contrast.learn(np.hstack([peer, own]), self.pace)):
            return "unsure"
        cutting, usual = contrast.cutting(own), contrast.cutting(peer).sum()
        if cutting.sum() < _SCRAP_SHARE * usual:
            return None
        if cutting.sum() < _WHOLE_SHARE * usual:
            return "short"
        return "left" if usual and not cutting[-self.pace.shortest_air(int(cutting.sum())) :].any() else "unsure"

    def _blocks(self, rows: Rows, start: int, stop: int | None) -> Blocks:
        latest = start + _MOST_BLOCKS * self.pace.width
        return np.hstack(
            [self.pace.blocks(rows.values(start, start)), *rows.blocks(start, min(stop or start, latest), self.pace)]
        )

    def _part(self, start: int, stop: int, marks: Marks, opens: bool, ending: Ending) -> Part:
        first, time, end = self.rows.place(start), self.rows.time(start), self.rows.place(stop).offset
        span = Span(first.offset, end, first.line, self.recording.digest(first.offset, end))
        return Part(span=span, row=start, rows=stop - start, marks=marks, time=time, opens=opens, ending=ending)
