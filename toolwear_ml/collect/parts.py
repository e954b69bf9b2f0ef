"""Works out from a part counter which cuts a gap has hidden."""

from collections import Counter
from dataclasses import dataclass, field


@dataclass
class PartTally:
    """`usual` is each tool's cuts in the last part that was seen whole, and `done` its cuts in this part so far."""

    count: float | None = None
    usual: dict[str, int] = field(default_factory=dict)
    done: dict[str, int] = field(default_factory=dict)
    is_whole: bool = False

    def cut_by(self, tool: str) -> None:
        self.done[tool] = self.done.get(tool, 0) + 1

    def counted(self, count: float) -> list[str]:
        """Note the counter's value. If that ends a part that began in a gap or had one, return its unseen cuts."""
        before, self.count = self.count, count
        if before is None or count == before:
            return []
        is_next = count == before + 1
        if is_next and self.is_whole and self.done:
            self.usual = self.done
        unseen = self._unseen(1) if is_next and not self.is_whole else []
        self.done, self.is_whole = {}, True
        return unseen or []

    def across_gap(self, count: float | None, most: int) -> list[str] | None:
        """Return the unseen cuts of the parts that were finished in a gap with room for `most` cuts, if it can tell."""
        before, self.count, self.is_whole = self.count, count, False
        if count is None or before is None:
            return None
        if not (parts := int(count - before)) and most >= 0:
            return []
        # A counter that was reset, or that leapt further than there was time for, is counting another job.
        if parts < 0 or max(1, (parts - 1) * sum(self.usual.values())) > most:
            self.usual = {}
        unseen, self.done = self._unseen(parts), {}
        return unseen

    def _unseen(self, parts: int) -> list[str] | None:
        """Return a tool for each cut that is lacking, or None if this is another kind of part than the usual one."""
        usual, done = Counter(self.usual), Counter(self.done)
        return [*(usual - done).elements(), *[*usual.elements()] * (parts - 1)] if usual and done <= usual else None
