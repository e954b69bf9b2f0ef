"""Each cutter's state now, as the pages, the command and the metrics show it."""

import hashlib
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from math import inf
from numbers import Real
from typing import Any

from toolwear_ml.monitoring.episodes import Episode
from toolwear_ml.rig import Rig

VERDICTS = ("replace", "unscored", "inspect", "keep")
SILENT = "No cut has arrived for far longer than usual. If the machine is cutting, its feed has stopped."
CUTTER_PAGES = "cutters"
_RECENT_CUTS = 5


@dataclass(frozen=True)
class CutterStatus:
    """`latest` is the row of its newest cut, empty if it has none. `problem` is why that is not up to date.

    It is `silent` once no cut has arrived by `fresh_until`. `measured` is its last measurement's cut and wear.
    `signals` is the course of its signals' size, in percent of a new tool's, where no wear is claimed.
    """

    name: str
    latest: Mapping[str, Any]
    faults: Sequence[Episode]
    arrived: datetime
    fresh_until: datetime
    silent: bool = False
    running: bool = True
    problem: str | None = None
    measured: tuple[int, float] | None = None
    model_version: int | None = None
    scored_at: datetime | None = None
    signals: Sequence[float] = ()

    @property
    def why_unscored(self) -> str | None:
        return self.problem or (SILENT if self.silent else None)

    @property
    def verdict(self) -> str:
        """replace, unscored, inspect or keep. A problem hides any verdict but replace, and a silence hides keep."""
        verdict = self.latest.get("verdict", "unscored")
        is_hidden = (self.problem and verdict != "replace") or (self.silent and verdict == "keep")
        return "unscored" if is_hidden else verdict

    @property
    def recent_faults(self) -> list[Episode]:
        """A fault of no cut, such as an unreadable wear table, lasts until it is put right."""
        since = self.latest.get("cut", 0) - _RECENT_CUTS
        return [fault for fault in self.faults if fault.last is None or fault.last > since]

    @property
    def alarms(self) -> list[Episode]:
        """The sudden changes that still hold at its newest cut."""
        return [fault for fault in self.faults if fault.kind == "alarm" and fault.last == self.latest.get("cut")]

    @property
    def page(self) -> str:
        """Its page's path without `.html`: short, plain ASCII, and distinct on a disk that ignores case."""
        plain = re.sub(r"[^A-Za-z0-9]+", "_", self.name)[:40].strip("_") or "cutter"
        return f"{CUTTER_PAGES}/{plain}-{hashlib.sha256(self.name.encode(errors='replace')).hexdigest()[:12]}"


@dataclass(frozen=True)
class RigStatus:
    """`failure` is why none of its cutters could be scored, and `unrecorded` why their verdicts are not on record.

    `folder` leads from the fleet page to the rig's own pages, and is empty or ends in a slash. `advice` says, while
    there is no model, what one needs.
    """

    name: str
    rig: Rig | None
    model_version: int | None
    cutters: Sequence[CutterStatus]
    notes: Sequence[str] = ()
    failure: str | None = None
    unrecorded: str | None = None
    risk: float | None = None
    folder: str = ""
    scored_at: datetime | None = None
    advice: str | None = None

    @property
    def simulated(self) -> bool:
        return bool(self.rig and self.rig.simulated)

    @property
    def running(self) -> list[CutterStatus]:
        """The most urgent first."""
        return sorted((each for each in self.cutters if each.running), key=urgency)

    @property
    def counts(self) -> dict[str, int]:
        """How many running cutters have each verdict."""
        verdicts = [each.verdict for each in self.cutters if each.running]
        return {verdict: verdicts.count(verdict) for verdict in VERDICTS}


def urgency(status: CutterStatus) -> tuple[bool, int, bool, float, str]:
    left = status.latest["cuts_left"] if is_known(status.latest.get("cuts_left")) else inf
    return not status.running, VERDICTS.index(status.verdict), not status.alarms, left, status.name


def is_known(value: object) -> bool:
    """A figure that is not claimed is None in JSON and NaN in a frame."""
    return isinstance(value, Real) and value == value
