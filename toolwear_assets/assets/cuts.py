"""The assets of a cut. They share a step, so that its file is read once."""

from collections.abc import Iterator
from contextlib import closing
from typing import Any

import dagster as dg

from toolwear_assets import checks, display, partitions
from toolwear_assets.events import materialised
from toolwear_assets.keys import cut_of, cut_partition
from toolwear_assets.pipeline.cuts import CLEANED, CUT_ASSETS, FEATURES, IMAGES, CutStore
from toolwear_assets.pipeline.sources import Source, source_finder
from toolwear_assets.pipeline.versions import code_version
from toolwear_assets.progress import Progress, logger
from toolwear_assets.resources import Workspace
from toolwear_ml.parallel import in_parallel
from toolwear_ml.report.thumbnails import image_thumbnail, spectrum_thumbnail
from toolwear_ml.tools import CutKey


def _spec(name: str, description: str, kind: str, **columns: tuple[str, str]) -> dg.AssetSpec:
    return dg.AssetSpec(
        name,
        deps=[] if name == CLEANED else [CLEANED],
        description=description,
        kinds={kind},
        code_version=code_version(name),
        metadata=display.schema(**columns),
        skippable=True,
    )


@dg.multi_asset(
    specs=[
        _spec(
            CLEANED,
            "The in-cut stretch of a recording, with short gaps filled. A row is a sample.",
            "parquet",
            each_channel=("float32", "The signal; NaN in a long gap, and throughout a channel that is bad."),
        ),
        _spec(
            FEATURES,
            "A cut's summary statistics, and the windows from which its time, FFT and CWT views are expanded. "
            "The preview has a band for each channel: its FFT view, with frequency rising to the right.",
            "numpy",
            windows=("float32 (n, channels, samples)", "Evenly spread over the in-cut stretch."),
            summary=("float", "For each channel: max, min, mean, std, rms, skew, wavelet bands and more."),
        ),
        _spec(
            IMAGES,
            "A cut's Gramian angular summation fields, kept as the PAA vectors that determine them.",
            "numpy",
            vectors=(
                "float32 (n, channels, size)",
                "A vector of `size` values expands to a size × size image.",
            ),
        ),
    ],
    check_specs=checks.RECORDING_CHECKS,
    group_name="signals",
    partitions_def=partitions.cuts,
    backfill_policy=dg.BackfillPolicy.multi_run(partitions.CUTS_A_RUN),
    can_subset=True,
)
def cut_assets(context: dg.AssetExecutionContext, workspace: Workspace) -> Iterator[Any]:
    folder = workspace.folder()
    cuts = CutStore(workspace.store, folder.rig, workspace.settings)
    assets = [name for name in CUT_ASSETS if dg.AssetKey(name) in context.selected_asset_keys]
    keys = sorted(map(cut_of, context.partition_keys)) if assets else []
    present = [(name, cut) for name, cut in keys if name in folder.cutters and cut in folder.cutters[name].cuts]
    if len(present) < len(keys):
        logger().warning("%d of these cuts are no longer in %s.", len(keys) - len(present), folder.root)
    source_of = source_finder(workspace.store, folder.only(name for name, _ in present))

    def compute(key: CutKey) -> list[dg.AssetMaterialization]:
        source = source_of(key)
        computed = cuts.ensure(source, *assets)
        described = {asset: _describe(cuts, asset, source) | {"recomputed": asset in computed} for asset in assets}
        return [
            materialised(asset, cut_partition(key), cuts.entry(asset, source), described[asset]) for asset in assets
        ]

    progress = Progress()
    with closing(in_parallel(compute, present)) as work:
        for done, events in enumerate(work, 1):
            yield from events
            progress(f"cut {done:,} of {len(present):,}")
    yield from checks.of_recordings(context, workspace.store)


def _describe(cuts: CutStore, asset: str, source: Source) -> dict[str, Any]:
    facts = cuts.entry(asset, source).facts
    if asset == CLEANED:
        return {
            "dagster/row_count": facts["samples"],
            "recorded rows": facts["recorded_samples"],
            "first in-cut row": facts["start"],
            "faults": "; ".join(fault["message"] for fault in facts["faults"]) or "none",
        }
    described: dict[str, Any] = {"count": facts["count"], "samples in each": facts["samples"]}
    if facts["count"]:
        thumbnail = image_thumbnail if asset == IMAGES else spectrum_thumbnail
        described["preview"] = display.picture(thumbnail(cuts.items(asset, source)), "jpeg")
    return described
