"""Looks up registered models and their versions in MLflow."""

import re
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from mlflow import MlflowClient


def registered_model(client: "MlflowClient", name: str) -> Any:
    """Return MLflow's registered model of that name, or None."""
    from mlflow.exceptions import MlflowException

    try:
        return client.get_registered_model(name)
    except MlflowException as error:
        if error.error_code != "RESOURCE_DOES_NOT_EXIST":
            raise
        return None


def model_versions(client: "MlflowClient", name: str) -> list[Any]:
    """Return a registered model's versions, oldest first."""
    return sorted(client.search_model_versions(f"name = {name!r}"), key=lambda each: int(each.version))


def network_name(name: str, recipe: str) -> str:
    """Return the name of a recipe's registered model, beside the wear model `name`. MLflow allows no `:` or `/`."""
    return re.sub(r"[^\w=+.-]", ".", f"{name}-{recipe}")


def network_models(client: "MlflowClient", name: str) -> list[Any]:
    """Return the registered models of the recipes, beside the wear model `name`."""
    found = client.search_registered_models(f"name LIKE '{name}-%'", max_results=1000)
    return [model for model in found if model.name.startswith(f"{name}-")]
