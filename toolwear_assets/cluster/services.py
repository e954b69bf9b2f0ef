"""The addresses that make this machine part of a cluster."""

import os
from dataclasses import dataclass, field
from importlib.util import find_spec
from typing import Self

from toolwear_ml.errors import InputError

BROKER_VARIABLE, MLFLOW_VARIABLE = "TOOLWEAR_BROKER_URL", "TOOLWEAR_MLFLOW_URL"
_STARTS = {
    "TOOLWEAR_DATABASE_URL": ("postgresql+psycopg2://",),
    BROKER_VARIABLE: ("redis://", "rediss://"),
    "TOOLWEAR_BUCKET_URL": ("s3://",),
    MLFLOW_VARIABLE: ("http://", "https://"),
}
VARIABLES = tuple(_STARTS)
_EXTRA = ("dagster_celery", "dagster_postgres", "redis", "s3fs")


@dataclass(frozen=True)
class Services:
    database: str = field(repr=False)
    broker: str = field(repr=False)
    bucket: str
    mlflow: str = field(repr=False)

    @classmethod
    def from_environment(cls) -> Self | None:
        given = {name: address for name in VARIABLES if (address := os.environ.get(name))}
        if given.keys() <= {MLFLOW_VARIABLE}:
            return None
        if missing := [name for name in VARIABLES if name not in given]:
            raise InputError(
                f"{next(iter(given))} is set, but not {', '.join(missing)}. "
                f"Set all four for a cluster. One machine needs none, or {MLFLOW_VARIABLE} alone."
            )
        addresses = [_checked(name, address) for name, address in given.items()]
        if not all(map(find_spec, _EXTRA)):
            raise InputError("A cluster needs the `cluster` extra. In the checkout: pip install '.[cluster]'")
        return cls(*addresses)


def team_mlflow_url() -> str | None:
    """Return the MLflow server that the environment names, which one machine may use too."""
    address = os.environ.get(MLFLOW_VARIABLE)
    return _checked(MLFLOW_VARIABLE, address) if address else None


def _checked(name: str, address: str) -> str:
    if not address.startswith(_STARTS[name]):
        raise InputError(f"{name} must start with {' or '.join(_STARTS[name])}.")
    return address.rstrip("/")
