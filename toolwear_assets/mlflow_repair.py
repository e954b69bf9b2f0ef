"""Makes MLflow usable again after its experiment was deleted, or the home that holds it was moved."""

import sys
from functools import partial
from typing import TYPE_CHECKING, Any

from toolwear_assets.mlflow_models import model_versions, network_models, registered_model

if TYPE_CHECKING:
    from mlflow import MlflowClient

_MOVING = " (moving)"


def restore_experiment(client: "MlflowClient", experiment: Any) -> None:
    """A deleted experiment keeps its name and takes no runs, and MLflow's UI cannot bring it back."""
    if experiment.lifecycle_stage != "active":
        client.restore_experiment(experiment.experiment_id)
        print(f"MLflow's experiment `{experiment.name}` had been deleted, and is restored.", file=sys.stderr)


def before_move(name: str) -> str:
    """Return how the names of the experiments from the home's earlier places begin."""
    return f"{name}, before move "


def follow_a_move(client: "MlflowClient", name: str, here: str) -> None:
    """MLflow stores absolute addresses and has no call to change them, so a moved home would use its old folder.

    Each model is registered again with the same version numbers, and new runs get a new experiment. The old one is
    renamed last: until then, a move that was cut short is taken up again.
    """
    experiment = client.get_experiment_by_name(name)
    if experiment is None or experiment.artifact_location == here:
        return
    restore_experiment(client, experiment)
    for model in sorted({name, *(each.name.removesuffix(_MOVING) for each in network_models(client, name))}):
        _register_again(client, model, experiment.artifact_location, here)
    client.rename_experiment(experiment.experiment_id, f"{before_move(name)}{experiment.experiment_id}")
    client.create_experiment(name, here)


def _register_again(client: "MlflowClient", name: str, there: str, here: str) -> None:
    draft = name + _MOVING
    if model := registered_model(client, name):
        if registered_model(client, draft):
            client.delete_registered_model(draft)
        client.create_registered_model(draft, model.tags, model.description)
        for version in model_versions(client, name):
            source = client.get_model_version_download_uri(name, version.version)
            if not source.startswith(f"{here}/"):
                source = source.replace(there, here, 1)
            tags = {"created": str(version.creation_timestamp)} | version.tags
            add = partial(client.create_model_version, draft, source, version.run_id, tags, None, version.description)
            # The number of a deleted version is used up, as it was before.
            while int((added := add()).version) < int(version.version):
                client.delete_model_version(draft, added.version)
        for alias, number in model.aliases.items():
            client.set_registered_model_alias(draft, alias, number)
        client.delete_registered_model(name)
    if registered_model(client, draft):
        client.rename_registered_model(draft, name)
