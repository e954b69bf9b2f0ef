import json
from typing import TYPE_CHECKING

import dagster as dg

from toolwear_assets import checks, display
from toolwear_assets.pipeline.champion import Candidate, Packaged
from toolwear_assets.pipeline.tracker import Tracking
from toolwear_assets.pipeline.versions import code_version
from toolwear_assets.progress import logger
from toolwear_assets.registry import ALIAS, MODEL, Registry
from toolwear_assets.resources import Workspace
from toolwear_assets.tracking import MlflowJournal, ui_link
from toolwear_ml.promotion.decision import decide

if TYPE_CHECKING:
    from mlflow.entities.model_registry import ModelVersion


@dg.asset(
    deps=["wear_tracker", "stage_classifier"],
    description=f"Registers the tracker as a version of the MLflow model `{MODEL}`, and gives it the alias `{ALIAS}` "
    "if it is no worse than the champion on held-out cutters.",
    group_name="model",
    kinds={"mlflow"},
    code_version=code_version("champion_model"),
    check_specs=checks.specs("champion_model", candidate_is_champion="The newest candidate was promoted."),
)
def champion_model(context: dg.AssetExecutionContext, workspace: Workspace) -> dg.MaterializeResult:
    candidate = Candidate(Tracking(workspace.training_set(context.instance)))
    registry = Registry(workspace.home)
    with workspace.home.lock("promotion"):
        if not registry.whole_champion() and (known := registry.last_known_champion()):
            logger().warning("MLflow has lost the champion's files. Registering it again from the home's copy.")
            registry.promote(_registered(context, registry, known.package), replacing=None)
        version = _registered(context, registry, candidate.package())
        reason = _consider(registry, version, workspace.settings.promotion_margin)
        champion = registry.champion()
    logger().info("Version %s: %s", version.version, reason)
    is_champion = champion is not None and champion.version == str(version.version)
    return dg.MaterializeResult(
        data_version=dg.DataVersion(candidate.decision_version),
        metadata={
            "candidate version": int(version.version),
            "champion version": int(champion.version) if champion else None,
            "decision": reason,
            "model URI": f"models:/{MODEL}@{ALIAS}",
            "MLflow": ui_link("models", MODEL, "versions", str(version.version)),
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
        MlflowJournal(registry.home, context) as journal,
        journal.training("the model that ships", provenance["settings"]) as log,
    ):
        journal.add_figures(log.run, metrics)
        return registry.register(package, log.run["run_id"], tags)


def _consider(registry: Registry, version: "ModelVersion", margin: float) -> str:
    champion = registry.whole_champion()
    if champion and champion.version == str(version.version):
        return "It is already champion."
    if version.tags.get("rolled_back") == "true":
        return f"It was rolled back. `toolwear rollback --to {version.version}` makes it champion again."
    decision = decide(registry.package(version).record(), champion.package.record() if champion else None, margin)
    registry.tag(version, decision=decision.reason)
    if decision.promote:
        registry.promote(version, replacing=champion)
    return decision.reason
