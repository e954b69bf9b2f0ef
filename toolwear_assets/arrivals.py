"""Which cuts in the data folder Dagster has not seen as they are now."""

from collections.abc import Collection

import dagster as dg

from toolwear_assets import partitions
from toolwear_assets.engine import Engine
from toolwear_assets.events import is_current, partition_versions
from toolwear_assets.keys import cut_partition
from toolwear_assets.pipeline.cuts import CLEANED, CUT_ASSETS, CutStore
from toolwear_assets.pipeline.sources import cut_keys, sources_of
from toolwear_assets.resources import Workspace
from toolwear_ml.data.folder import DataFolder

_CUTS_WORTH_A_RUN = 40


def stale_cuts(
    workspace: Workspace,
    instance: dg.DagsterInstance,
    folder: DataFolder,
    cutters: Collection[str] | None = None,
) -> list[tuple[list[str], list[str]]]:
    """Registers new cuts and drops removed ones. Then gives each range of cuts to run, with its assets.

    New cuts are always found. Changed ones take hashing, and are looked for only in `cutters`.
    """
    keys = cut_keys(folder)
    order = partitions.register(
        instance, partitions.cuts, map(cut_partition, keys), keep=map(cut_partition, folder.arriving)
    )
    cuts = CutStore(workspace.store, folder.rig, workspace.settings)
    versions = {asset: partition_versions(instance, asset) for asset in CUT_ASSETS}
    stale: dict[str, set[str]] = {}
    seen = []
    for key in keys:
        if cut_partition(key) not in versions[CLEANED]:
            stale[cut_partition(key)] = set(CUT_ASSETS)
        elif cutters is None or key[0] in cutters:
            seen.append(key)
    for source in sources_of(workspace.store, folder, seen):
        partition = cut_partition(source.key)
        for asset in CUT_ASSETS:
            if not is_current(cuts.entry(asset, source), versions[asset].get(partition)):
                stale.setdefault(partition, set()).add(asset)
    ranges = partitions.ranges(order, stale, Engine.configured().runs_at_once(instance), _CUTS_WORTH_A_RUN)
    return [(keys, sorted(set().union(*map(stale.__getitem__, keys)))) for keys in ranges]
