"""Which cells an experiment needs."""

from collections.abc import Sequence

from toolwear_assets.pipeline.classifiers import Cell, grid
from toolwear_assets.pipeline.folds import single_cutter_key
from toolwear_assets.pipeline.training_set import TrainingSet
from toolwear_ml.errors import InputError
from toolwear_ml.experiment import CATALOGUE, FINALISTS, GASF_PAPER, reseeded
from toolwear_ml.recipes import Recipe

_CUTTERS_IN_THE_GASF_PAPER = 3
_LARGEST_MATRIX = 20


def experiment_cells(data: TrainingSet, recipes: Sequence[str], seeds: int) -> list[Cell]:
    """Each recipe on the held-out folds and under its paper's protocol, then the finalists under more seeds.

    With no `recipes`, both papers' whole catalogue. With some, each is a finalist.
    """
    if not data.folds:
        raise InputError(
            f"{data.root}: the papers' networks need two labelled cutters with cuts of window_samples or more. "
            "`toolwear evaluate` scores the tracker on summaries."
        )
    *held_out, everything = data.folds
    measured = data.labels["wear_um"].groupby("cutter").count()[data.recorded_cutters]
    longest = measured.sort_values(ascending=False, kind="stable").index
    alone = [data.fold(single_cutter_key(cutter)) for cutter in longest[:_LARGEST_MATRIX]]
    cells = []
    for recipe in (Recipe.parse(name, data.settings) for name in dict.fromkeys(recipes or CATALOGUE)):
        within = alone if recipe.name == GASF_PAPER else alone[:_CUTTERS_IN_THE_GASF_PAPER]
        cells += grid(data, [recipe], [*held_out, *(within if recipe.reads_images else [everything])])
    more_seeds = range(data.settings.seed + 1, data.settings.seed + seeds)
    finalists = [
        Recipe.parse(reseeded(name, seed), data.settings) for name in recipes or FINALISTS for seed in more_seeds
    ]
    return cells + grid(data, [recipe for recipe in finalists if recipe.is_network], held_out)
