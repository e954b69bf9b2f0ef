"""The labelled cutters that every training uses."""

from collections.abc import Iterator

import dagster as dg

from toolwear_assets.defs.changes import RECORDED, launchers_state, training_signature
from toolwear_assets.defs.events import History
from toolwear_assets.defs.partitions import register_grid
from toolwear_assets.defs.steps import checks, fault_check, spec, step, table, warning
from toolwear_assets.defs.workspace import Names, Workspace
from toolwear_assets.results.labels import TrainingSet
from toolwear_ml.recipes import recipes_of

_ABOUT = (
    "The labelled cutters as they stand now: what every training below uses. A row is a cut. "
    "A cutter with suspect wear is quarantined; the release_cutter job lets it in."
)
_COLUMNS = {
    "cutter": ("string", "The cutter's folder name."),
    "cut": ("int", "The cut's number."),
    "wear_um": ("float", "Flank wear of the worst flute; empty if unmeasured."),
    "each_condition": ("float or string", "From conditions.csv."),
}
_CHECKS = {
    "no_cutter_is_quarantined": "No wear table is reversed, shuffled or in the wrong unit.",
    "folder_is_understood": "No file was passed over, and no row of a table was left out or is in doubt.",
}


def build(names: Names) -> Iterator[dg.AssetSpec | dg.AssetsDefinition]:
    about = "The model that is champion in MLflow as a retraining starts. It scores newly labelled cutters first."
    yield dg.AssetSpec(
        names.key("previous_champion"), description=about, group_name=names.of("labels"), kinds={"mlflow"}
    )
    deps = ["data_folder", "domain_features", "previous_champion"]
    labels = spec(names, "wear_labels", _ABOUT, "labels", deps, _COLUMNS, kinds={"parquet"}, skippable=True)
    yield step(names, wear_labels, labels, check_specs=checks(names, "wear_labels", _CHECKS))


def wear_labels(
    context: dg.AssetExecutionContext, workspace: Workspace, history: History
) -> Iterator[dg.MaterializeResult | dg.AssetCheckResult]:
    """While there is too little for a first model it makes only its checks, and Dagster skips what follows."""
    recipes_of(workspace.settings)
    home, folder = workspace.home, workspace.folder()
    signature = launchers_state(RECORDED, context.run, folder)
    signature = signature or training_signature(workspace, workspace.screened(folder, ask_champion=False))
    screened = workspace.screened(folder)
    quarantined = table({"cutter": name, "reason": reason} for name, reason in screened.quarantined.items())
    names = ", ".join(screened.quarantined)
    results = [
        fault_check("folder_is_understood", list(screened.table.faults)),
        warning("no_cutter_is_quarantined", not names, names or None, quarantined=quarantined),
    ]
    if not history.version("wear_labels") and (lacking := workspace.too_little_to_learn(folder)):
        context.log.warning("Nothing is trained yet. %s", lacking)
        yield from results
        return
    data = TrainingSet.of(home.store, workspace.settings, screened)
    data.entry.ensure(data.save)
    register_grid(history, home, data)
    home.notes.write(RECORDED, signature)
    wear = data.labels["wear_um"].groupby("cutter")
    cutters = [
        {"cutter": name, "cuts": len(cuts), "measured": cuts.count(), "worst µm": cuts.max()} for name, cuts in wear
    ]
    first_scores = [{"cutter": name, "error µm": error} for name, error in screened.first_scores.items()]
    yield dg.MaterializeResult(
        data_version=dg.DataVersion(data.entry.version),
        metadata={
            "dagster/row_count": len(data.labels),
            "data": dg.MetadataValue.path(data.root),
            "simulated": data.rig.simulated,
            "cutters": table(cutters),
            "the champion on newly labelled cutters": table(first_scores),
            "quarantined": quarantined,
        },
        check_results=results,
    )
