import json
from contextlib import suppress
from functools import partial
from typing import TYPE_CHECKING

import dagster as dg
import pandas as pd

from toolwear_assets import checks, display
from toolwear_assets.pipeline.champion import Candidate, Packaged
from toolwear_assets.pipeline.tracker import Tracking
from toolwear_assets.pipeline.training_set import TrainingSet
from toolwear_assets.pipeline.versions import code_version
from toolwear_assets.progress import logger
from toolwear_assets.promotion import consider, restore
from toolwear_assets.registry import ALIAS, Registry
from toolwear_assets.resources import Workspace
from toolwear_assets.tracking import MlflowJournal
from toolwear_ml.errors import InputError

if TYPE_CHECKING:
    from mlflow.entities.model_registry import ModelVersion


@dg.asset(
    deps=["wear_tracker", "stage_classifier"],
    description=f"Registers the tracker as a version of the MLflow model, and gives it the alias `{ALIAS}` "
    "if it is no worse than the champion on held-out cutters. The promote job overrules a refusal.",
    group_name="model",
    kinds={"mlflow"},
    code_version=code_version("champion_model"),
    check_specs=checks.specs("champion_model", candidate_is_champion="The newest candidate was promoted."),
)
def champion_model(context: dg.AssetExecutionContext, workspace: Workspace) -> dg.MaterializeResult:
    data = workspace.training_set(context.instance)
    candidate, registry = Candidate(Tracking(data)), Registry(workspace.home)
    with workspace.home.lock("promotion"):
        _restore_champion(context, registry)
        version = _registered(context, registry, candidate.package())
        ask_champion = partial(_champion_estimates, registry, data)
        reason = consider(registry, version, workspace.settings.promotion_margin, ask_champion)
        champion = registry.champion()
    logger().info("Version %s: %s", version.version, reason)
    is_champion = champion is not None and champion.version == str(version.version)
    return dg.MaterializeResult(
        data_version=dg.DataVersion(candidate.decision_version(champion)),
        metadata={
            "candidate version": int(version.version),
            "champion version": int(champion.version) if champion else None,
            "decision": reason,
            "model URI": registry.champion_uri,
            "MLflow": dg.MetadataValue.url(
                workspace.home.mlflow.link("models", registry.name, "versions", str(version.version))
            ),
        },
        check_results=[
            dg.AssetCheckResult(passed=is_champion, severity=dg.AssetCheckSeverity.WARN, description=reason)
        ],
    )


def _registered(context: dg.AssetExecutionContext, registry: Registry, package: Packaged) -> "ModelVersion":
    provenance = package.provenance
    if found := registry.find(provenance["fingerprint"]):
        return found
    metrics = provenance["metrics"]
    tags = {
        "fingerprint": provenance["fingerprint"],
        "data_version": provenance["data_version"],
        "code_version": provenance["code_version"],
        "settings": json.dumps(provenance["settings"]),
        "dagster_run": context.run.run_id,
        "simulated": str(package.rig.simulated).lower(),
        **{name: f"{metrics[name]:.4g}" for name in display.HEADLINE_METRICS},
    }
    with (
        MlflowJournal(registry.home, context, "wear model") as journal,
        journal.training(f"wear model of {len(provenance['label_versions'])} cutters", provenance["settings"]) as log,
    ):
        journal.add_figures(log.run, metrics)
        return registry.register(package, log.run["run_id"], tags)


def _restore_champion(context: dg.AssetExecutionContext, registry: Registry) -> None:
    """Register the champion again if MLflow lacks it, or its files there are damaged."""
    if registry.verified_champion():
        return
    damaged, known = registry.aliased(), registry.last_known_champion()
    package = known.package if known else None
    if damaged and not package:
        as_built = registry.home.store.named("champion_model", damaged.tags.get("fingerprint", "none"))
        package = Packaged(as_built.folder / "model") if as_built.verify() else None
    if package:
        logger().warning("MLflow lacks the champion's files. Registering it again from the home's copy.")
        restore(registry, _registered(context, registry, package), damaged)


def _champion_estimates(registry: Registry, data: TrainingSet, cutters: list[str]) -> pd.Series:
    """Return the champion's estimates for cutters that it never saw. Empty if it cannot score them."""
    from toolwear_ml.evaluation.stage_baselines import uninspected_wear

    with suppress(InputError):
        if champion := registry.last_known_champion():
            return uninspected_wear(champion.package.model().tracker, data.table.of(cutters))
    return data.labels["wear_um"].iloc[:0]
