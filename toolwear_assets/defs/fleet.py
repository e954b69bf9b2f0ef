"""The verdict on every cutter: as a page, as alerts, and as a table for other assets."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta

import dagster as dg
import pandas as pd

from toolwear_assets.alerts import Alert, announce
from toolwear_assets.defs.changes import fleet_version, launchers_state
from toolwear_assets.defs.events import History
from toolwear_assets.defs.steps import VERDICT_COLUMNS, checks, fault_check, spec, step, table
from toolwear_assets.defs.workspace import Names, Workspace
from toolwear_assets.home import Home
from toolwear_assets.registry import Registry, no_champion
from toolwear_assets.results.fleet import Fleet, scored_rigs, status_rows
from toolwear_assets.results.verdicts import Verdicts
from toolwear_ml.errors import InputError
from toolwear_ml.monitoring.episodes import episodes
from toolwear_ml.records import Fault
from toolwear_ml.report.fleet_page import RigStatus, fleet_html

LOADER = "fleet_loader"
_ABOUT = (
    "The champion's verdict on every cutter, most urgent first, as a page. A row is a cutter's newest cut. "
    "An asset that takes it as an input gets a pandas DataFrame."
)
_COLUMNS = VERDICT_COLUMNS | {
    "reason": ("string", "Why, in plain words."),
    "model_version": ("int", "The champion's version."),
    "rig": ("string", "The rig's name, if it has one."),
    "running": ("bool", "Whether the tool is still in use."),
}
_CHECKS = {
    "inputs_are_familiar": "Every cut's signals and conditions lie within what the champion was trained on.",
    "sensors_are_steady": "No signal has drifted, jumped, frozen or suddenly changed its size.",
    "every_cutter_is_scored": "Every running cutter has a verdict on a recent cut.",
}
_KINDS = dict(zip(_CHECKS, [("unfamiliar",), ("drift", "jump", "frozen", "alarm"), ("unscored",)], strict=True))
_SHOWN = ["cutter", "cut", "verdict", "wear_um", "low_um", "high_um", "cuts_left", "reason"]
_FAILED = "scoring_failed"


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
    deps = ["champion_model", "domain_features", "data_folder"]
    fleet = spec(
        names, "fleet_status", _ABOUT, "fleet", deps, _COLUMNS, kinds={"html", "pandas"}, freshness_policy=fresh
    )
    loadable = fleet.with_io_manager_key(names.of(LOADER))
    yield step(names, fleet_status, loadable, check_specs=checks(names, "fleet_status", _CHECKS))


def fleet_status(context: dg.AssetExecutionContext, workspace: Workspace, _: History) -> Iterator[dg.MaterializeResult]:
    home = workspace.home
    with home.lock("fleet"):
        known = Fleet.load(home)
        try:
            version, fleet = _scored(known, workspace, context.run)
        except Exception as error:
            _publish(home, known.failed(str(error) if isinstance(error, InputError) else repr(error), crashed=True))
            raise
        status, address = _publish(home, fleet)
    faults = [Fault("unscored", fleet.failure)] if fleet.failure else []
    for cutter in status.cutters:
        faults += (
            [Fault("unscored", cutter.why_unscored, cutter.name)] if cutter.running and cutter.why_unscored else []
        )
        for each in episodes(cutter.faults):
            faults.append(
                Fault(each.kind, f"Cuts {each.first} to {each.last}: {each.message}", cutter.name, each.first)
            )
    running = [{name: row.get(name) for name in _SHOWN} for row in status_rows(status) if row["running"]]
    yield dg.MaterializeResult(
        data_version=dg.DataVersion(version),
        metadata={
            "page": dg.MetadataValue.url(address),
            "champion version": fleet.model_version,
            "to replace": sum(row["verdict"] == "replace" for row in running),
            "running cutters": table(running),
        },
        check_results=[fault_check(name, [each for each in faults if each.kind in _KINDS[name]]) for name in _CHECKS],
    )


def _scored(known: Fleet, workspace: Workspace, run: dg.DagsterRun) -> tuple[str, Fleet]:
    """A data folder that does not open is a state of the fleet, which lasts until the folder changes."""
    if not (champion := Registry(workspace.home).champion_or_cached()):
        raise no_champion(workspace.home)
    folder = workspace.folder_or_cause()
    version = launchers_state("fleet", run, folder) or fleet_version(workspace, folder)
    if isinstance(folder, str):
        return version, known.failed(folder)
    verdicts = Verdicts(workspace.cuts(folder), folder, champion, workspace.home.released().values())
    model = verdicts.model
    try:
        model.rig.require_same(folder.rig)
    except InputError as error:
        return version, known.failed(str(error))
    return version, known.scored(verdicts)


def _publish(home: Home, fleet: Fleet) -> tuple[RigStatus, str]:
    """The alerts go first, so that no trouble with the page can hold them up."""
    status = fleet.status(home)
    over = [f"replace/{fleet.cutters[each.name].tool}" for each in status.cutters if each.verdict == "keep"]
    announce(home, _alerts(fleet, status), over if fleet.failure else [*over, _FAILED])
    fleet.save(home)
    with home.plant.lock("fleet-page"):
        rigs = [status if each == home else Fleet.load(each).status(each) for each in scored_rigs(home, add=True)]
        return status, home.plant.publish("fleet", fleet_html(rigs, datetime.now(UTC)))


def _alerts(fleet: Fleet, rig: RigStatus) -> Iterator[Alert]:
    if fleet.failure:
        yield Alert(
            {"event": _FAILED, "text": f"The fleet cannot be scored. {fleet.failure}"}, _FAILED, [fleet.failure]
        )
    kind = "simulated cutter" if fleet.rig and fleet.rig.simulated else "cutter"
    for status in (status for status in rig.cutters if status.running and status.latest):
        state = fleet.cutters[status.name]
        row = {name: (state.latest or {})[name] for name in _SHOWN} | {"model_version": fleet.model_version}
        if status.verdict == "replace":
            text = f"Replace {kind} {status.name}: {row['wear_um']:.0f} µm at cut {row['cut']}. {row['reason']}"
            yield Alert({"event": "replace", "text": text, **row}, f"replace/{state.tool}", state.marks or ["unheard"])
        for alarm in (fault for fault in status.faults if fault.kind == "alarm" and fault.cut == row["cut"]):
            text = f"Alarm on {kind} {status.name}. {alarm.message}"
            yield Alert({"event": "alarm", "text": text, **row}, f"alarm/{state.tool}", [alarm.message])
