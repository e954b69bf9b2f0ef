import dagster as dg

from toolwear_assets import checks, display, partitions
from toolwear_assets.pipeline.training_set import TrainingSet
from toolwear_assets.pipeline.versions import code_version
from toolwear_assets.resources import Workspace


@dg.asset(
    description="The labelled cutters as they stand now: what every training below uses. A row is a cut. "
    "A cutter with suspect wear is quarantined; the release_cutter job lets it in.",
    group_name="labels",
    kinds={"parquet"},
    code_version=code_version("wear_labels"),
    metadata=display.schema(
        cutter=("string", "The cutter's folder name."),
        cut=("int", "The cut's number."),
        wear_um=("float", "Flank wear of the worst flute; empty if unmeasured."),
        each_condition=("float or string", "From conditions.csv."),
    ),
    check_specs=checks.specs(
        "wear_labels",
        no_cutter_is_quarantined="No wear table is reversed, shuffled or in the wrong unit.",
        folder_is_understood="No file was passed over, and no row of a table was left out or is in doubt.",
    ),
)
def wear_labels(context: dg.AssetExecutionContext, workspace: Workspace) -> dg.MaterializeResult:
    screened = workspace.screened()
    data = TrainingSet.of(workspace.store, workspace.settings, screened)
    data.entry.ensure(data.save)
    partitions.register_grid(context.instance, data)
    wear = data.labels["wear_um"].groupby("cutter")
    cutters = [
        {"cutter": name, "cuts": len(cuts), "measured": cuts.count(), "worst µm": cuts.max()} for name, cuts in wear
    ]
    first_scores = [{"cutter": name, "error µm": error} for name, error in screened.first_scores.items()]
    quarantined = display.table({"cutter": name, "reason": reason} for name, reason in screened.quarantined.items())
    return dg.MaterializeResult(
        data_version=dg.DataVersion(data.entry.version),
        metadata={
            "dagster/row_count": len(data.labels),
            "data": dg.MetadataValue.path(data.root),
            "simulated": data.rig.simulated,
            "cutters": display.table(cutters),
            "the champion on newly labelled cutters": display.table(first_scores),
            "quarantined": quarantined,
        },
        check_results=[
            display.fault_check("wear_labels", "folder_is_understood", list(screened.table.faults)),
            dg.AssetCheckResult(
                check_name="no_cutter_is_quarantined",
                description=", ".join(screened.quarantined) or None,
                passed=not screened.quarantined,
                severity=dg.AssetCheckSeverity.WARN,
                metadata={"quarantined": quarantined},
            ),
        ],
    )
