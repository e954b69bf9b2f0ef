from collections.abc import Callable
from datetime import UTC, datetime
from typing import TYPE_CHECKING, Any

import dagster as dg

from toolwear_assets import checks, display
from toolwear_assets.changes import scored_version
from toolwear_assets.pipeline.cuts import CutStore
from toolwear_assets.pipeline.versions import code_version
from toolwear_assets.registry import Registry, no_champion
from toolwear_assets.resources import Workspace
from toolwear_assets.state import Notebook
from toolwear_assets.webhook import notify
from toolwear_ml.monitoring.episodes import episodes
from toolwear_ml.records import Fault

if TYPE_CHECKING:
    from toolwear_ml.report.fleet_page import CutterStatus

_CHECKED = {"inputs_are_familiar": ("unfamiliar",), "sensors_are_steady": ("drift", "jump")}
_SHOWN = ["cutter", "cut", "verdict", "wear_um", "low_um", "high_um", "cuts_left"]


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
        sensors_are_steady="No sensor's zero has drifted or jumped.",
    ),
)
def fleet_status(context: dg.AssetExecutionContext, workspace: Workspace) -> dg.MaterializeResult:
    from toolwear_assets.pipeline.fleet import Fleet
    from toolwear_ml.report.fleet_page import fleet_html

    home = workspace.home
    with home.lock("fleet"):
        if not (champion := Registry(home).champion_or_cached()):
            raise no_champion(home)
        folder = workspace.folder()
        version = scored_version(workspace, folder, context.run)
        screened = workspace.screened(folder)
        fleet = Fleet(CutStore(workspace.store, folder.rig, workspace.settings), screened, champion)
        statuses = fleet.statuses()
        notes = [fault.message for fault in screened.folder.faults if fault.kind == "cutter_set_aside"]
        rig = folder.rig.model_copy(update={"simulated": folder.rig.simulated or champion.package.rig.simulated})
        page = fleet_html(statuses, rig, f"version {champion.version}", datetime.now(UTC), notes)
        address = home.publish("fleet", page)
        running = [_newest(status) for status in statuses if status.running and len(status.predictions)]
        _announce(Notebook(context.instance, f"announced/{folder.root}"), running, fleet.marks, rig.simulated)
    faults = [
        Fault(each.kind, f"Cuts {each.first} to {each.last}: {each.message}", status.name, each.first)
        for status in statuses
        for each in episodes(status.faults)
    ]
    return dg.MaterializeResult(
        data_version=dg.DataVersion(version),
        metadata={
            "page": dg.MetadataValue.url(address),
            "champion version": int(champion.version),
            "to replace": sum(row["verdict"] == "replace" for row in running),
            "running cutters": display.table(running),
        },
        check_results=[
            display.fault_check("fleet_status", name, [fault for fault in faults if fault.kind in kinds])
            for name, kinds in _CHECKED.items()
        ],
    )


def _newest(status: "CutterStatus") -> dict[str, Any]:
    return status.predictions[_SHOWN].tail(1).to_dict("records")[0]


def _announce(
    announced: Notebook, running: list[dict[str, Any]], marks_of: Callable[[str], list[str]], simulated: bool
) -> None:
    """Once a tool, however its verdict wavers. It is the same tool while it has any cut that it had then."""
    for row in (row for row in running if row["verdict"] == "replace"):
        cutter, marks = row["cutter"], marks_of(row["cutter"])
        if set(marks).isdisjoint((announced[cutter] or "").split()):
            kind = "simulated cutter" if simulated else "cutter"
            if notify("replace", f"Replace {kind} {cutter}: {row['wear_um']:.0f} µm at cut {row['cut']}.", **row):
                announced[cutter] = " ".join(marks)
