"""The addresses that make this machine part of a cluster."""

import os
from dataclasses import dataclass, field
from importlib.util import find_spec
from typing import Self

from toolwear_ml.errors import InputError

BROKER_VARIABLE = "TOOLWEAR_BROKER_URL"
_STARTS = {
    "TOOLWEAR_DATABASE_URL": ("postgresql+psycopg2://",),
    BROKER_VARIABLE: ("redis://", "rediss://"),
    "TOOLWEAR_BUCKET_URL": ("s3://",),
    "TOOLWEAR_MLFLOW_URL": ("http://", "https://"),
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
        if not given:
            return None
        if missing := [name for name in VARIABLES if name not in given]:
            raise InputError(
                f"{next(iter(given))} is set, but not {', '.join(missing)}. "
                "Set all four for a cluster, or none for one machine."
            )
        for name, starts in _STARTS.items():
            if not given[name].startswith(starts):
                raise InputError(f"{name} must start with {' or '.join(starts)}.")
        if not all(map(find_spec, _EXTRA)):
            raise InputError("A cluster needs the `cluster` extra. In the checkout: pip install '.[cluster]'")
        return cls(*(address.rstrip("/") for address in given.values()))
