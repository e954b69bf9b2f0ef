from collections.abc import Iterator
from typing import Any

import dagster as dg

from toolwear_assets import checks, display, partitions
from toolwear_assets.checks import SYNTHETIC
from toolwear_assets.events import materialised
from toolwear_assets.pipeline.synthetic import PICTURE, Synthetic
from toolwear_assets.pipeline.versions import code_version
from toolwear_assets.queues import GPU_POOL, ON_THE_GPU_QUEUE
from toolwear_assets.resources import Workspace
from toolwear_assets.tracking import MlflowJournal


@dg.asset(
    deps=[*partitions.all_of("domain_features"), "wear_labels"],
    description="Windows made by a GAN that saw only the fold's training cutters. "
    "They fill each minority stage up to the majority. A row is one window.",
    group_name="classifiers",
    kinds={"pytorch", "mlflow"},
    code_version=code_version(SYNTHETIC),
    metadata=display.schema(
        window=("float32 (channels, samples)", "In the sensors' own units."),
        stage=("int", "The stage it stands for."),
    ),
    partitions_def=partitions.folds,
    backfill_policy=dg.BackfillPolicy.single_run(),
    check_specs=checks.GAN_CHECKS,
    output_required=False,
    pool=GPU_POOL,
    op_tags=ON_THE_GPU_QUEUE,
)
def synthetic_windows(context: dg.AssetExecutionContext, workspace: Workspace) -> Iterator[Any]:
    data = workspace.training_set(context.instance)
    with MlflowJournal(workspace.home, context, "GANs for synthetic windows") as journal:
        for key in sorted(context.partition_keys):
            synthetic = Synthetic.of(data, data.fold(key))
            computed, facts = synthetic.ensure(journal), synthetic.entry.facts
            metadata = {
                "recomputed": computed,
                "gan": synthetic.kind,
                "dagster/row_count": sum(stage["count"] for stage in facts["quality"]),
                "real windows": display.table([facts["real"]]),
                "stages": display.table(facts["quality"]),
                "MLflow run": journal.link(facts["mlflow"]),
            }
            if (picture := synthetic.entry.folder / PICTURE).exists():
                metadata["real and synthetic"] = display.picture(picture.read_bytes())
            yield materialised(SYNTHETIC, key, synthetic.entry, metadata)
    yield from checks.of_gans(context, workspace.store)
