"""How the assets are partitioned, and keeping the dynamic keys in step with the data."""

import math
from collections.abc import Callable, Collection, Iterable
from contextlib import suppress
from itertools import groupby
from typing import Any

import dagster as dg

from toolwear_assets.pipeline.classifiers import Cell, grid
from toolwear_assets.pipeline.folds import single_cutter_key
from toolwear_assets.pipeline.training_set import TrainingSet
from toolwear_ml.errors import InputError
from toolwear_ml.experiment import CATALOGUE
from toolwear_ml.recipes import Recipe

cuts = dg.DynamicPartitionsDefinition(name="cut")
folds = dg.DynamicPartitionsDefinition(name="fold")
recipes = dg.DynamicPartitionsDefinition(name="recipe")
cells = dg.MultiPartitionsDefinition({"recipe": recipes, "fold": folds})

CUTS_A_RUN = 1000


def all_of(*assets: str) -> list[dg.AssetDep]:
    return [dg.AssetDep(asset, partition_mapping=dg.AllPartitionMapping()) for asset in assets]


def cell_key(recipe: str, fold: str) -> dg.MultiPartitionKey:
    return dg.MultiPartitionKey({"recipe": recipe, "fold": fold})


def register(
    instance: dg.DagsterInstance,
    partitions: dg.DynamicPartitionsDefinition,
    keys: Iterable[str],
    keep: Iterable[str] | None = None,
) -> list[str]:
    """Adds new keys in the order given, drops those not in `keys` or `keep`, and returns all in Dagster's order.

    With `keep` None nothing is dropped.
    """
    name, wanted = str(partitions.name), dict.fromkeys(keys)
    known = dict.fromkeys(instance.get_dynamic_partitions(name))
    gone = set() if keep is None else known.keys() - wanted.keys() - set(keep)
    for key in gone:
        instance.delete_dynamic_partition(name, key)
    if new := [key for key in wanted if key not in known]:
        instance.add_dynamic_partitions(name, new)
    return list(instance.get_dynamic_partitions(name)) if new or gone else list(known)


def register_grid(instance: dg.DagsterInstance, data: TrainingSet) -> None:
    """Folds of cutters that have since changed go; recipes stay, whoever added them."""
    keys = [fold.key for fold in data.folds]
    register(instance, folds, keys, keep=map(single_cutter_key, data.recorded_cutters))
    register(instance, recipes, [*data.settings.recipes, *CATALOGUE] if keys else [])


def registered_cells(instance: dg.DagsterInstance, data: TrainingSet) -> list[Cell]:
    """The whole grid, less any key that does not parse: its own run has said why."""

    def parsed(partitions: dg.DynamicPartitionsDefinition, parse: Callable[[str], Any]) -> list[Any]:
        found = []
        for key in instance.get_dynamic_partitions(str(partitions.name)):
            with suppress(InputError):
                found.append(parse(key))
        return found

    return grid(data, parsed(recipes, lambda key: Recipe.parse(key, data.settings)), parsed(folds, data.fold))


def ranges(order: list[str], chosen: Collection[str], among: int = 1, shortest: int = 1) -> list[list[str]]:
    """The unbroken stretches of `order` that hold just the chosen keys: a run takes one such range.

    They are divided `among` that many runs, but no further than `shortest`.
    """
    length = min(max(math.ceil(len(chosen) / among), shortest), CUTS_A_RUN)
    stretches = [list(keys) for wanted, keys in groupby(order, chosen.__contains__) if wanted]
    return [keys[first : first + length] for keys in stretches for first in range(0, len(keys), length)]


def range_tags(first: str, last: str) -> dict[str, str]:
    return {"dagster/asset_partition_range_start": first, "dagster/asset_partition_range_end": last}
