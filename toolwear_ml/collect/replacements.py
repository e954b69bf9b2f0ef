"""Tells from a tool's id or life counter that another tool has been put in under the same number."""

from dataclasses import dataclass, field

# Controllers send a tool's number and its id up to a poll apart, in either order.
_SETTLE_S = 2


@dataclass(frozen=True)
class Look:
    """What the feed said of the tool in the spindle. `used` rises as it cuts."""

    time: float
    tool_id: str | None
    used: float | None

    def is_another_than(self, earlier: "Look") -> bool:
        if self.tool_id and earlier.tool_id and self.tool_id != earlier.tool_id:
            return True
        return self.used is not None and earlier.used is not None and self.used < earlier.used

    def after(self, earlier: "Look | None") -> "Look":
        """Return this look, with what it lacks from an earlier one at the same tool."""
        if earlier is None or self.is_another_than(earlier):
            return self
        return Look(self.time, self.tool_id or earlier.tool_id, earlier.used if self.used is None else self.used)


@dataclass
class Looks:
    """The looks during one cut that are clear of both its ends. `swaps` are the times of replacements within it."""

    first: Look | None = None
    last: Look | None = None
    unsettled: Look | None = None
    due_s: float = _SETTLE_S
    swaps: list[float] = field(default_factory=list)

    def add(self, look: Look, until_s: float) -> None:
        """Note what has held up to that second of the cut."""
        if self.due_s == _SETTLE_S:
            self.unsettled = look
        while self.due_s < until_s:
            if self.unsettled and self.due_s > _SETTLE_S:
                self._settle(self.unsettled)
            self.unsettled, self.due_s = look, self.due_s + _SETTLE_S

    def finish(self) -> None:
        if self.first is None and self.unsettled:
            self._settle(self.unsettled)

    def _settle(self, look: Look) -> None:
        if self.last and look.is_another_than(self.last):
            self.swaps.append(look.time)
        self.last = look.after(self.last)
        if not self.swaps:
            first = self.first or look
            self.first = Look(
                first.time, first.tool_id or look.tool_id, look.used if first.used is None else first.used
            )


def replacements(start: float, looks: Looks, history: list[Look]) -> list[float]:
    """Return when a tool was replaced, just before or during the cut that began at `start`.

    `history` is brought up to date. It keeps the newest look beside the last, since an old log may follow a newer one.
    """
    looks.finish()
    if not (looks.first and looks.last):
        return []
    before = max((look for look in history if look.time < start), key=lambda look: look.time, default=None)
    is_new = before is not None and looks.first.is_another_than(before)
    last = looks.last if is_new or looks.swaps else looks.last.after(before)
    history[:] = [max([last, *history], key=lambda look: look.time), last]
    return [start - 0.001] * is_new + looks.swaps
