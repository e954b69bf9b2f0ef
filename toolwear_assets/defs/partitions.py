"""Ranges of dynamic partitions, and keeping a rig's keys in step with its data."""

import heapq
import json
import math
from collections.abc import Callable, Collection, Iterable
from contextlib import suppress
from dataclasses import dataclass
from itertools import groupby
from typing import Any

import dagster as dg

from toolwear_assets.defs.events import History
from toolwear_assets.home import Home
from toolwear_assets.results.classifiers import Cell, grid
from toolwear_assets.results.folds import cut_partition, single_cutter_key
from toolwear_assets.results.labels import TrainingSet
from toolwear_assets.results.sources import cut_keys, file_state
from toolwear_ml.data.folder import DataFolder
from toolwear_ml.errors import InputError
from toolwear_ml.experiment import CATALOGUE
from toolwear_ml.recipes import Recipe
from toolwear_ml.tools import CutKey

CUTS_A_RUN = 1000
_FIRST, _LAST = "dagster/asset_partition_range_start", "dagster/asset_partition_range_end"
_REGISTERED = "partitions.json"


@dataclass(frozen=True)
class KeyChange:
    """Keys to add to a set and to delete from it, and the `order` that it then has."""

    name: str
    added: list[str]
    deleted: list[str]
    order: list[str]

    @classmethod
    def of(
        cls, history: History, partitions: str, wanted: Iterable[str], unwanted: Collection[str] = ()
    ) -> "KeyChange":
        known, wanted = dict.fromkeys(history.keys(partitions)), dict.fromkeys(wanted)
        added = [key for key in wanted if key not in known]
        deleted = {key: None for key in known if key in unwanted and key not in wanted}
        order = [key for key in known if key not in deleted] + added
        return cls(history.names.of(partitions), added, list(deleted), order)

    def requests(self) -> list[dg.AddDynamicPartitionsRequest | dg.DeleteDynamicPartitionsRequest]:
        added = [dg.AddDynamicPartitionsRequest(self.name, self.added)] if self.added else []
        return [*added, *([dg.DeleteDynamicPartitionsRequest(self.name, self.deleted)] if self.deleted else [])]

    def apply(self, instance: dg.DagsterInstance) -> None:
        for key in self.deleted:
            instance.delete_dynamic_partition(self.name, key)
        instance.add_dynamic_partitions(self.name, self.added)


def partitioned_cuts(folder: DataFolder, most: int) -> dict[str, CutKey]:
    """Return the cuts that are partitions, by their keys: the `most` whose files were written last.

    The others are retired. Their results stay in the store, and whichever step finds one missing computes it.
    """
    # A file that is being rewritten keeps its place, or a retired cut would take it meanwhile.
    keys, room = cut_keys(folder), max(most - len(folder.arriving), 1)
    if len(keys) > room:
        newest = set(heapq.nlargest(room, keys, lambda key: (_written_at(folder, key), key[::-1])))
        keys = [key for key in keys if key in newest]
    return {cut_partition(key): key for key in keys}


def _written_at(folder: DataFolder, key: CutKey) -> tuple[int, ...]:
    with suppress(PermissionError):
        return file_state(folder.cutters[key[0]].cuts[key[1]])[1:2]
    return ()


def register_grid(history: History, home: Home, data: TrainingSet) -> None:
    """Register the present folds and the configured recipes, and delete the keys of ours that are of no more use.

    A recipe that has been trained stays, and so does any key that someone else added.
    """
    wanted = {"fold": [fold.key for fold in data.folds], "recipe": data.settings.recipes if data.folds else []}
    trained = [key.split("|") for key in history.versions("stage_classifier")]
    before = json.loads(home.notes.read(_REGISTERED) or "{}")
    ours = {*before.get("fold", []), *history.versions("synthetic_windows"), *(fold for fold, _ in trained)}
    unwanted = {
        "fold": ours - set(map(single_cutter_key, data.recorded_cutters)),
        "recipe": {*before.get("recipe", CATALOGUE)} - {recipe for _, recipe in trained},
    }
    for partitions, keys in wanted.items():
        KeyChange.of(history, partitions, keys, unwanted[partitions]).apply(history.instance)
    home.notes.write(_REGISTERED, json.dumps(wanted))


def registered_cells(history: History, data: TrainingSet) -> list[Cell]:
    """Return the whole grid, less any key that does not parse: its own run has said why."""

    def parsed(partitions: str, parse: Callable[[str], Any]) -> list[Any]:
        found = []
        for key in history.keys(partitions):
            with suppress(InputError):
                found.append(parse(key))
        return found

    return grid(data, parsed("recipe", lambda key: Recipe.parse(key, data.settings)), parsed("fold", data.fold))


def cell_key(recipe: str, fold: str) -> dg.MultiPartitionKey:
    return dg.MultiPartitionKey({"recipe": recipe, "fold": fold})


def cells_of_run(context: dg.AssetExecutionContext, history: History) -> list[list[str]]:
    """Return the fold and recipe of each cell in a run. In a job's backfill, `partition_keys` has only one."""
    tags, cells = context.run.tags, history.names.cells
    if _FIRST not in tags:
        return sorted(key.split("|") for key in context.partition_keys)
    ends = dg.PartitionKeyRange(*(cells.get_partition_key_from_str(tags[end]) for end in (_FIRST, _LAST)))
    with dg.partition_loading_context(dynamic_partitions_store=context.instance):
        return sorted(key.split("|") for key in cells.get_partition_keys_in_range(ends))


def ranges(order: list[str], chosen: Collection[str], among: int = 1, shortest: int = 1) -> list[list[str]]:
    """Return the unbroken stretches of `order` that hold just the chosen keys: a run takes one such range.

    They are divided `among` that many runs, but no further than `shortest`.
    """
    length = min(max(math.ceil(len(chosen) / among), shortest), CUTS_A_RUN)
    stretches = [list(keys) for wanted, keys in groupby(order, chosen.__contains__) if wanted]
    return [keys[first : first + length] for keys in stretches for first in range(0, len(keys), length)]


def range_tags(first: str, last: str) -> dict[str, str]:
    return {_FIRST: first, _LAST: last}
