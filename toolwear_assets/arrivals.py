"""Which cuts in the data folder Dagster has not seen as they are now."""

from collections.abc import Collection

import dagster as dg

from toolwear_assets import partitions
from toolwear_assets.events import is_current, partition_versions
from toolwear_assets.keys import cut_partition
from toolwear_assets.pipeline.cuts import CUT_ASSETS, CutStore
from toolwear_assets.pipeline.sources import cut_keys, sources_of
from toolwear_assets.resources import Workspace
from toolwear_ml.data.folder import DataFolder


def stale_cuts(
    workspace: Workspace,
    instance: dg.DagsterInstance,
    folder: DataFolder,
    cutters: Collection[str] | None = None,
) -> list[list[str]]:
    """Registers new cuts and drops removed ones, then gives the ranges to run, looking only into `cutters`."""
    keys = cut_keys(folder)
    order = partitions.register(
        instance, partitions.cuts, map(cut_partition, keys), keep=map(cut_partition, folder.arriving)
    )
    cuts = CutStore(workspace.store, folder.rig, workspace.settings)
    versions = {asset: partition_versions(instance, asset) for asset in CUT_ASSETS}
    unseen = {key for key in keys if cut_partition(key) not in versions[CUT_ASSETS[0]]}
    wanted = [key for key in keys if cutters is None or key[0] in cutters]
    stale = {cut_partition(key) for key in wanted if key in unseen}
    for source in sources_of(workspace.store, folder, [key for key in wanted if key not in unseen]):
        partition = cut_partition(source.key)
        if not all(is_current(cuts.entry(asset, source), versions[asset].get(partition)) for asset in CUT_ASSETS):
            stale.add(partition)
    return partitions.ranges(order, stale)
