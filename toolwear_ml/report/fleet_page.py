"""One self-contained page that says which cutter needs attention first."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import cache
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


@dataclass(frozen=True)
class CutterStatus:
    """`predictions` are the tracker's rows, `measured_um` is by cut, `problem` is why it was not scored."""

    name: str
    predictions: pd.DataFrame
    measured_um: pd.Series
    faults: list[Fault]
    last_cut: int
    arrived: datetime
    running: bool
    problem: str | None = None

    @property
    def latest(self) -> dict[str, Any] | None:
        """The prediction for the newest cut that has one."""
        if self.predictions.empty:
            return None
        return self.predictions.iloc[self.predictions["cut"].argmax()].to_dict()

    @property
    def verdict(self) -> str:
        """replace, unscored, inspect or keep. A problem hides an older verdict, unless that was replace."""
        verdict = (self.latest or {}).get("verdict", "unscored")
        return "unscored" if self.problem and verdict != "replace" else verdict


def by_urgency(statuses: Iterable[CutterStatus]) -> list[CutterStatus]:
    def urgency(status: CutterStatus) -> tuple[bool, int, float, str]:
        cuts_left = (status.latest or {}).get("cuts_left", np.inf)
        return not status.running, _URGENCY.index(status.verdict), cuts_left, status.name

    return sorted(statuses, key=urgency)


def fleet_html(
    statuses: Iterable[CutterStatus], rig: Rig, champion: str, now: datetime, notes: Sequence[str] = ()
) -> str:
    cards = [_card(status, rig) for status in by_urgency(statuses)]
    running = [card for card in cards if card["status"].running]
    return _template().render(
        running=running,
        stopped=cards[len(running) :],
        counts={verdict: sum(card["verdict"] == verdict for card in running) for verdict in _URGENCY},
        rig=rig,
        champion=champion,
        now=now,
        notes=notes,
    )


def _card(status: CutterStatus, rig: Rig) -> dict[str, Any]:
    faults = episodes(status.faults)
    # A fault of no cut, such as an unreadable wear table, lasts until it is put right.
    recent = [fault for fault in faults if fault.last is None or fault.last > status.last_cut - _RECENT_CUTS]
    measured = status.measured_um.dropna().sort_index()
    return {
        "status": status,
        "verdict": status.verdict,
        "latest": status.latest,
        "measured": next(iter(measured.tail(1).items()), None),
        "recent": recent,
        "older": faults[len(recent) :],
        "chart": wear_chart(status.predictions, measured, faults, status.last_cut, rig.wear_limit_um),
    }


def _utc(moment: datetime) -> datetime:
    return moment.astimezone(UTC) if moment.tzinfo else moment.replace(tzinfo=UTC)


@cache
def _template() -> Template:
    loader = PackageLoader("toolwear_ml.report")
    pages = Environment(loader=loader, autoescape=True, undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True)
    pages.filters["utc"] = _utc
    return pages.get_template("fleet.html")
