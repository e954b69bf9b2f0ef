from collections.abc import Iterator
from datetime import UTC, datetime

import dagster as dg

from toolwear_assets import checks, display
from toolwear_assets.alerts import Alert, announce
from toolwear_assets.changes import scored_version
from toolwear_assets.home import Home
from toolwear_assets.pipeline.cuts import CutStore
from toolwear_assets.pipeline.fleet import Fleet
from toolwear_assets.pipeline.verdicts import Verdicts
from toolwear_assets.pipeline.versions import code_version
from toolwear_assets.registry import Registry, no_champion
from toolwear_assets.resources import Workspace
from toolwear_ml.errors import InputError
from toolwear_ml.monitoring.episodes import episodes
from toolwear_ml.records import Fault
from toolwear_ml.report.fleet_page import CutterStatus, fleet_html

_CHECKED = {"inputs_are_familiar": ("unfamiliar",), "sensors_are_steady": ("drift", "jump", "frozen", "alarm")}
_SHOWN = ["cutter", "cut", "verdict", "wear_um", "low_um", "high_um", "cuts_left", "reason"]
_FAILED = "scoring_failed"


@dg.asset(
    deps=["champion_model", "domain_features"],
    description="The champion's verdict on every cutter, most urgent first, as a page. A row is a cutter's newest cut.",
    group_name="fleet",
    kinds={"html"},
    code_version=code_version("fleet_status"),
    metadata=display.VERDICT_SCHEMA,
    check_specs=checks.specs(
        "fleet_status",
        inputs_are_familiar="Every cut's signals and conditions lie within what the champion was trained on.",
        sensors_are_steady="No signal has drifted, jumped, frozen or suddenly changed its size.",
        every_cutter_is_scored="Every running cutter has a verdict on a recent cut.",
    ),
)
def fleet_status(context: dg.AssetExecutionContext, workspace: Workspace) -> dg.MaterializeResult:
    home = workspace.home
    with home.lock("fleet"):
        known = Fleet.load(home)
        try:
            version, fleet = _scored(known, workspace, context.run)
        except Exception as error:
            _publish(home, known.failed(str(error) if isinstance(error, InputError) else repr(error), crashed=True))
            raise
        statuses, address = _publish(home, fleet)
    running = [status for status in statuses if status.running]
    faults = [
        Fault(each.kind, f"Cuts {each.first} to {each.last}: {each.message}", status.name, each.first)
        for status in statuses
        for each in episodes(status.faults)
    ]
    unscored = [Fault("unscored", why, status.name) for status in running if (why := status.why_unscored)]
    unscored += [Fault(_FAILED, fleet.failure)] if fleet.failure else []
    return dg.MaterializeResult(
        data_version=dg.DataVersion(version),
        metadata={
            "page": dg.MetadataValue.url(address),
            "champion version": fleet.model_version,
            "to replace": sum(status.verdict == "replace" for status in running),
            "running cutters": display.table(map(_shown, running)),
        },
        check_results=[
            display.fault_check("fleet_status", "every_cutter_is_scored", unscored),
            *(
                display.fault_check("fleet_status", name, [fault for fault in faults if fault.kind in kinds])
                for name, kinds in _CHECKED.items()
            ),
        ],
    )


def _scored(known: Fleet, workspace: Workspace, run: dg.DagsterRun) -> tuple[str, Fleet]:
    """A data folder that does not open is a state of the fleet, which lasts until the folder changes."""
    if not (champion := Registry(workspace.home).champion_or_cached()):
        raise no_champion(workspace.home)
    folder = workspace.folder_or_cause()
    version = scored_version(workspace, folder, run)
    if isinstance(folder, str):
        return version, known.failed(folder)
    cuts = CutStore(workspace.store, folder.rig, workspace.settings)
    verdicts = Verdicts(cuts, folder, champion, workspace.home.released().values())
    model = verdicts.model
    try:
        model.tracker.require_same_rig(folder.rig)
    except InputError as error:
        return version, known.failed(str(error))
    return version, known.scored(verdicts)


def _publish(home: Home, fleet: Fleet) -> tuple[list[CutterStatus], str]:
    """The alerts go first, so that no trouble with the page can hold them up."""
    statuses = fleet.statuses(home.store)
    over = [f"replace/{fleet.cutters[status.name].tool}" for status in statuses if status.verdict == "keep"]
    announce(home, _alerts(fleet, statuses), over if fleet.failure else [*over, _FAILED])
    fleet.save(home)
    champion = f"version {fleet.model_version}" if fleet.model_version else "none"
    page = fleet_html(statuses, fleet.rig, champion, datetime.now(UTC), fleet.notes, fleet.failure)
    return statuses, home.publish("fleet", page)


def _shown(status: CutterStatus) -> dict[str, object]:
    row = {name: (status.latest or {}).get(name) for name in _SHOWN}
    return row | {"cutter": status.name, "verdict": status.verdict, "reason": status.why_unscored or row["reason"]}


def _alerts(fleet: Fleet, statuses: list[CutterStatus]) -> Iterator[Alert]:
    if fleet.failure:
        yield Alert(
            {"event": _FAILED, "text": f"The fleet cannot be scored. {fleet.failure}"}, _FAILED, [fleet.failure]
        )
    kind = "simulated cutter" if fleet.rig and fleet.rig.simulated else "cutter"
    for status in (status for status in statuses if status.running and status.latest):
        state = fleet.cutters[status.name]
        row = {name: (state.latest or {})[name] for name in _SHOWN} | {"model_version": fleet.model_version}
        if status.verdict == "replace":
            text = f"Replace {kind} {status.name}: {row['wear_um']:.0f} µm at cut {row['cut']}. {row['reason']}"
            yield Alert({"event": "replace", "text": text, **row}, f"replace/{state.tool}", state.marks or ["unheard"])
        for alarm in (fault for fault in status.faults if fault.kind == "alarm" and fault.cut == row["cut"]):
            text = f"Alarm on {kind} {status.name}. {alarm.message}"
            yield Alert({"event": "alarm", "text": text, **row}, f"alarm/{state.tool}", [alarm.message])
