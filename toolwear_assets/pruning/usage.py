"""The names of all that one rig uses in the store. They are found without computing or writing anything."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, cast

import dagster as dg
from pydantic import ValidationError

from toolwear_assets.defs.events import History
from toolwear_assets.defs.partitions import registered_cells
from toolwear_assets.defs.workspace import Workspace
from toolwear_assets.files import KeyValueStore
from toolwear_assets.pruning.unused import CHECKPOINTS, DIGESTS, RESULT_KINDS
from toolwear_assets.registry import Registry
from toolwear_assets.results.champion import Packaged
from toolwear_assets.results.classifiers import Evaluation, grid
from toolwear_assets.results.cuts import CUT_ASSETS, FEATURES, CutStore, opinion_of
from toolwear_assets.results.fleet import Fleet
from toolwear_assets.results.labels import TrainingSet
from toolwear_assets.results.numbers import CutNumbers
from toolwear_assets.results.sources import cut_keys, sources_of
from toolwear_assets.results.tracker import Candidate, FittedTracker
from toolwear_assets.store import Entry, Facts, Key, LostError, Store
from toolwear_ml.data.folder import open_folder
from toolwear_ml.errors import InputError
from toolwear_ml.plugins import Plugin
from toolwear_ml.recipes import recipes_of
from toolwear_ml.settings import Settings

_PARTITIONS = {
    **dict.fromkeys(CUT_ASSETS, ("cut",)),
    "synthetic_windows": ("fold",),
    **dict.fromkeys(("stage_classifier", "classifier_evaluation"), ("fold", "recipe")),
}


def names_in_use(workspace: Workspace, history: History) -> tuple[set[str], str | None]:
    """Return the names, and why the data folder does not open if it does not.

    They are those that Dagster and the fleet page have recorded, and those that a run would ask for now.
    """
    store, trouble = _Recorder(workspace.home.store), None
    for asset in RESULT_KINDS:
        versions = current_partitions(history, asset).values() if asset in _PARTITIONS else [history.version(asset)]
        store.names.update(f"{asset}/{version}" for version in versions if version)
    store.names.update(f"fleet_status/{each.verdicts}" for each in Fleet.load(workspace.home).cutters.values())
    for settings in _settings_in_use(workspace, history):
        with suppress(InputError):
            _ask_for_training(cast(Store, store), settings, history)
    try:
        _ask_for_cuts(store, workspace)
    except (InputError, OSError) as error:
        trouble = str(error)
        store.names.update((f"{DIGESTS}/*", "opinions/*"))
    trained = [name.partition("/") for name in store.names if name.startswith(("networks/", "synthetic_windows/"))]
    return store.names | {f"{CHECKPOINTS}/{version}" for _, _, version in trained}, trouble


def current_partitions(history: History, asset: str) -> dict[str, str]:
    """Return the data version of each of an asset's partitions whose keys have not been deleted."""
    sets = [set(history.keys(name)) for name in _PARTITIONS.get(asset, ())]
    return {
        partition: version
        for partition, version in history.versions(asset).items()
        if all(key in keys for key, keys in zip(partition.split("|"), sets, strict=False))
    }


def _settings_in_use(workspace: Workspace, history: History) -> Iterator[Settings]:
    """Yield the home's settings, then those of the last trainings: one that was cut short may be taken up again."""
    yield (seen := [workspace.settings])[0]
    for job in ("synthesise", "train_classifiers"):
        for statuses in (None, [dg.DagsterRunStatus.FAILURE, dg.DagsterRunStatus.CANCELED]):
            wanted = dg.RunsFilter(job_name=history.names.of(job), statuses=statuses)
            for run in history.instance.get_runs(wanted, limit=1):
                try:
                    settings = workspace.of_run(run).settings
                except (InputError, ValidationError):
                    continue
                if settings not in seen:
                    seen.append(settings)
                    yield settings


def _ask_for_training(store: Store, settings: Settings, history: History) -> None:
    """To name a result is to ask the store for it, and for all that its fingerprint is made from."""
    data = TrainingSet.load(store, settings, store.named("wear_labels", history.version("wear_labels") or "none"))
    cuts = CutStore(store, data.rig, settings)
    for source in data.sources:
        cuts.entry(FEATURES, source)
    for cell in (*grid(data, recipes_of(settings), data.folds), *registered_cells(history, data)):
        with suppress(LostError):
            _ = cell.failure, cell.networks, Evaluation(cell).entry
    for fitted in FittedTracker.possible(data):
        _ = Candidate(fitted).entry


def _ask_for_cuts(store: "_Recorder", workspace: Workspace) -> None:
    folder = open_folder(workspace.data, lambda _: True, CutNumbers(workspace.home, keeps=False), workspace.home.notes)
    cuts, run = CutStore(cast(Store, store), folder.rig, workspace.settings), Registry(workspace.home).last_known_run()
    champions = replace(cuts, features=_features_of(store, run) if run else None)
    for source in sources_of(cuts.store, folder, cut_keys(folder)):
        # Each machine of a cluster notes a file's digest under a name of its own.
        store.names.add(f"{DIGESTS}/{source.digest}")
        for asset in CUT_ASSETS:
            cuts.entry(asset, source)
        if run:
            _ = opinion_of(cuts, run, source), champions.entry(FEATURES, source)


def _features_of(store: "_Recorder", run: str) -> tuple[Plugin, ...] | None:
    """Return the added features that a registered version reads, which may be fewer than are installed."""
    with suppress(LostError):
        package = Packaged(store.named("registered", run).folder / "model")
        return tuple(plugin for plugin in package.plugins if plugin.kind == "feature")
    return None


@dataclass(frozen=True)
class _Recorder:
    """A store that is only read, and that records the name of each result and note that it is asked for."""

    store: Store
    names: set[str] = field(default_factory=set)
    smallest_copy, is_portable = 0, False

    @property
    def notes(self) -> KeyValueStore:
        return cast(KeyValueStore, self)

    def read(self, name: str) -> str | None:
        self.names.add(name)
        return self.store.notes.read(name)

    def write(self, name: str, text: str) -> None:
        pass

    def entry(self, kind: str, *inputs: object) -> Entry:
        return self.named(kind, self.store.entry(kind, *inputs).version)

    def facts_of(self, kind: str, versions: Mapping[Key, str]) -> Iterator[tuple[Key, Facts]]:
        self.names.update(f"{kind}/{version}" for version in versions.values())
        return self.store.facts_of(kind, versions)

    def named(self, kind: str, version: str) -> Entry:
        self.names.add(f"{kind}/{version}")
        return cast(Entry, _ReadOnly(self.store.named(kind, version)))


@dataclass(frozen=True)
class _ReadOnly:
    entry: Entry

    def __getattr__(self, name: str) -> Any:
        return getattr(self.entry, name)

    def ensure(self, build: Callable[[Path], Facts]) -> bool:
        if not self.entry.exists():
            raise LostError.of(self.entry.path)
        return False
