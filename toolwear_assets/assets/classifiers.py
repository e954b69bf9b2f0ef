"""The assets of a recipe × fold cell. They share a step, in which one cell's failure does not stop the next."""

from collections.abc import Iterator
from functools import cache
from typing import Any

import dagster as dg

from toolwear_assets import display, partitions
from toolwear_assets.events import materialised
from toolwear_assets.pipeline.classifiers import Cell, CellsFailedError
from toolwear_assets.pipeline.evaluations import Evaluation
from toolwear_assets.pipeline.items import Items
from toolwear_assets.pipeline.versions import code_version
from toolwear_assets.progress import logger
from toolwear_assets.queues import GPU_POOL, ON_THE_GPU_QUEUE
from toolwear_assets.resources import Workspace
from toolwear_assets.tracking import MlflowJournal
from toolwear_ml.errors import InputError
from toolwear_ml.recipes import Recipe

CLASSIFIER, EVALUATION = "stage_classifier", "classifier_evaluation"


@dg.multi_asset(
    specs=[
        dg.AssetSpec(
            CLASSIFIER,
            deps=[*partitions.all_of("domain_features", "gasf_images"), "synthetic_windows", "wear_labels"],
            description="One recipe's networks, trained on one fold's training cutters. `toolwear run` trains the "
            "recipes in the settings; the others are both papers' experiments, ready to backfill. "
            "Add your own as a partition named balancer-classifier:setting=value.",
            kinds={"pytorch", "mlflow"},
            code_version=code_version(CLASSIFIER),
            skippable=True,
        ),
        dg.AssetSpec(
            EVALUATION,
            deps=[CLASSIFIER],
            description="The stage that a cell gives each window or image, beside the baselines.",
            kinds={"parquet"},
            code_version=code_version(EVALUATION),
            metadata=display.schema(
                cutter=("string", "The cutter's folder name."),
                cut=("int", "The cut's number."),
                stage=("int", "The measured stage; -1 if unmeasured."),
                role=("string", "training, held_out, or same_cutter (the GASF paper's 30%)."),
                p0=("float", "The chance of the first stage; p1, p2, ... follow."),
                offer=("float", "The out-of-fold expected stage, as offered to the tracker."),
                majority=("int", "The commonest training stage."),
                no_sensor=("int", "The stage from age and cutting conditions alone."),
            ),
            skippable=True,
        ),
    ],
    group_name="classifiers",
    partitions_def=partitions.cells,
    backfill_policy=dg.BackfillPolicy.single_run(),
    can_subset=True,
    pool=GPU_POOL,
    op_tags=ON_THE_GPU_QUEUE,
)
def classifier_cells(context: dg.AssetExecutionContext, workspace: Workspace) -> Iterator[Any]:
    data = workspace.training_set(context.instance)
    items = cache(lambda recipe: Items(data, Recipe.parse(recipe, data.settings)))
    failures = {}
    recipes = sorted({key.split("|")[1] for key in context.partition_keys})
    subject = ", ".join(recipes) if len(recipes) <= 3 else f"{len(recipes)} recipes"
    with MlflowJournal(workspace.home, context, f"stage classifiers: {subject}") as journal:
        for key in sorted(context.partition_keys):
            fold, recipe = key.split("|")
            partition, cell = partitions.cell_key(recipe, fold), None
            try:
                cell = Cell(items(recipe), data.fold(fold))
                if dg.AssetKey(CLASSIFIER) in context.selected_asset_keys:
                    yield materialised(CLASSIFIER, partition, cell.entry, _train(cell, journal))
                if dg.AssetKey(EVALUATION) in context.selected_asset_keys:
                    evaluation = Evaluation(cell)
                    yield materialised(EVALUATION, partition, evaluation.entry, _evaluate(evaluation, journal))
            except Exception as error:
                failures[key] = error
                logger().error(
                    "%s, fold %s failed: %s", recipe, fold, error, exc_info=not isinstance(error, InputError)
                )
                if cell:
                    cell.record_failure(str(error))
    if failures:
        first = next(iter(failures.values()))
        raise CellsFailedError(f"{len(failures)} of {len(context.partition_keys)} cells failed. {first}") from first


def _train(cell: Cell, journal: MlflowJournal) -> dict[str, Any]:
    computed, facts = cell.ensure(journal), cell.entry.facts
    return {
        "recomputed": computed,
        "training cutters": ", ".join(cell.fold.training),
        "training seconds": round(sum(facts["seconds"].values()), 2),
        "MLflow run": journal.link(facts["mlflow"]),
    }


def _evaluate(evaluation: Evaluation, journal: MlflowJournal) -> dict[str, Any]:
    computed, result = evaluation.ensure(), evaluation.load()
    figures = result.figures()
    if computed:
        journal.add_figures(evaluation.cell.entry.facts["mlflow"], figures)
    return {"recomputed": computed, "simulated": result.rig.simulated, **figures}
