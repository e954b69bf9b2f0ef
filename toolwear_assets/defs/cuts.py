"""The data folder, and the assets of a cut. Those share a step, so that its file is read once."""

from collections.abc import Iterator
from contextlib import closing
from itertools import islice
from typing import Any

import dagster as dg
import pandas as pd

from toolwear_assets.defs import partitions
from toolwear_assets.defs.events import History, Made, Materialiser
from toolwear_assets.defs.run_logger import Progress, logger
from toolwear_assets.defs.steps import checks, fault_check, picture, plain_failures, spec, step, warning
from toolwear_assets.defs.workspace import Names, Workspace
from toolwear_assets.results.cuts import CLEANED, CUT_ASSETS, FEATURES, IMAGES, CutStore, Stored, faults_in
from toolwear_assets.results.folds import cut_of, cut_partition
from toolwear_assets.results.sources import Source, cut_keys, sources_by, sources_of
from toolwear_assets.store import Facts, Store
from toolwear_assets.versions import fingerprint
from toolwear_ml.data.folder import DataFolder
from toolwear_ml.records import Fault
from toolwear_ml.report.thumbnails import image_thumbnail, spectrum_thumbnail
from toolwear_ml.signals.comparison import compare_recordings, spreads
from toolwear_ml.tools import cut_index

IMAGE_CHECK = "images_match_pyts"
SERIES_TAG, _HAS_READ_TAG = "toolwear/series", "toolwear/has_read"
_SAMPLED_CUTS, _IMAGE_TOLERANCE = 3, 0.01
_CUTS_A_BATCH, _CUTS_A_PREVIEW, _FEW_CUTS = 50, 50, 20
_SIZE_CHECK, _NEARLY_FULL = "cuts_fit_the_partitions", 0.8
_CHECKS = {
    "cuts_are_usable": "No cut had to be set aside as unreadable, corrupt or too short.",
    "channels_are_sound": "No channel is corrupt, dead, clipped, spiky or missing for long.",
    "lengths_are_usual": "No recording is much longer or shorter than its cutter's others.",
    _SIZE_CHECK: "The rig has well under `max_cut_partitions` cuts, past which the oldest are no longer partitions.",
}
_ASSETS = {
    CLEANED: (
        "The in-cut stretch of a recording, with short gaps filled. A row is a sample. "
        "Of a short cut, this asset and the two after it keep only the record: the rest is read from its file again.",
        {"each_channel": ("float32", "The signal; NaN in a long gap, and throughout a channel that is bad.")},
    ),
    FEATURES: (
        "A cut's summary statistics, and the windows from which its time, FFT and CWT views are expanded. "
        "The preview has a band for each channel: its FFT view, with frequency rising to the right. "
        "A backlog has previews for every 50th cut; materialise a cut alone to see its own.",
        {
            "windows": ("float32 (n, channels, samples)", "Evenly spread over the in-cut stretch."),
            "summary": ("float", "For each channel: max, min, mean, std, rms, skew, wavelet bands and more."),
        },
    ),
    IMAGES: (
        "A cut's Gramian angular summation fields, kept as the PAA vectors that determine them.",
        {"vectors": ("float32 (n, channels, size)", "A vector of `size` values expands to a size × size image.")},
    ),
}


def build(names: Names) -> Iterator[dg.AssetSpec | dg.AssetsDefinition]:
    about = "The machines' files: cuts, wear, conditions and tool changes. They are only ever read."
    yield dg.AssetSpec(names.key("data_folder"), description=about, group_name=names.of("signals"), kinds={"csv"})
    specs = []
    for name, (text, columns) in _ASSETS.items():
        parent, kind = ("data_folder", "parquet") if name == CLEANED else (CLEANED, "numpy")
        specs.append(spec(names, name, text, "signals", [parent], columns, kinds={kind}, skippable=True))
    yield step(
        names,
        cut_assets,
        *specs,
        check_specs=checks(names, CLEANED, _CHECKS),
        partitions_def=names.partitions("cut"),
        backfill_policy=dg.BackfillPolicy.multi_run(partitions.CUTS_A_RUN),
        can_subset=True,
    )


def cut_assets(context: dg.AssetExecutionContext, workspace: Workspace, history: History) -> Iterator[Any]:
    folder = workspace.folder()
    cuts, materialised = workspace.cuts(folder), Materialiser(context, history)
    assets = [name for name in CUT_ASSETS if workspace.names.key(name) in context.selected_asset_keys]
    asked = set(context.partition_keys if assets else ())
    present = [key for key in cut_keys(folder) if cut_partition(key) in asked]
    if len(present) < len(asked):
        logger().warning("%d of these cuts are not in %s.", len(asked) - len(present), folder.root)

    def describe(found: Stored, is_shown: bool) -> Made:
        asset, source, facts = found.asset, found.source, found.facts
        metadata = _describe(asset, facts) | {"recomputed": found.recomputed}
        if is_shown and facts.get("count"):
            thumbnail = image_thumbnail if asset == IMAGES else spectrum_thumbnail
            metadata["preview"] = picture(thumbnail(cuts.items(asset, source)), "jpeg")
        return Made(cut_partition(source.key), found.version, found.address, metadata)

    progress, done = Progress(), 0
    with closing(cuts.ensure_all(sources_by(folder, present), assets)) as work:
        while batch := list(islice(work, _CUTS_A_BATCH)):
            for of_asset in zip(*batch, strict=True):
                made = [describe(each, len(present) <= _FEW_CUTS or _is_sampled(each.source)) for each in of_asset]
                yield from materialised.many(of_asset[0].asset, made)
            progress(f"cut {(done := done + len(batch)):,} of {len(present):,}")
    if (selected := {key.name for key in context.selected_asset_check_keys}) and _finishes_its_series(context):
        faults = _recording_faults(history, cuts.store, folder.rig.sample_rate_hz)
        checked = [fault_check(*found) for found in faults.items()]
        for check in (*checked, size_check(len(cut_keys(folder)), workspace.settings.max_cut_partitions)):
            if check.check_name in selected:
                yield check._replace(asset_key=workspace.names.key(CLEANED))


def size_check(cuts: int, most: int) -> dg.AssetCheckResult:
    if cuts < _NEARLY_FULL * most:
        return warning(_SIZE_CHECK, True, None, cuts=cuts, retired=0)
    retired = max(cuts - most, 0)
    oldest = f"The oldest {retired:,} are" if retired else "Past that, the oldest will be"
    said = (
        f"This rig has {cuts:,} cuts, and `max_cut_partitions` is {most:,}. {oldest} left out of Dagster's partitions "
        "and these checks, but still trained on and scored. Watching the folder slows as it grows, so move out "
        "finished cutters that have no measured wear, or divide the folder into rigs."
    )
    return warning(_SIZE_CHECK, False, said, cuts=cuts, retired=retired)


def _describe(asset: str, facts: Facts) -> dict[str, Any]:
    if asset != CLEANED:
        return {"count": facts["count"], "samples in each": facts["samples"]}
    return {
        "dagster/row_count": facts["samples"],
        "recorded rows": facts["recorded_samples"],
        "first in-cut row": facts["start"],
        "faults": "; ".join(fault["message"] for fault in facts["faults"]) or "none",
    }


def _is_sampled(source: Source) -> bool:
    """A preview is most of an event, so a backlog has them for a sample of its cuts."""
    return source.cut % _CUTS_A_PREVIEW == 1


def _finishes_its_series(context: dg.AssetExecutionContext) -> bool:
    """The checks read every cut's record, so of the runs that divide a backlog only the last to finish makes them."""
    if not (series := context.run.tags.get(SERIES_TAG)):
        return True
    context.instance.add_run_tags(context.run.run_id, {_HAS_READ_TAG: "true"})
    finished = context.instance.get_runs_count(dg.RunsFilter(tags={SERIES_TAG: series, _HAS_READ_TAG: "true"}))
    return finished >= int(series.split("/")[1])


def _recording_faults(history: History, store: Store, rate_hz: float | None) -> dict[str, list[Fault]]:
    """Return each check's faults among all partitions: it has one result, and a sound cut must not hide a bad one."""
    keys = set(history.keys("cut"))
    cleaned, features = (
        store.facts_of(asset, {key: version for key, version in history.versions(asset).items() if key in keys})
        for asset in (CLEANED, FEATURES)
    )
    spread = {key: spreads(facts["summary"]) for key, facts in features}
    found: dict[str, list[Fault]] = {name: [] for name in _CHECKS if name != _SIZE_CHECK}
    recordings = {}
    for partition, facts in sorted(cleaned):
        key = cut_of(partition)
        recordings[key] = {"recorded_samples": facts["recorded_samples"], **spread.get(partition, {})}
        check = "channels_are_sound" if facts["samples"] else "cuts_are_usable"
        found[check] += [fault for fault in faults_in(facts, key) if fault.kind != "filled_gaps"]
    for fault in compare_recordings(
        pd.DataFrame(list(recordings.values()), cut_index(recordings)).sort_index(), rate_hz
    ):
        found["lengths_are_usual" if fault.kind == "odd_length" else "channels_are_sound"].append(fault)
    return found


def image_sample(cuts: CutStore, folder: DataFolder) -> tuple[list[Source], str]:
    """Return the few cuts whose images are checked, and a fingerprint of those images."""
    keys = cut_keys(folder.only([name for name, cutter in folder.cutters.items() if cutter.cuts][:1]))
    sources = sources_of(cuts.store, folder, keys[:_SAMPLED_CUTS])
    return sources, fingerprint([cuts.entry(IMAGES, source).version for source in sources])


def build_image_check(names: Names) -> dg.AssetChecksDefinition:
    @dg.multi_asset_check(
        name=names.of(IMAGE_CHECK),
        specs=checks(names, IMAGES, {IMAGE_CHECK: "A sample of the stored images equals what pyts makes of the cuts."}),
        required_resource_keys={names.workspace},
    )
    def check(context: dg.AssetCheckExecutionContext) -> Iterator[dg.AssetCheckResult]:
        from toolwear_ml.views.reference import gaps_from_pyts

        workspace = getattr(context.resources, names.workspace)
        with plain_failures(names):
            cuts = workspace.cuts(folder := workspace.folder())
            sources, sample = image_sample(cuts, folder)
            gaps = gaps_from_pyts([(cuts.image_windows(each), cuts.items(IMAGES, each)) for each in sources])
        said = f"{len(gaps)} images, which run from -1 to 1, differ from pyts's by at most {max(gaps, default=0):.2g}"
        yield warning(IMAGE_CHECK, max(gaps, default=0) <= _IMAGE_TOLERANCE, said, sample=sample)

    return check
