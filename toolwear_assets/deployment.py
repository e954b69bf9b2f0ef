"""Whether this machine works alone or as part of a cluster, and the home that goes with that."""

import os
import re
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from toolwear_assets.home import DEFAULT_HOME, HOME_VARIABLE, Home
from toolwear_ml.errors import InputError

BROKER_VARIABLE, MLFLOW_VARIABLE = "TOOLWEAR_BROKER_URL", "TOOLWEAR_MLFLOW_URL"
_STARTS = {
    "TOOLWEAR_DATABASE_URL": ("postgresql+psycopg2://",),
    BROKER_VARIABLE: ("redis://", "rediss://"),
    "TOOLWEAR_BUCKET_URL": ("s3://",),
    MLFLOW_VARIABLE: ("http://", "https://"),
}
VARIABLES = tuple(_STARTS)
_TLS_CHECKS = {"required", "optional", "none", "CERT_REQUIRED", "CERT_OPTIONAL", "CERT_NONE"}
_EXTRA = ("dagster_celery", "dagster_postgres", "redis", "s3fs")

CPU_QUEUE, GPU_QUEUE = "cpu", "gpu"
GPU_POOL = "gpu"
LEASE_SECONDS = 30
_CELERY_SETTINGS = {
    "task_default_queue": CPU_QUEUE,
    # A step stays in Redis until it has finished, and goes back to its queue if its worker falls silent.
    "task_acks_late": True,
    "task_reject_on_worker_lost": True,
    "broker_transport_options": {
        "visibility_timeout": LEASE_SECONDS,
        "unacked_restore_interval": 5,
        "unacked_restore_throttle": 1,
        "unacked_mutex_expire": 10,
    },
    "broker_connection_retry_on_startup": True,
    "broker_connection_max_retries": None,
    "worker_prefetch_multiplier": 1,
    "worker_redirect_stdouts": False,
    "result_backend_always_retry": True,
    "result_expires": 3600,
}


def celery_settings(broker: str) -> dict[str, Any]:
    """Over TLS the certificate is checked unless the address says otherwise. Celery's queues would check none."""
    tls = ("broker_use_ssl", "redis_backend_use_ssl") if broker.startswith("rediss://") else ()
    return _CELERY_SETTINGS | {name: {"ssl_cert_reqs": "required"} for name in tls}


def open_home(path: str | Path | None = None, rig: str | None = None) -> Home:
    """Return the home at that path, or at the environment's. With `rig`, return that rig's part of it."""
    root = Path(path or os.environ.get(HOME_VARIABLE, DEFAULT_HOME)).expanduser().resolve()
    if set(str(root)) & set("?%"):
        raise InputError(f"{root} cannot be a home: database addresses cannot hold ? or %. Give another --home.")
    if not on_a_cluster():
        return Home(root, rig, _addresses().get(MLFLOW_VARIABLE))
    from toolwear_assets.cluster.home import ClusterHome

    database, broker, bucket, mlflow = _addresses().values()
    return ClusterHome(root, rig, mlflow, database, broker, bucket)


def on_a_cluster() -> bool:
    given = _addresses()
    if given.keys() <= {MLFLOW_VARIABLE}:
        return False
    if missing := [name for name in VARIABLES if name not in given]:
        raise InputError(
            f"{next(iter(given))} is set, but not {', '.join(missing)}. "
            f"Set all four for a cluster. One machine needs none, or {MLFLOW_VARIABLE} alone."
        )
    if not all(map(find_spec, _EXTRA)):
        raise InputError("A cluster needs the `cluster` extra. In the checkout: pip install '.[cluster]'")
    return True


def _addresses() -> dict[str, str]:
    given = {name: address.rstrip("/") for name in VARIABLES if (address := os.environ.get(name))}
    for name, address in given.items():
        if not address.startswith(_STARTS[name]):
            raise InputError(f"{name} must start with {' or '.join(_STARTS[name])}.")
    if not _TLS_CHECKS.issuperset(re.findall(r"[?&]ssl_cert_reqs=([^&]*)", given.get(BROKER_VARIABLE, ""))):
        raise InputError(f"In {BROKER_VARIABLE}, `ssl_cert_reqs` must be required, optional or none.")
    return given
