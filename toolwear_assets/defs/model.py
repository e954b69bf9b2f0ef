"""The tracker, and the champion that it may become."""

from collections.abc import Iterator
from contextlib import suppress
from datetime import timedelta
from functools import partial
from typing import TYPE_CHECKING

import dagster as dg
import pandas as pd

from toolwear_assets.defs.changes import RECORDED, TRAINED
from toolwear_assets.defs.events import History
from toolwear_assets.defs.run_logger import MlflowRunLogger, Progress, logger
from toolwear_assets.defs.steps import (
    VERDICT_COLUMNS,
    checks,
    headline,
    learning_step,
    note_start_of_plan,
    picture,
    spec,
    table,
    warning,
)
from toolwear_assets.defs.workspace import Names, Workspace
from toolwear_assets.promotion import consider, restore
from toolwear_assets.registry import ALIAS, Registry
from toolwear_assets.results.champion import Packaged
from toolwear_assets.results.labels import TrainingSet
from toolwear_assets.results.report_pages import show_champion
from toolwear_assets.results.tracker import Candidate, FittedTracker
from toolwear_ml.errors import InputError

if TYPE_CHECKING:
    from mlflow.entities.model_registry import ModelVersion

FOLLOWS_ALIAS_TAG = "toolwear/follows_alias"
_MOST_PLOTTED = 8
_TRACKER = (
    "Wear in µm, cuts left and keep / inspect / replace, scored on each cutter held out in turn. A row is a held-out "
    "cut. It does not wait for the classifiers, and is fitted again with their output once they are there."
)
_CHAMPION = (
    f"Registers the tracker as a version of the MLflow model, and gives it the alias `{ALIAS}` if it is no worse than "
    "the champion on held-out cutters. The promote job overrules a refusal."
)


def build(names: Names) -> Iterator[dg.AssetsDefinition]:
    deps = ["domain_features", "wear_labels", "classifier_evaluation"]
    yield learning_step(
        names, wear_tracker, spec(names, "wear_tracker", _TRACKER, "model", deps, VERDICT_COLUMNS, kinds={"numpy"})
    )
    fresh = dg.FreshnessPolicy.time_window(fail_window=timedelta(days=90), warn_window=timedelta(days=30))
    champion = spec(
        names, "champion_model", _CHAMPION, "model", ["wear_tracker"], kinds={"mlflow"}, freshness_policy=fresh
    )
    check = checks(names, "champion_model", {"candidate_is_champion": "The newest candidate is champion."})
    yield learning_step(names, champion_model, champion, check_specs=check)


def wear_tracker(_: dg.AssetExecutionContext, workspace: Workspace, history: History) -> Iterator[dg.MaterializeResult]:
    from toolwear_ml.report.pictures import png
    from toolwear_ml.report.tracker_plots import wear_curves

    data = history.training_set(workspace)
    computed = [each.ensure(Progress()) for each in FittedTracker.possible(data)]
    fitted = FittedTracker.best(data)
    evaluation = fitted.evaluation()
    scored = (evaluation if evaluation.scores_wear or not evaluation.lives else evaluation.lives).by_cutter()
    figure = wear_curves(evaluation, list(scored.index[:_MOST_PLOTTED]))
    key = [{"in the picture": title, "cutter": cutter} for title, cutter in figure.stand_ins.items()]
    yield dg.MaterializeResult(
        data_version=dg.DataVersion(fitted.entry.version),
        metadata={
            "recomputed": any(computed),
            "answer": evaluation.answer(),
            "uses the classifier": fitted.entry.facts["uses_classifier"],
            "held-out cutters": picture(png(figure, dpi=70)),
            **({"names that no font here can draw": table(key)} if key else {}),
            **{name: round(evaluation.metrics[name], 3) for name in headline(evaluation.metrics)},
        },
    )


def champion_model(
    context: dg.AssetExecutionContext, workspace: Workspace, history: History
) -> Iterator[dg.MaterializeResult]:
    """A run that follows the alias decides nothing: it shows the champion that a person has chosen."""
    home, registry = workspace.home, Registry(workspace.home)
    if FOLLOWS_ALIAS_TAG in context.run.tags:
        champion, number = registry.champion_or_cached(), history.metadata("champion_model").get("candidate version")
        reason = f"The alias was moved to version {champion and champion.version}. The newest candidate is {number}."
        data_version = f"moved-to-{champion and champion.version}"
    else:
        signature, data = home.notes.read(RECORDED), history.training_set(workspace)
        candidate = Candidate(FittedTracker.best(data))
        with home.lock("promotion"):
            _restore_champion(context, registry)
            version = _registered(context, registry, candidate.package())
            ask_champion = partial(_champion_estimates, registry, data)
            reason = consider(registry, version, workspace.settings.promotion_margin, ask_champion)
            champion, number = registry.champion(), int(version.version)
        logger().info("Version %s: %s", number, reason)
        note_start_of_plan(context, workspace.names)
        home.notes.write(TRAINED, signature or "")
        data_version = candidate.decision_version(champion)
    show_champion(home, str(number) if number else None)

    def link(number: object) -> dg.MetadataValue:
        return dg.MetadataValue.url(home.mlflow.link("models", registry.name, "versions", str(number)))

    yield dg.MaterializeResult(
        data_version=dg.DataVersion(data_version),
        metadata={
            "candidate version": number,
            "champion version": int(champion.version) if champion else None,
            "decision": reason,
            "model URI": registry.uri,
            "champion in MLflow": link(champion.version) if champion else None,
            "MLflow": link(number),
            "report": dg.MetadataValue.url(home.address("index")),
        },
        check_results=[warning("candidate_is_champion", bool(champion and champion.version == str(number)), reason)],
    )


def _registered(context: dg.AssetExecutionContext, registry: Registry, package: Packaged) -> "ModelVersion":
    provenance = package.provenance
    if found := registry.find(provenance["fingerprint"]):
        return found
    with MlflowRunLogger(registry.home, context, "wear model") as runs:
        name = f"wear model of {len(provenance['cutter_versions'])} cutters"
        return runs.register(registry, package, name, headline(provenance["metrics"]))


def _restore_champion(context: dg.AssetExecutionContext, registry: Registry) -> None:
    """Register the champion again if MLflow lacks it, or its files there are damaged."""
    if not registry.verified_champion() and (known := registry.last_known_champion()):
        logger().warning("MLflow lacks the champion's files. Registering it again from the home's copy.")
        restore(registry, _registered(context, registry, known.package), damaged=registry.aliased())


def _champion_estimates(registry: Registry, data: TrainingSet, cutters: list[str]) -> pd.DataFrame:
    """Return the champion's estimates for cutters that it never saw. Empty if it cannot score them."""
    from toolwear_ml.evaluation.stage_baselines import uninspected

    with suppress(InputError):
        if champion := registry.last_known_champion():
            return uninspected(champion.package.model().tracker, data.table.of(cutters))
    return data.labels.iloc[:0, :0]
