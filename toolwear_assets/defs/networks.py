"""The papers' networks in MLflow's registry."""

from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import dagster as dg

from toolwear_assets.defs.classifiers import CLASSIFIER, EVALUATION
from toolwear_assets.defs.events import History
from toolwear_assets.defs.run_logger import MlflowRunLogger, logger
from toolwear_assets.defs.steps import learning_step, spec, table
from toolwear_assets.defs.workspace import Names, Workspace
from toolwear_assets.registry import NetworkRegistry, Registry
from toolwear_assets.results.networks import NETWORKS, TrainedNetwork, networks_version
from toolwear_ml.errors import InputError

_ABOUT = (
    "Registers each configured recipe's network, trained on all cutters, as an MLflow model from a raw cut to stage "
    f"probabilities. The alias `{NetworkRegistry.alias}` names its newest version. No verdict rests on it."
)


def build(names: Names) -> Iterator[dg.AssetsDefinition]:
    described = spec(names, NETWORKS, _ABOUT, "classifiers", [CLASSIFIER, EVALUATION], kinds={"mlflow"})
    yield learning_step(names, registered_networks, described)


def registered_networks(
    context: dg.AssetExecutionContext, workspace: Workspace, history: History
) -> Iterator[dg.MaterializeResult]:
    """One recipe's failure does not stop the next."""
    home, networks = workspace.home, TrainedNetwork.all_of(history.training_set(workspace))
    rows, failures = [], []
    with home.lock("networks"), MlflowRunLogger(home, context, "registered networks") as runs:
        for network in networks:
            try:
                rows.append(_register(NetworkRegistry(home, network.recipe), network, runs))
            except Exception as error:
                failures.append((f"{network.recipe} was not registered. {error}", error))
                logger().error("%s", failures[-1][0], exc_info=not isinstance(error, InputError))
    # After any write to the home's MLflow, the next `predict` would import MLflow to see if the alias has moved.
    Registry(home).champion_or_cached()
    if failures:
        raise InputError(failures[0][0]) from failures[0][1]
    yield dg.MaterializeResult(
        data_version=dg.DataVersion(networks_version(networks)),
        metadata={"models": table(rows), "MLflow": dg.MetadataValue.url(home.mlflow.link("models"))},
    )


def _register(registry: NetworkRegistry, network: TrainedNetwork, runs: MlflowRunLogger) -> dict[str, Any]:
    if not (version := registry.find(network.version)):
        with TemporaryDirectory() as folder:
            package = network.package(Path(folder))
            version = runs.register(registry, package, f"{network.recipe} of all cutters", network.figures)
    if not registry.is_newest(network.version):
        registry.set_alias(version)
    simulated = network.cell.data.rig.simulated
    return {"model URI": registry.uri, "version": version.version, "simulated": simulated, **network.figures}
