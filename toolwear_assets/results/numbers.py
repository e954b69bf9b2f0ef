"""The numbers that a home has given to cuts whose files have none."""

import json
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from toolwear_assets.home import Home
from toolwear_assets.versions import fingerprint
from toolwear_ml.data.listing import Cutter
from toolwear_ml.data.numbering import Numbers, continues, extended


@dataclass(frozen=True)
class CutNumbers:
    """A `Numbering`. Without `keeps`, a new cut gets the number that it would be given, and nothing is written."""

    home: Home
    keeps: bool = True

    def __call__(self, root: Path, cutter: Cutter, may_add: Callable[[], bool]) -> Numbers:
        known = self._known(root, cutter)
        if len(numbers := extended(known, cutter)) == len(known) or not self.keeps:
            return numbers
        if not may_add():
            return known
        with self.home.lock("cut-numbers"):
            numbers = extended(self._known(root, cutter), cutter)
            note = {"format": 1, "root": str(root), "cutter": cutter.name, "numbers": numbers}
            self.home.notes.write(_note(cutter), json.dumps(note))
        return numbers

    def _known(self, root: Path, cutter: Cutter) -> Numbers:
        note = json.loads(self.home.notes.read(_note(cutter)) or "null")
        return note["numbers"] if note and continues(note["numbers"], cutter, note["root"] == str(root)) else {}


def _note(cutter: Cutter) -> str:
    return f"cut-numbers/{fingerprint(cutter.name)}.json"
