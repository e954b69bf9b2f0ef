"""The verdict on every cutter: as pages, on record, as alerts, and as a table for other assets."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import timedelta

import dagster as dg
import pandas as pd

from toolwear_assets.alerts import Alert, announce
from toolwear_assets.defs.changes import fleet_version, launchers_state
from toolwear_assets.defs.events import History
from toolwear_assets.defs.steps import VERDICT_COLUMNS, checks, fault_check, spec, step, table
from toolwear_assets.defs.workspace import Names, Workspace
from toolwear_assets.home import Home
from toolwear_assets.record import open_record
from toolwear_assets.registry import Registry
from toolwear_assets.results.champion import Champion
from toolwear_assets.results.fleet import Fleet, status_rows
from toolwear_assets.results.fleet_pages import publish_fleet
from toolwear_assets.results.recording import record_scoring
from toolwear_assets.results.verdicts import Verdicts
from toolwear_ml.data.folder import DataFolder
from toolwear_ml.errors import InputError
from toolwear_ml.records import Fault
from toolwear_ml.report.status import RigStatus

LOADER = "fleet_loader"
FLEET_INPUTS = ("champion_model", "domain_features", "data_folder")
_ABOUT = (
    "The champion's verdict on every cutter, most urgent first, as pages and in the table `verdicts`. "
    "A row is a cutter's newest cut. An asset that takes it as an input gets a pandas DataFrame."
)
_COLUMNS = VERDICT_COLUMNS | {
    "reason": ("string", "Why, in plain words."),
    "model_version": ("int", "The champion's version; empty while there is no model."),
    "scored_at": ("string", "When it was said, in ISO 8601."),
    "rig": ("string", "The rig's name, or else its data folder's."),
    "running": ("bool", "Whether the tool is still in use."),
}
_CHECKS = {
    "inputs_are_familiar": "Every cut's signals and conditions lie within what the champion was trained on.",
    "sensors_are_steady": "No signal has drifted, jumped, frozen or suddenly changed its size.",
    "every_cutter_is_scored": "Every running cutter has a verdict on a recent cut.",
}
_KINDS = dict(zip(_CHECKS, [("unfamiliar",), ("drift", "jump", "frozen", "alarm"), ("unscored",)], strict=True))
_SHOWN = ["cutter", "cut", "verdict", "wear_um", "low_um", "high_um", "cuts_left", "reason"]
_SOURCE = ["rig", "model_version", "scored_at"]
_FAILED = "scoring_failed"
_TRAINABLE = "There is now enough to train on. If no model takes over soon, the log of the last training says why."
_NOMINAL = "Until then, give the cuts that a tool usually lasts in toolwear.toml, like nominal_life = 200."


@dataclass
class FleetLoader(dg.IOManager):
    """Gives `fleet_status` to the assets that take it as an input. The asset itself has stored it."""

    workspace: Workspace

    def handle_output(self, context: dg.OutputContext, obj: object) -> None:
        pass

    def load_input(self, context: dg.InputContext) -> pd.DataFrame:
        rows = status_rows(Fleet.load(self.workspace.home).status(self.workspace.home))
        return pd.DataFrame(rows) if rows else pd.DataFrame(columns=list(_COLUMNS))


def build(names: Names) -> Iterator[dg.AssetsDefinition]:
    fresh = dg.FreshnessPolicy.time_window(fail_window=timedelta(days=3), warn_window=timedelta(days=1))
    fleet = spec(
        names, "fleet_status", _ABOUT, "fleet", FLEET_INPUTS, _COLUMNS, kinds={"html", "pandas"}, freshness_policy=fresh
    )
    loadable = fleet.with_io_manager_key(names.of(LOADER))
    yield step(names, fleet_status, loadable, check_specs=checks(names, "fleet_status", _CHECKS))


def fleet_status(context: dg.AssetExecutionContext, workspace: Workspace, _: History) -> Iterator[dg.MaterializeResult]:
    home = workspace.home
    with home.lock("fleet"):
        known = Fleet.load(home)
        try:
            champion = Registry(home).champion_in_service()
            folder = workspace.folder_or_cause()
            version = launchers_state("fleet", context.run, folder) or fleet_version(workspace, folder)
            fleet = scored(known, workspace, folder, champion)
        except Exception as error:
            _publish(home, known.failed(str(error) if isinstance(error, InputError) else repr(error), crashed=True))
            raise
        result = published(home, fleet, version)
    yield result


def published(home: Home, fleet: Fleet, version: str) -> dg.MaterializeResult:
    """Announce a scoring, write its pages, and return it as the asset's result. The caller holds the `fleet` lock."""
    status, address = _publish(home, fleet)
    if fleet.unrecorded:
        raise InputError(fleet.unrecorded)
    faults = [Fault("unscored", fleet.failure)] if fleet.failure else []
    for cutter in status.cutters:
        faults += (
            [Fault("unscored", cutter.why_unscored, cutter.name)] if cutter.running and cutter.why_unscored else []
        )
        for each in cutter.faults:
            faults.append(
                Fault(each.kind, f"Cuts {each.first} to {each.last}: {each.message}", cutter.name, each.first)
            )
    running = [{name: row.get(name) for name in _SHOWN} for row in status_rows(status) if row["running"]]
    return dg.MaterializeResult(
        data_version=dg.DataVersion(version),
        metadata={
            "page": dg.MetadataValue.url(address),
            "champion version": fleet.model_version,
            **({"what a model needs": fleet.advice} if fleet.advice else {}),
            "to replace": sum(row["verdict"] == "replace" for row in running),
            "running cutters": table(running),
        },
        check_results=[fault_check(name, [each for each in faults if each.kind in _KINDS[name]]) for name in _CHECKS],
    )


def scored(
    known: Fleet, workspace: Workspace, folder: DataFolder | str, champion: Champion | None, deadline: float = math.inf
) -> Fleet:
    """Return the fleet as it is now, and put it on record.

    A data folder that does not open is a state of the fleet, which lasts until the folder changes.
    """
    if isinstance(folder, str):
        return known.failed(folder)
    verdicts = Verdicts(workspace.cuts(folder), folder, champion, workspace.home.released().values(), deadline)
    model = verdicts.model
    try:
        model.rig.require_same(folder.rig)
    except InputError as error:
        return known.failed(str(error))
    fleet = known.scored(verdicts)
    fleet.advice = None if champion else _advice(workspace, folder)
    try:
        with open_record(workspace.home, fleet.rig_name(workspace.home)) as record:
            record_scoring(record, fleet, verdicts)
    except InputError as error:
        # A worn tool must be announced even so. The run fails afterwards, and is tried again.
        fleet.unrecorded, fleet.crashed = str(error), True
    return fleet


def _advice(workspace: Workspace, folder: DataFolder) -> str:
    advice = workspace.too_little_to_learn(folder) or _TRAINABLE
    return advice if folder.nominal_life else f"{advice}\n{_NOMINAL}"


def _publish(home: Home, fleet: Fleet) -> tuple[RigStatus, str]:
    """The alerts go first, so that no trouble with the page can hold them up."""
    status = fleet.status(home, fleet.scored_at)
    over = [f"replace/{fleet.cutters[each.name].tool}" for each in status.cutters if each.verdict == "keep"]
    announce(home, _alerts(fleet, status), over if fleet.failure else [*over, _FAILED])
    fleet.save(home)
    return status, publish_fleet(home, fleet, status)


def _alerts(fleet: Fleet, rig: RigStatus) -> Iterator[Alert]:
    if fleet.failure:
        text = f"The fleet cannot be scored. {fleet.failure}"
        yield Alert({"event": _FAILED, "text": text, "rig": rig.name}, _FAILED, [fleet.failure])
    kind = "simulated cutter" if rig.simulated else "cutter"
    for status, said in zip(rig.cutters, status_rows(rig), strict=True):
        if not (status.running and status.latest):
            continue
        state = fleet.cutters[status.name]
        row = {name: status.latest[name] for name in _SHOWN} | {name: said[name] for name in _SOURCE}
        if status.verdict == "replace":
            wear = "" if row["wear_um"] is None else f": {row['wear_um']:.0f} µm"
            text = f"Replace {kind} {status.name}{wear} at cut {row['cut']}. {row['reason']}"
            yield Alert({"event": "replace", "text": text, **row}, f"replace/{state.tool}", state.marks or ["unheard"])
        for alarm in status.alarms:
            text = f"Alarm on {kind} {status.name}. {alarm.message}"
            yield Alert({"event": "alarm", "text": text, **row}, f"alarm/{state.tool}", [alarm.message])
