"""Each cutter's state now. What is known of a cutter is kept, so that no fault can take its row or its verdict."""

import json
import os
import time
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, Literal, Self

import numpy as np
import pandas as pd
from pydantic import BaseModel, Field

from toolwear_assets.home import Home
from toolwear_assets.results.noted import Noted
from toolwear_assets.results.pockets import Pocket
from toolwear_assets.results.sources import arrival_times
from toolwear_assets.results.verdicts import ROWS, Verdicts, sizes_in
from toolwear_assets.store import Entry
from toolwear_ml.data.listing import SET_ASIDE, Cutter
from toolwear_ml.monitoring.episodes import Episode, episodes
from toolwear_ml.records import QUARANTINED, Fault
from toolwear_ml.report.chart import spark_values
from toolwear_ml.report.status import CutterStatus, RigStatus, urgency
from toolwear_ml.rig import Rig
from toolwear_ml.timestamps import timestamp
from toolwear_ml.tools import Tool, Tools

_RIGS = "rigs.json"
_HOUR, _DAY = 3600, 24 * 3600
_SILENT_INTERVALS, _SOONEST_SILENCE, _LATEST_SILENCE = 20, _HOUR, 3 * _DAY
_SHOWN_AFTER_IT_HAS_GONE = 14 * _DAY
_GONE = "Its cuts are no longer in the data folder. If the tool was taken out, record that in changes.csv."
_ROW = ("cutter", "cut", "wear_um", "low_um", "high_um", "stage", "cuts_left", "cuts_left_low", "cuts_left_high")
_NOTED = ("unreadable_change", "unknown_cutter")


class CutterState(BaseModel):
    """The last that was known of the tool in a cutter's folder.

    `verdicts` names its stored rows, and `latest` is the last of them, as `model_version` gave it at `scored_at`.
    `marks` are hashes of a few of its cuts, by which it is told from a later tool. `history_at` is its last cut, if it
    had finished before the first run.
    """

    tool: str
    verdicts: str | None = None
    latest: dict[str, Any] | None = None
    faults: list[Episode] = []
    measured: tuple[int, float] | None = None
    signals: list[float] = []
    model_version: int | None = None
    scored_at: float | None = None
    marks: list[str] = []
    arrived: float
    seconds_a_cut: float | None = None
    history_at: int | None = None
    running: bool = True
    problem: str | None = None
    gone_since: float | None = None

    @property
    def cut(self) -> int | None:
        return self.latest["cut"] if self.latest else None

    @property
    def fresh_until(self) -> float:
        """When a silence has lasted far longer than its cuts usually take."""
        usual = _SILENT_INTERVALS * (self.seconds_a_cut or _LATEST_SILENCE)
        return self.arrived + min(max(usual, _SOONEST_SILENCE), _LATEST_SILENCE)


class Fleet(Noted):
    """`failure` says why the last scoring as a whole failed. The rest is then from the one before.

    `crashed` is for a failure that may pass by itself, so that it is worth another try. `unrecorded` says why the
    last scoring's verdicts could not be added to the record. `advice` says, while there is no model, what one needs.
    """

    NOTE = "fleet.json"

    format: Literal[1] = 1
    root: str = ""
    rig: Rig | None = None
    model_version: int | None = None
    risk: float | None = None
    cutters: dict[str, CutterState] = Field(default_factory=dict)
    notes: list[str] = Field(default_factory=list)
    failure: str | None = None
    unrecorded: str | None = None
    advice: str | None = None
    crashed: bool = False
    scored_at: float = 0

    def rig_name(self, home: Home) -> str:
        """Return the rig's name as people see it. That of a home's only rig is its data folder's."""
        return home.rig or Path(os.path.normpath(self.root or home.remembered()[0] or "")).name

    @property
    def expires(self) -> float:
        """When the first feed that was live at the last scoring counts as stopped."""
        deadlines = [each.fresh_until for each in self.cutters.values() if each.running]
        return min((deadline for deadline in deadlines if deadline > self.scored_at), default=np.inf)

    def failed(self, reason: str, crashed: bool = False) -> Self:
        return self.model_copy(update={"failure": reason, "crashed": crashed, "scored_at": time.time()})

    def scored(self, verdicts: Verdicts) -> "Fleet":
        """Return the fleet after scoring the data folder as it is now."""
        folder, champion, table = verdicts.folder, verdicts.champion, verdicts.table
        problems = {str(fault.cutter): fault.message for fault in table.faults if fault.kind == SET_ASIDE}
        is_new_folder, cutters = self.root != str(folder.root), {}
        for pocket in verdicts.pockets:
            cutter, tool = folder.cutters[pocket.name], table.tools.named(pocket.tool)
            known = self.cutters.get(pocket.name)
            cutters[pocket.name] = _state(pocket, tool, cutter, verdicts.of(pocket), known, is_new_folder)
        now, version = time.time(), int(champion.version) if champion else None
        for state in (state for state in cutters.values() if state.latest and not (state.scored_at or state.problem)):
            state.model_version, state.scored_at = version, now
        arriving = {name for name, _ in folder.arriving}
        for name in (problems.keys() | (set() if is_new_folder else self.cutters.keys())) - cutters.keys():
            known = self.cutters.get(name) or CutterState(tool=name, arrived=time.time())
            problem = problems.get(name, "Its cuts are still being written." if name in arriving else _GONE)
            if unscored := _unscored(known, name, problem, table.tools):
                cutters[name] = unscored
        return Fleet(
            root=str(folder.root),
            rig=folder.rig.model_copy(update={"simulated": folder.rig.simulated or verdicts.model.rig.simulated}),
            model_version=version,
            risk=verdicts.cuts.settings.replace_risk if champion else None,
            cutters=cutters,
            notes=[fault.message for fault in table.faults if fault.kind in _NOTED and not fault.cutter],
            scored_at=now,
        )

    def status(self, home: Home, now: float | None = None) -> RigStatus:
        """Return the rig as it stands at that time, by default this one, with the most urgent cutter first."""
        cutters = (self._status(name, state, now or time.time()) for name, state in self.cutters.items())
        return RigStatus(
            name=self.rig_name(home),
            rig=self.rig,
            model_version=self.model_version,
            cutters=sorted(cutters, key=urgency),
            notes=self.notes,
            failure=self.failure,
            unrecorded=self.unrecorded,
            advice=self.advice,
            risk=self.risk,
            folder=home.reports_folder,
            scored_at=datetime.fromtimestamp(self.scored_at, UTC) if self.scored_at else None,
        )

    def _status(self, name: str, state: CutterState, now: float) -> CutterStatus:
        return CutterStatus(
            name=name,
            latest=state.latest or {},
            faults=state.faults,
            arrived=datetime.fromtimestamp(state.arrived, UTC),
            fresh_until=datetime.fromtimestamp(state.fresh_until, UTC),
            silent=state.running and state.fresh_until <= now,
            running=state.running,
            problem=state.problem or (self.failure and "The fleet could not be scored."),
            measured=state.measured,
            signals=state.signals,
            model_version=state.model_version if state.scored_at else self.model_version,
            scored_at=datetime.fromtimestamp(state.scored_at, UTC) if state.scored_at else None,
        )


def plant_status(home: Home) -> list[RigStatus]:
    """Return every rig that has been scored into the home, as it stands now."""
    names = dict.fromkeys([*home.rigs(), *json.loads(home.plant.notes.read(_RIGS) or "[]")])
    return [rig for each in map(home.of_rig, names) if (rig := Fleet.load(each).status(each)).scored_at]


def status_rows(rig: RigStatus) -> list[dict[str, Any]]:
    """Return each cutter's newest row. Where the page shows no verdict, it is `inspect` and the reason says why."""
    rows = []
    for status in rig.cutters:
        row = dict.fromkeys(_ROW) | {"cutter": status.name, **status.latest, "faults": status.latest.get("faults", [])}
        if status.verdict == "unscored":
            row |= {"verdict": "inspect", "reason": status.why_unscored}
        row |= {"model_version": status.model_version, "scored_at": status.scored_at and timestamp(status.scored_at)}
        rows.append(row | {"simulated": rig.simulated, "rig": rig.name, "running": status.running})
    return rows


def scored_rigs(home: Home, add: bool = False) -> list[Home]:
    """Return the rigs that the plant's page shows: those of its folder, or else all that have been scored into it."""
    if home.plant.remembered()[0] and home.rig in home.rigs():
        return list(map(home.of_rig, home.rigs()))
    known = json.loads(home.plant.notes.read(_RIGS) or "[]")
    if add and home.rig not in known:
        home.plant.notes.write(_RIGS, json.dumps(known := [*known, home.rig]))
    return list(map(home.of_rig, known))


def _state(
    pocket: Pocket, tool: Tool, cutter: Cutter, entry: Entry, known: CutterState | None, is_new_folder: bool
) -> CutterState:
    facts, times = entry.facts, arrival_times(cutter)
    marks = facts.get("marks", [])
    if known and (
        known.tool != tool.name or (marks and known.marks and set(known.marks).isdisjoint(marks) and is_new_folder)
    ):
        known = None
    state = (known or CutterState(tool=tool.name, arrived=0)).model_copy(update={"problem": facts.get("problem")})
    state.arrived, state.gone_since = max(times), None
    last_cut = tool.cut_at(pocket.ages[-1])
    if len(times) > 1:
        state.seconds_a_cut = float(np.median(np.diff(sorted(times)[-_SILENT_INTERVALS:])))
    elif known and known.cut is not None and last_cut > known.cut and state.arrived > known.arrived:
        state.seconds_a_cut = (state.arrived - known.arrived) / (last_cut - known.cut)
    if is_new_folder and not known and pocket.ends_measured:
        state.history_at = last_cut
    if not state.problem and state.verdicts != entry.version:
        rows = pd.read_parquet(entry.folder / ROWS).drop(columns=["signals_hash", "inputs_hash"])
        measured = rows.pop("measured_um").set_axis(rows["cut"]).dropna()
        (latest,) = json.loads(rows.tail(1).to_json(orient="records", double_precision=15))
        ignored = [message for kind, message, *_ in facts["faults"] if kind == QUARANTINED]
        if ignored and state.latest and state.latest["verdict"] == "replace" != latest["verdict"]:
            # The measurement behind that replace may be among those that are now ignored.
            state.problem = ignored[0]
        else:
            state.verdicts, state.latest, state.scored_at = entry.version, latest, None
            state.faults = episodes(Fault(*each) for each in facts["faults"])
            state.measured = next(iter(measured.tail(1).items()), None)
            state.signals = [] if (sizes := sizes_in(entry)) is None else spark_values(sizes.median(axis=1))
            state.marks = marks[:: max(len(marks) // 4, 1)] + marks[-1:]
    # A change on record for a cut far ahead may be mistyped, so it counts only once no more cuts come.
    is_out = tool.is_out_at(pocket.ages) or (tool.removal and time.time() >= state.fresh_until)
    state.running = not is_out and state.history_at != last_cut
    return state


def _unscored(known: CutterState, name: str, problem: str, tools: Tools) -> CutterState | None:
    """Return the state of a cutter that is set aside or has gone. None once it need not be shown."""
    running = known.running and not tools.at(name, known.cut or 0).removal
    gone_since = (known.gone_since or time.time()) if problem == _GONE else None
    if gone_since and (not running or time.time() - gone_since > _SHOWN_AFTER_IT_HAS_GONE):
        return None
    return known.model_copy(update={"problem": problem, "running": running, "gone_since": gone_since})
