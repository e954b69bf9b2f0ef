"""Was it right? Each measurement beside what had been said before it was known."""

from collections.abc import Iterator

import dagster as dg

from toolwear_assets.defs.events import History
from toolwear_assets.defs.steps import checks, spec, step, table, warning
from toolwear_assets.defs.workspace import Names, Workspace
from toolwear_assets.home import Home
from toolwear_assets.record import open_record
from toolwear_assets.results.fleet import Fleet
from toolwear_assets.versions import fingerprint
from toolwear_ml.monitoring.accuracy import Accuracy, by_version, by_week, judge

ACCURACY_INPUTS = ("fleet_status",)
_ABOUT = (
    "Error and interval coverage in service, by model version and by week: each measurement beside the last estimate "
    "that was recorded for its cut before it was known."
)
_CHECK = "live_accuracy_holds"
_CHECKS = {_CHECK: "Error and coverage on the newest measured tools are not clearly worse than the held-out figures."}
_NEWEST = 20
_PAIR = ["cutter", "cut", "model_version", "wear_um", "low_um", "high_um", "measured_um", "known_at"]


def build(names: Names) -> Iterator[dg.AssetsDefinition]:
    accuracy = spec(names, "live_accuracy", _ABOUT, "fleet", ACCURACY_INPUTS, kinds={"sql"})
    yield step(names, live_accuracy, accuracy, check_specs=checks(names, "live_accuracy", _CHECKS))


def live_accuracy(
    _: dg.AssetExecutionContext, workspace: Workspace, history: History
) -> Iterator[dg.MaterializeResult]:
    yield accuracy_on_record(workspace.home)


def accuracy_on_record(home: Home) -> dg.MaterializeResult:
    with open_record(home, Fleet.load(home).rig_name(home)) as record:
        outcomes = record.outcomes()
    passed, reason = judge(outcomes)
    overall = Accuracy.of(outcomes) if len(outcomes) else None
    return dg.MaterializeResult(
        data_version=dg.DataVersion(fingerprint(outcomes)),
        metadata={
            "answer": reason,
            "measurements": len(outcomes),
            **({"mae_um": round(overall.mae_um, 3), "coverage": round(overall.coverage, 3)} if overall else {}),
            "by model version": table({"version": name} | vars(each) for name, each in by_version(outcomes).items()),
            "by week": table(
                {"week of": monday, "version": name} | vars(each) for (monday, name), each in by_week(outcomes).items()
            ),
            "newest measurements": table(outcomes[_PAIR].iloc[::-1].head(_NEWEST).to_dict("records")),
        },
        check_results=[warning(_CHECK, passed, reason)],
    )
