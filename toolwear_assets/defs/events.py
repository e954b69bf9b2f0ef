"""What Dagster has recorded of a rig's assets, and materialisations that say what they were made from.

A ranged run would give all its partitions one version and one set of metadata, so those assets yield their own events.
"""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import nullcontext
from dataclasses import dataclass, field
from itertools import takewhile
from typing import Any, NamedTuple

import dagster as dg

from toolwear_assets.defs.workspace import Names, Workspace
from toolwear_assets.results.labels import TrainingSet
from toolwear_assets.store import Entry
from toolwear_assets.versions import code_version

_DATA_VERSION, _CODE_VERSION = "dagster/data_version", "dagster/code_version"
_MATERIALISED = dg.DagsterEventType.ASSET_MATERIALIZATION
_EVENTS_LOOKED_BACK = 50


@dataclass(frozen=True)
class History:
    instance: dg.DagsterInstance
    names: Names

    def keys(self, partitions: str) -> list[str]:
        """Return the keys of the set `cut`, `fold` or `recipe`, in the order that a range follows."""
        return list(self.instance.get_dynamic_partitions(self.names.of(partitions)))

    def versions(self, asset: str, after: int = 0) -> dict[str, str]:
        """Return each partition's data version, if its latest event is `after` that one."""
        latest = self.instance.event_log_storage.get_latest_tags_by_partition(
            self.names.key(asset), _MATERIALISED, [_DATA_VERSION], after_cursor=after or None
        )
        return {partition: tags[_DATA_VERSION] for partition, tags in latest.items()}

    def version(self, asset: str, after: int = 0) -> str | None:
        """Return an asset's data version, if its latest event is `after` that one."""
        return next((version for event, version in self._latest(asset, 1) if event > after), None)

    def input_versions(self, assets: Iterable[str]) -> dict[str, str]:
        """Return the data versions of an event's inputs, in Dagster's word for one that has none."""
        return {asset: self.version(asset) or "INITIAL" for asset in assets}

    def provenance(self, asset: str, inputs: Mapping[str, str]) -> dict[str, str]:
        """Return the tags that name an event's code and inputs. Without them, Dagster would show it as unsynced."""
        tags = {_CODE_VERSION: code_version(asset), "dagster/data_version_is_user_provided": "true"}
        now = str(self.instance.event_log_storage.get_maximum_record_id())
        for name, version in inputs.items():
            parent = self.names.key(name).to_user_string()
            tags |= {f"dagster/input_data_version/{parent}": version, f"dagster/input_event_pointer/{parent}": now}
        return tags

    def changed_at(self, asset: str) -> int:
        """Return the event since which the asset has had its present data version, or 0."""
        events = self._latest(asset, _EVENTS_LOOKED_BACK)
        return min((event for event, _ in takewhile(lambda each: each[1] == events[0][1], events)), default=0)

    def metadata(self, asset: str) -> dict[str, Any]:
        event = self.instance.get_latest_materialization_event(self.names.key(asset))
        latest = event and event.asset_materialization
        return {name: each.value for name, each in latest.metadata.items()} if latest else {}

    def checks(self, *keys: dg.AssetCheckKey) -> list[dg.AssetCheckEvaluation]:
        """Return the latest result of each of these checks that has one."""
        latest = self.instance.event_log_storage.get_latest_asset_check_execution_by_key(keys)
        results = (latest[key].evaluation for key in keys if key in latest)
        return [result for result in results if isinstance(result, dg.AssetCheckEvaluation)]

    def training_set(self, workspace: Workspace) -> TrainingSet:
        """Return the labelled cutters as `wear_labels` last recorded them."""
        entry = workspace.home.store.named("wear_labels", self.version("wear_labels") or "none")
        return TrainingSet.load(workspace.home.store, workspace.settings, entry.required("wear_labels"))

    def _latest(self, asset: str, count: int) -> list[tuple[int, str | None]]:
        records = self.instance.fetch_materializations(self.names.key(asset), limit=count).records
        return [(each.storage_id, (each.event_log_entry.tags or {}).get(_DATA_VERSION)) for each in records]


class Made(NamedTuple):
    """A partition's stored result, as its event gives it."""

    partition: str
    version: str
    address: str
    metadata: Mapping[str, Any]


@dataclass(frozen=True)
class Materialiser:
    """Makes the events of a step's partitions."""

    context: dg.AssetExecutionContext
    history: History
    _inputs: dict[str, str] = field(default_factory=dict)

    def __call__(
        self, asset: str, partition: str, entry: Entry, metadata: Mapping[str, Any]
    ) -> dg.AssetMaterialization:
        """Call it just before the event is yielded, and after those of its inputs were."""
        entry.mark_used()
        return self._event(asset, self._tags(asset), Made(partition, entry.version, entry.address, metadata))

    def many(self, asset: str, results: Iterable[Made]) -> Iterator[dg.AssetMaterialization]:
        """Yield the events of results that were just found or stored, for the event log to write together."""
        tags = self._tags(asset)
        with getattr(self.context.instance.event_log_storage, "batch", nullcontext)():
            yield from (self._event(asset, tags, made) for made in results)

    def _tags(self, asset: str) -> dict[str, str]:
        parents = [key.path[-1] for key in self.context.assets_def.asset_deps[self.history.names.key(asset)]]
        self._inputs.update(self.history.input_versions(set(parents) - self._inputs.keys()))
        return self.history.provenance(asset, {name: self._inputs[name] for name in parents})

    def _event(self, asset: str, tags: dict[str, str], made: Made) -> dg.AssetMaterialization:
        tags = tags | {_DATA_VERSION: made.version}
        if isinstance(made.partition, dg.MultiPartitionKey):
            tags |= {f"dagster/partition/{name}": each for name, each in made.partition.keys_by_dimension.items()}
        metadata = {**made.metadata, "path": dg.MetadataValue.path(made.address)}
        key = self.history.names.key(asset)
        return dg.AssetMaterialization(key, partition=made.partition, metadata=metadata, tags=tags)


def without_a_run(
    history: History, asset: str, inputs: Mapping[str, str], result: dg.MaterializeResult
) -> list[dg.AssetMaterialization | dg.AssetCheckEvaluation]:
    """Return the events that a step would have made of its result, for a sensor to report."""
    key, tags = history.names.key(asset), history.provenance(asset, inputs)
    tags |= {_DATA_VERSION: result.data_version.value} if result.data_version else {}
    checks = (
        dg.AssetCheckEvaluation(
            key, str(each.check_name), each.passed, each.metadata, severity=each.severity, description=each.description
        )
        for each in result.check_results
    )
    return [dg.AssetMaterialization(key, metadata=result.metadata, tags=tags), *checks]


def is_current(entry: Entry, version_in_dagster: str | None) -> bool:
    return entry.version == version_in_dagster and entry.exists()
