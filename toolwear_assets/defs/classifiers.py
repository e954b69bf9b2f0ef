"""The papers' networks: a fold's synthetic windows, and the two assets of a recipe × fold cell."""

from collections.abc import Iterator
from functools import cache
from typing import Any

import dagster as dg

from toolwear_assets.defs.events import History, Materialiser
from toolwear_assets.defs.partitions import cell_key, cells_of_run
from toolwear_assets.defs.run_logger import MlflowRunLogger, logger
from toolwear_assets.defs.steps import checks, picture, spec, step, table, warning
from toolwear_assets.defs.workspace import Names, Workspace
from toolwear_assets.deployment import GPU_QUEUE
from toolwear_assets.results.classifiers import PICTURE, Cell, Evaluation, Synthetic
from toolwear_assets.results.items import Items
from toolwear_ml.errors import InputError
from toolwear_ml.recipes import Recipe

SYNTHETIC, CLASSIFIER, EVALUATION = "synthetic_windows", "stage_classifier", "classifier_evaluation"
_ABOUT = {
    SYNTHETIC: "Windows made by a GAN that saw only the fold's training cutters. They fill each minority stage up to "
    "the majority. A row is one window. It is empty unless a recipe balances with a GAN.",
    CLASSIFIER: "One recipe's networks, trained on one fold's training cutters. The recipes are those in the settings, "
    "and any that an experiment has trained. Add your own as a partition named balancer-classifier:setting=value.",
    EVALUATION: "The stage that a cell gives each window or image, beside the baselines.",
}
_WINDOWS = {
    "window": ("float32 (channels, samples)", "In the sensors' own units."),
    "stage": ("int", "The stage it stands for."),
}
_ITEMS = {
    "cutter": ("string", "The cutter's folder name."),
    "cut": ("int", "The cut's number."),
    "stage": ("int", "The measured stage; -1 if unmeasured."),
    "role": ("string", "training, held_out, or same_cutter (the GASF paper's 30%)."),
    "p0": ("float", "The chance of the first stage; p1, p2, ... follow."),
    "offer": ("float", "The out-of-fold expected stage, as offered to the tracker."),
    "majority": ("int", "The commonest training stage."),
    "no_sensor": ("int", "The stage from age and cutting conditions alone."),
}
_CHECKS = {
    "gan_has_not_collapsed": "The synthetic windows of each stage differ from each other as real ones do.",
    "gan_is_not_copying": "The synthetic windows are not copies of training windows.",
}


def build(names: Names, pool: str | None) -> Iterator[dg.AssetsDefinition]:
    def described(asset: str, deps: list[str], columns: Any, *kinds: str) -> dg.AssetSpec:
        return spec(names, asset, _ABOUT[asset], "classifiers", deps, columns, kinds=set(kinds), skippable=True)

    training: dict[str, Any] = {
        "backfill_policy": dg.BackfillPolicy.single_run(),
        "pool": pool,
        "op_tags": {"dagster-celery/queue": GPU_QUEUE},
    }
    yield step(
        names,
        synthetic_windows,
        described(SYNTHETIC, ["domain_features*", "wear_labels"], _WINDOWS, "pytorch", "mlflow"),
        partitions_def=names.partitions("fold"),
        check_specs=checks(names, SYNTHETIC, _CHECKS),
        **training,
    )
    yield step(
        names,
        classifier_cells,
        described(
            CLASSIFIER, ["domain_features*", "gasf_images*", SYNTHETIC, "wear_labels"], None, "pytorch", "mlflow"
        ),
        described(EVALUATION, [CLASSIFIER], _ITEMS, "parquet"),
        partitions_def=names.cells,
        can_subset=True,
        **training,
    )


def synthetic_windows(context: dg.AssetExecutionContext, workspace: Workspace, history: History) -> Iterator[Any]:
    data, materialised = history.training_set(workspace), Materialiser(context, history)
    with MlflowRunLogger(workspace.home, context, "GANs for synthetic windows") as runs:
        for key in sorted(context.partition_keys):
            if not (synthetic := Synthetic.of(data, data.fold(key), history.keys("recipe"))):
                (nothing := data.store.entry(SYNTHETIC)).ensure(lambda _: {"quality": []})
                yield materialised(SYNTHETIC, key, nothing, {"gan": "none", "dagster/row_count": 0})
                continue
            computed, facts = synthetic.ensure(runs), synthetic.entry.facts
            metadata = {
                "recomputed": computed,
                "gan": synthetic.kind,
                "dagster/row_count": sum(stage["count"] for stage in facts["quality"]),
                "real windows": table([facts["real"]]),
                "stages": table(facts["quality"]),
                "MLflow run": runs.link(facts["mlflow"]),
            }
            if (file := synthetic.entry.folder / PICTURE).exists():
                metadata["real and synthetic"] = picture(file.read_bytes())
            yield materialised(SYNTHETIC, key, synthetic.entry, metadata)
    keys = history.keys("fold")
    folds = data.store.facts_of(
        SYNTHETIC, {key: each for key, each in history.versions(SYNTHETIC).items() if key in keys}
    )
    stages = [{"fold": fold, **stage} for fold, facts in folds for stage in facts["quality"]]
    for name, failing in zip(_CHECKS, ("collapsed", "copying"), strict=True):
        failed = sum(stage[failing] for stage in stages)
        said = f"{failing} in {failed} of the {len(stages)} stages synthesised over all folds"
        yield warning(name, not failed, said, stages=table(sorted(stages, key=lambda stage: not stage[failing])))


def classifier_cells(context: dg.AssetExecutionContext, workspace: Workspace, history: History) -> Iterator[Any]:
    """One cell's failure does not stop the next."""
    data, materialised = history.training_set(workspace), Materialiser(context, history)
    items = cache(lambda recipe: Items(data, Recipe.parse(recipe, data.settings)))
    keys, failures = cells_of_run(context, history), []
    recipes = sorted({recipe for _, recipe in keys})
    subject = ", ".join(recipes) if len(recipes) <= 3 else f"{len(recipes)} recipes"
    with MlflowRunLogger(workspace.home, context, f"stage classifiers: {subject}") as runs:
        for fold, recipe in keys:
            partition, cell = cell_key(recipe, fold), None
            try:
                cell = Cell(items(recipe), data.fold(fold))
                if workspace.names.key(CLASSIFIER) in context.selected_asset_keys:
                    yield materialised(CLASSIFIER, partition, cell.entry, _train(cell, runs))
                if workspace.names.key(EVALUATION) in context.selected_asset_keys:
                    evaluation = Evaluation(cell)
                    yield materialised(EVALUATION, partition, evaluation.entry, _evaluate(evaluation, runs))
            except Exception as error:
                failures.append(error)
                is_a_bug = not isinstance(error, InputError)
                logger().error("%s, fold %s failed: %s", recipe, fold, error, exc_info=is_a_bug)
                if cell:
                    cell.record_failure(str(error))
    if failures:
        raise InputError(f"{len(failures)} of {len(keys)} cells failed. {failures[0]}") from failures[0]


def _train(cell: Cell, runs: MlflowRunLogger) -> dict[str, Any]:
    computed, facts = cell.ensure(runs), cell.entry.facts
    return {
        "recomputed": computed,
        "training cutters": ", ".join(cell.fold.training),
        "training seconds": round(sum(facts["seconds"].values()), 2),
        "MLflow run": runs.link(facts["mlflow"]),
    }


def _evaluate(evaluation: Evaluation, runs: MlflowRunLogger) -> dict[str, Any]:
    computed, result = evaluation.ensure(), evaluation.load()
    figures = result.figures()
    if computed:
        runs.add_figures(evaluation.cell.entry.facts["mlflow"], figures)
    return {"recomputed": computed, "simulated": result.rig.simulated, **figures}
