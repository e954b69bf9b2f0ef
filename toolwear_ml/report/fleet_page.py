"""One self-contained page that says which cutter needs attention first."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import cache, cached_property
from typing import Any

import numpy as np
import pandas as pd
from jinja2 import Environment, PackageLoader, StrictUndefined, Template

from toolwear_ml.monitoring.episodes import episodes
from toolwear_ml.records import Fault
from toolwear_ml.report.chart import wear_chart
from toolwear_ml.rig import Rig

_URGENCY = ("replace", "unscored", "inspect", "keep")
_RECENT_CUTS = 5
SILENT = "No cut has arrived for far longer than usual. If the machine is cutting, its feed has stopped."


@dataclass(frozen=True)
class CutterStatus:
    """`predictions` are the verdict's rows with `measured_um`. `problem` is why they could not be brought up to date.

    It is `silent` once no cut has arrived by `fresh_until`.
    """

    name: str
    predictions: pd.DataFrame
    faults: list[Fault]
    arrived: datetime
    fresh_until: datetime
    silent: bool = False
    running: bool = True
    problem: str | None = None

    @cached_property
    def latest(self) -> dict[str, Any] | None:
        """The row of the newest cut."""
        return self.predictions.tail(1).to_dict("records")[0] if len(self.predictions) else None

    @property
    def why_unscored(self) -> str | None:
        return self.problem or (SILENT if self.silent else None)

    @property
    def verdict(self) -> str:
        """replace, unscored, inspect or keep. A problem hides any verdict but replace, and a silence hides keep."""
        verdict = (self.latest or {}).get("verdict", "unscored")
        is_hidden = (self.problem and verdict != "replace") or (self.silent and verdict == "keep")
        return "unscored" if is_hidden else verdict


@dataclass(frozen=True)
class RigStatus:
    """`name` is None for a home's only rig. `failure` is why none of its cutters could be scored."""

    name: str | None
    rig: Rig | None
    model_version: int | None
    cutters: Sequence[CutterStatus]
    notes: Sequence[str] = ()
    failure: str | None = None


def urgency(status: CutterStatus) -> tuple[bool, int, float, str]:
    cuts_left = (status.latest or {}).get("cuts_left", np.inf)
    return not status.running, _URGENCY.index(status.verdict), cuts_left, status.name


def fleet_html(rigs: Sequence[RigStatus], now: datetime) -> str:
    cards = sorted(
        (_card(status, each) for each in rigs for status in each.cutters), key=lambda card: urgency(card["status"])
    )
    running = [card for card in cards if card["status"].running]
    return _template().render(
        running=running,
        stopped=cards[len(running) :],
        counts={verdict: sum(card["verdict"] == verdict for card in running) for verdict in _URGENCY},
        rigs=rigs,
        simulated=any(each.rig and each.rig.simulated for each in rigs),
        now=now,
        silence=SILENT,
    )


def _card(status: CutterStatus, of: RigStatus) -> dict[str, Any]:
    rows, latest = status.predictions, status.latest or {}
    last_cut, faults = latest.get("cut", 0), episodes(status.faults)
    # A fault of no cut, such as an unreadable wear table, lasts until it is put right.
    recent = [fault for fault in faults if fault.last is None or fault.last > last_cut - _RECENT_CUTS]
    measured = rows.set_index("cut")["measured_um"].dropna() if "measured_um" in rows else pd.Series(dtype=float)
    return {
        "status": status,
        "verdict": status.verdict,
        "latest": latest,
        "measured": next(iter(measured.tail(1).items()), None),
        "recent": [fault for fault in recent if fault.message not in latest.get("reason", "")],
        "older": faults[len(recent) :],
        "of": of,
        "chart": of.rig and wear_chart(rows, measured, faults, last_cut, of.rig.wear_limit_um),
    }


def _utc(moment: datetime) -> datetime:
    return moment.astimezone(UTC) if moment.tzinfo else moment.replace(tzinfo=UTC)


@cache
def _template() -> Template:
    loader = PackageLoader("toolwear_ml.report")
    pages = Environment(loader=loader, autoescape=True, undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True)
    pages.filters["utc"] = _utc
    return pages.get_template("fleet.html")
