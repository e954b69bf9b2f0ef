"""Materialisations that carry their own data version, and reading those versions back.

A ranged run would give all its partitions one version and one set of metadata, so the assets yield these.
"""

from collections.abc import Mapping
from typing import Any

import dagster as dg

from toolwear_assets.pipeline.store import Entry
from toolwear_assets.pipeline.versions import code_version

_DATA_VERSION, _CODE_VERSION = "dagster/data_version", "dagster/code_version"


def materialised(asset: str, partition: str, entry: Entry, metadata: Mapping[str, Any]) -> dg.AssetMaterialization:
    tags = {_DATA_VERSION: entry.version, _CODE_VERSION: code_version(asset)}
    if isinstance(partition, dg.MultiPartitionKey):
        tags |= {f"dagster/partition/{name}": key for name, key in partition.keys_by_dimension.items()}
    metadata = {**metadata, "path": dg.MetadataValue.path(entry.address)}
    return dg.AssetMaterialization(asset, partition=partition, metadata=metadata, tags=tags)


def partition_versions(instance: dg.DagsterInstance, asset: str) -> dict[str, str]:
    latest = instance.event_log_storage.get_latest_tags_by_partition(
        dg.AssetKey(asset), dg.DagsterEventType.ASSET_MATERIALIZATION, [_DATA_VERSION]
    )
    return {partition: tags[_DATA_VERSION] for partition, tags in latest.items()}


def is_current(entry: Entry, version_in_dagster: str | None) -> bool:
    return entry.version == version_in_dagster and entry.exists()


def latest_version(instance: dg.DagsterInstance, asset: str) -> str | None:
    event = instance.get_latest_materialization_event(dg.AssetKey(asset))
    materialisation = event.asset_materialization if event else None
    return (materialisation.tags or {}).get(_DATA_VERSION) if materialisation else None


def failing_checks(instance: dg.DagsterInstance, definitions: dg.Definitions) -> list[str]:
    """A line for each asset check whose latest result is a warning."""
    keys = sorted(definitions.resolve_asset_graph().asset_check_keys, key=str)
    latest = instance.event_log_storage.get_latest_asset_check_execution_by_key(keys)
    results = [latest[key].evaluation for key in keys if key in latest]
    return [
        f"Check {result.check_name} of {result.asset_key.to_user_string()}: {result.description or 'see the UI'}"
        for result in results
        if isinstance(result, dg.AssetCheckEvaluation) and not result.passed
    ]
