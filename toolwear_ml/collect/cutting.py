"""Makes cuts and gaps of one machine's observations, whatever their source."""

from bisect import insort
from collections.abc import Callable
from dataclasses import replace

from toolwear_ml.collect.feed import Lost, Observation, number
from toolwear_ml.collect.records import Cut, Gap, Outbox, Progress, tool_folder
from toolwear_ml.collect.replacements import Look, replacements
from toolwear_ml.collect.resampling import rows_until
from toolwear_ml.collect.settings import Machine

SHORT_GAP_S = 5
_MOST_UNHEARD = 0.2
# Well within what one file of a data folder may hold.
_MOST_CELLS = 20_000_000
_NOT_YET = "no value yet for"
_UNDER_WAY = "it was under way when the feed began"


class CutMaker:
    """A cut lasts while one tool is in the spindle, the program runs and the spindle turns.

    It outlasts a feed hold, a short pause and a short gap. All that it knows is in `progress` and `tools`, so the
    same events give the same cuts however often it is stopped. `write` adds a line to a cut's draft.
    """

    def __init__(
        self,
        machine: Machine,
        progress: Progress,
        tools: dict[str, list[Look]],
        outbox: Outbox,
        write: Callable[[Cut, str], None],
    ) -> None:
        self.machine, self.state, self.tools, self.outbox, self.write = machine, progress, tools, outbox, write
        self.items = frozenset(machine.items)

    def take(self, event: Observation | Lost) -> None:
        state = self.state
        if isinstance(event, Lost):
            self._catch_up()
            if state.now is not None:
                self._advance(state.heard, is_prompt=True)
            self._go_blind(event.cause, event.ran_on)
            state.values.clear()
            return
        # A time series comes when it is over, so everything else waits for as long as one lasts.
        if event.rate_hz and event.value and event.item in self.items:
            state.delay_s = max(state.delay_s, 2 * len(event.value.split()) / event.rate_hz)
        if not state.delay_s or event.item not in self.items:
            self._apply(event)
            return
        if state.now is not None and event.time < state.now - SHORT_GAP_S:
            self._catch_up()
        insort(state.waiting, event, key=lambda each: each.time)
        while state.waiting[0].time < event.time - state.delay_s:
            self._apply(state.waiting.pop(0))

    def wait(self, quiet_s: float) -> None:
        """Act on what has come, when the source has had nothing new for `quiet_s`."""
        if quiet_s >= self.state.delay_s:
            self._catch_up()
            self._end_pause((self.state.now or 0) + quiet_s)

    def finish(self) -> None:
        """End a log."""
        self._catch_up()
        state = self.state
        if state.blind and state.now is not None and state.blind.cause.startswith(_NOT_YET):
            self._report(replace(state.blind, end=state.now))
        self._end_mute()
        if cut := state.cut:
            if cut.flaw == _UNDER_WAY and not state.last_gap and state.activity == "cutting":
                # A log that is all one stretch was recorded for that cut.
                self._record(cut, cut.end + 1 / self.machine.sample_rate_hz)
                cut.flaw = None
            elif state.activity != "paused":
                cut.flaw = cut.flaw or "the log ends before it does"
            self._end_cut()

    def _catch_up(self) -> None:
        while self.state.waiting:
            self._apply(self.state.waiting.pop(0))
        self._decide()

    def _apply(self, observation: Observation) -> None:
        state, time = self.state, observation.time
        is_prompt = time <= state.heard + self.machine.longest_silence_s
        if observation.item not in self.items:
            state.heard = max(state.heard, time) if is_prompt else state.heard
            return
        if state.now is None:
            state.now = state.heard = time
        # UNAVAILABLE is stamped by the agent, whose clock need not be the machine's.
        elif observation.value is not None and time < state.now - SHORT_GAP_S:
            self._decide()
            self._go_blind("the clock went back")
            state.set_back_from = max(state.set_back_from, state.now)
            state.now = state.heard = time
        elif time > state.now and (observation.value is not None or is_prompt or state.activity != "cutting"):
            self._advance(time, is_prompt)
        state.values[observation.item] = observation

    def _advance(self, time: float, is_prompt: bool) -> None:
        """Move the clock on. Values of one moment arrive one by one, so only now is it acted on."""
        self._decide()
        state = self.state
        if state.cut and state.activity == "cutting" and not state.blind:
            self._record(state.cut, time if is_prompt else state.heard)
            if not is_prompt:
                state.now = state.heard
                self._go_blind("the feed was silent")
        self._end_pause(time)
        state.now, state.heard = time, max(state.heard, time)

    def _decide(self) -> None:
        """Begin, resume or end a cut or a gap, by the values now in force."""
        state, now = self.state, self.state.now
        if now is None:
            return
        activity, tool, unknown = self._activity()
        if unknown:
            is_stated = any(item in state.values for item in unknown)
            self._go_blind(f"{'UNAVAILABLE:' if is_stated else _NOT_YET} {', '.join(unknown)}")
            return
        count, flaw, unheard_s = self._number(self.machine.part_count), None, 0.0
        if state.blind or state.activity == "unknown":
            flaw, unheard_s = self._end_gap(now, activity, tool, count)
        is_next_part = count is not None and state.parts.count not in (None, count)
        if (cut := state.cut) and (
            activity == "idle"
            or tool not in (None, cut.tool)
            or is_next_part
            or cut.rows * (1 + len(self.machine.signals)) > _MOST_CELLS
        ):
            self._end_cut()
        if count is not None and (unseen := state.parts.counted(count)) and state.last_gap:
            self._add_unseen(unseen, state.last_gap, 1)
        # After a gap, a held tool is as likely to have cut as a running one.
        if tool and not state.cut and (activity == "cutting" or (flaw and activity == "held")):
            state.cut = Cut(tool, now, now, flaw, unheard_s=unheard_s, is_set_back=now < state.set_back_from)
        if state.cut and state.activity == "held" and activity != "held":
            state.cut.end = now
        state.activity = activity
        self._watch_signals(now)

    def _activity(self) -> tuple[str, str | None, list[str]]:
        """Return cutting, held, paused or idle, and the tool; or else the items without which that cannot be told."""
        machine = self.machine
        execution, tool_number = self._text(machine.execution), self._text(machine.tool)
        tool = tool_folder(tool_number or "")
        if machine.execution and execution is None:
            return "unknown", None, [machine.execution]
        if execution is not None and execution.upper() not in machine.active:
            return "held" if execution.upper() in machine.held else "idle", tool, []
        speeds = {item: self._number(item) for item in machine.spindle_speed}
        # A machine may list a spindle that it does not have, whose speed is never available.
        if speeds and all(speed is None for speed in speeds.values()):
            return "unknown", None, list(speeds)
        if speeds and not any(speeds.values()):
            return "paused", tool, []
        if tool_number is None:
            return "unknown", None, [machine.tool]
        return "cutting" if tool else "paused", tool, []

    def _go_blind(self, cause: str, ran_on: bool = False) -> None:
        state = self.state
        if state.blind and not state.blind.cause.startswith(_NOT_YET):
            state.blind = replace(state.blind, may_hide_cuts=state.blind.may_hide_cuts or ran_on)
            return
        if state.now is None:
            return
        self._end_mute()
        state.blind = Gap(state.blind.start if state.blind else state.now, None, cause, may_hide_cuts=ran_on)
        self._report(state.blind)

    def _end_gap(self, now: float, activity: str, tool: str | None, count: float | None) -> tuple[str | None, float]:
        """Settle the cut that a gap broke into. Return the flaw of a cut that begins now, and what it may have lost."""
        state, machine = self.state, self.machine
        gap, state.blind = replace(state.blind or Gap(now, None, _NOT_YET), end=now), None
        if state.activity == "unknown":
            self._report(replace(gap, may_hide_cuts=False))
            return _UNDER_WAY, 0
        seconds, cut = now - gap.start, state.cut
        is_short, same_part = 0 <= seconds <= SHORT_GAP_S, count is None or state.parts.count in (None, count)
        state.last_gap, flaw = gap, f"a gap broke into it ({gap.cause})"
        if cut:
            remaining_s = state.lengths.get(cut.tool, 0) - cut.seconds
            may_last = count is not None or seconds <= max(remaining_s, machine.longest_silence_s)
            goes_on = activity != "idle" and tool in (None, cut.tool) and same_part and seconds >= 0 and may_last
            if not is_short and (goes_on or state.activity != "paused"):
                cut.flaw = cut.flaw or flaw
            elif state.activity == "cutting":
                cut.unheard_s += seconds
                if goes_on:
                    self._record(cut, now, since=gap.start)
            if goes_on:
                cut.end = now
            else:
                self._end_cut()
        unseen = [] if is_short else state.parts.across_gap(count, int(seconds / max(machine.shortest_cut_s, 1)))
        self._add_unseen(unseen or [], gap, 0)
        # A source that was down between two times of rest is taken for a machine that was switched off.
        was_working = gap.may_hide_cuts or (state.activity, activity) != ("idle", "idle")
        self._report(replace(gap, may_hide_cuts=was_working and unseen is None))
        return (None, seconds) if is_short else (flaw, 0)

    def _add_unseen(self, tools: list[str], gap: Gap, half: int) -> None:
        """Spread blank cuts over the first or the second half of a gap."""
        step = ((gap.end or gap.start) - gap.start) / 2 / (len(tools) + 1)
        for place, tool in enumerate(tools, 1 + half * (len(tools) + 1)):
            time = gap.start + place * step
            self.outbox.cuts.append(Cut(tool, time, time, "the part counter shows that it was made during a gap"))

    def _watch_signals(self, now: float) -> None:
        state = self.state
        missing = [item for item in self.machine.signals.values() if not self._text(item)]
        cause = f"UNAVAILABLE: {', '.join(missing)}" if missing and state.activity == "cutting" else None
        if state.mute and state.mute.cause != cause:
            self._end_mute()
        if cause and not state.mute:
            state.mute = Gap(now, None, cause)
            self._report(state.mute)

    def _end_mute(self) -> None:
        if self.state.mute:
            self._report(replace(self.state.mute, end=self.state.now))
        self.state.mute = None

    def _report(self, gap: Gap) -> None:
        # A feed's first values take a moment to come.
        if not gap.cause.startswith(_NOT_YET) or (gap.end or gap.start) - gap.start > SHORT_GAP_S:
            self.outbox.gaps.append(gap)

    def _record(self, cut: Cut, until: float, since: float | None = None) -> None:
        """Add the rows from now to `until`, or empty ones for a gap that began at `since`."""
        machine, start = self.machine, since or self.state.now or until
        values = [None if since else self.state.values.get(item) for item in machine.signals.values()]
        for line in rows_until(cut, start, until, values, machine.sample_rate_hz):
            self.write(cut, line)
        if machine.shows_replacements and not since:
            left = self._number(machine.life_left)
            used = self._number(machine.life_used) if left is None else -left
            cut.looks.add(Look(start, self._text(machine.tool_id), used), cut.seconds)

    def _end_pause(self, time: float) -> None:
        state = self.state
        is_paused = state.activity == "paused" and not state.blind
        if state.cut and is_paused and time - state.cut.end > self.machine.longest_pause_s:
            self._end_cut()

    def _end_cut(self) -> None:
        state = self.state
        cut, state.cut = state.cut, None
        if cut is None or not cut.rows or (not cut.flaw and cut.seconds < self.machine.shortest_cut_s):
            return
        if not cut.flaw and cut.unheard_s > _MOST_UNHEARD * cut.seconds:
            cut.flaw = "short gaps took over a fifth of it"
        if not cut.flaw:
            state.lengths[cut.tool] = cut.seconds
        state.parts.cut_by(cut.tool)
        if self.machine.shows_replacements:
            cut.changes = replacements(cut.start, cut.looks, self.tools.setdefault(cut.tool, []))
        self.outbox.cuts.append(cut)

    def _text(self, item: str | None) -> str | None:
        observation = self.state.values.get(item or "")
        return observation.value if observation else None

    def _number(self, item: str | None) -> float | None:
        return number(self._text(item))
