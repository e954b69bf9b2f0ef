"""Asset checks on the recordings and on the synthetic windows."""

from collections.abc import Iterator

import dagster as dg
import pandas as pd

from toolwear_assets import display, partitions
from toolwear_assets.events import partition_versions
from toolwear_assets.keys import cut_of
from toolwear_assets.pipeline.cuts import CLEANED, FEATURES, faults_in
from toolwear_assets.pipeline.store import Facts, Store
from toolwear_assets.series import finishes_its_series
from toolwear_ml.records import Fault
from toolwear_ml.signals.comparison import compare_recordings
from toolwear_ml.tools import cut_index

SYNTHETIC = "synthetic_windows"


def specs(asset: str, **descriptions: str) -> list[dg.AssetCheckSpec]:
    return [dg.AssetCheckSpec(name, asset=asset, description=text) for name, text in descriptions.items()]


RECORDING_CHECKS = specs(
    CLEANED,
    cuts_are_usable="No cut had to be set aside as unreadable, corrupt or too short.",
    channels_are_sound="No channel is corrupt, dead, clipped, spiky or missing for long.",
    lengths_are_usual="No recording is much longer or shorter than its cutter's others.",
)
GAN_CHECKS = specs(
    SYNTHETIC,
    gan_has_not_collapsed="The synthetic windows of each stage differ from each other as real ones do.",
    gan_is_not_copying="The synthetic windows are not copies of training windows.",
)


def of_recordings(context: dg.AssetExecutionContext, store: Store) -> Iterator[dg.AssetCheckResult]:
    selected = {key.name for key in context.selected_asset_check_keys}
    if not selected or not finishes_its_series(context.instance, context.run):
        return
    spreads = {
        partition: {name: value for name, value in facts["summary"].items() if name.endswith("_std")}
        for partition, facts in _current_facts(context, store, FEATURES, partitions.cuts)
    }
    found: dict[str, list[Fault]] = {spec.name: [] for spec in RECORDING_CHECKS}
    recordings = {}
    for partition, facts in _current_facts(context, store, CLEANED, partitions.cuts):
        key = cut_of(partition)
        recordings[key] = {"recorded_samples": facts["recorded_samples"], **spreads.get(partition, {})}
        check = "channels_are_sound" if facts["samples"] else "cuts_are_usable"
        found[check] += [fault for fault in faults_in(facts, key) if fault.kind != "filled_gaps"]
    table = pd.DataFrame(list(recordings.values()), index=cut_index(list(recordings))).sort_index()
    for fault in compare_recordings(table):
        found["lengths_are_usual" if fault.kind == "odd_length" else "channels_are_sound"].append(fault)
    yield from (display.fault_check(CLEANED, name, faults) for name, faults in found.items() if name in selected)


def of_gans(context: dg.AssetExecutionContext, store: Store) -> Iterator[dg.AssetCheckResult]:
    folds = _current_facts(context, store, SYNTHETIC, partitions.folds)
    stages = [{"fold": fold, **stage} for fold, facts in folds for stage in facts["quality"]]
    for spec, failing in zip(GAN_CHECKS, ("collapsed", "copying"), strict=True):
        if spec.key in context.selected_asset_check_keys:
            failed = sum(stage[failing] for stage in stages)
            yield dg.AssetCheckResult(
                check_name=spec.name,
                passed=not failed,
                description=f"{failing} in {failed} of the {len(stages)} stages synthesised over all folds",
                severity=dg.AssetCheckSeverity.WARN,
                metadata={"stages": display.table(sorted(stages, key=lambda stage: not stage[failing]))},
            )


def _current_facts(
    context: dg.AssetExecutionContext,
    store: Store,
    asset: str,
    partitioned_by: dg.DynamicPartitionsDefinition,
) -> Iterator[tuple[str, Facts]]:
    """Of every partition, not just this run's: a check has one result, and a sound cut must not hide a bad one."""
    versions = partition_versions(context.instance, asset)
    keys = context.instance.get_dynamic_partitions(str(partitioned_by.name))
    return store.facts_of(asset, {key: versions[key] for key in keys if key in versions})
