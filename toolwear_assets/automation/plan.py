"""What is stale, stage by stage: one Dagster run for each stretch of stale partitions, and none for the rest.

The sensors ask the daemon for these runs, and the command line executes them itself.
"""

import time
import uuid
from collections import defaultdict
from collections.abc import Callable, Collection, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property

import dagster as dg

from toolwear_assets.defs.changes import RECORDED, fleet_version, seen_tags, training_signature
from toolwear_assets.defs.classifiers import CLASSIFIER, EVALUATION, SYNTHETIC
from toolwear_assets.defs.cuts import IMAGE_CHECK, SERIES_TAG, image_sample
from toolwear_assets.defs.events import History, is_current
from toolwear_assets.defs.partitions import KeyChange, cell_key, partitioned_cuts, range_tags, ranges, registered_cells
from toolwear_assets.defs.workspace import Workspace
from toolwear_assets.deployment import GPU_POOL, on_a_cluster
from toolwear_assets.registry import NetworkRegistry, Registry
from toolwear_assets.results.classifiers import Cell, Evaluation, Synthetic, grid
from toolwear_assets.results.cores import cores_for
from toolwear_assets.results.cuts import CLEANED, CUT_ASSETS, IMAGES
from toolwear_assets.results.fleet import Fleet
from toolwear_assets.results.folds import cut_partition
from toolwear_assets.results.labels import Screened, TrainingSet
from toolwear_assets.results.networks import NETWORKS, TrainedNetwork, networks_version
from toolwear_assets.results.report_pages import Shown, is_published
from toolwear_assets.results.reports import ComparisonReport, Report, experiment_cells
from toolwear_assets.results.sources import cut_keys, sources_of
from toolwear_assets.results.tracker import Candidate, FittedTracker
from toolwear_assets.store import Entry
from toolwear_ml.data.folder import DataFolder
from toolwear_ml.errors import InputError
from toolwear_ml.recipes import recipes_of

_CUTS_WORTH_A_RUN = 40
_RUNS_A_CORE = 8
"""With fewer, cores would stand idle at the end, so each recipe's folds are divided among them."""


@dataclass(frozen=True)
class Run:
    """A run of `job` on a range of `keys`, for some `assets` or all. An `optional` one may fail and stop nothing.

    `shares` are results that it may compute and that other runs need too, so it does not run beside those.
    """

    job: str
    saying: str
    keys: Sequence[str] = ()
    assets: Sequence[str] = ()
    tags: Mapping[str, str] = field(default_factory=dict)
    optional: bool = False
    shares: frozenset[str] = frozenset()

    @property
    def all_tags(self) -> dict[str, str]:
        return {**self.tags, **(range_tags(self.keys[0], self.keys[-1]) if self.keys else {})}


@dataclass(frozen=True)
class Work:
    """Runs that do not depend on each other, and the keys that they need. They wait for a slot of `pool`.

    A command may instead give each run a core of its own, up to `cores`.
    """

    runs: Sequence[Run] = ()
    keys: Sequence[KeyChange] = ()
    pool: str | None = None
    cores: int = 1


Stage = Callable[[], Work]


def scoring_run(version: str, folder: DataFolder | str) -> Run:
    return Run("score_fleet", "Scoring every cutter", tags=seen_tags("fleet", version, folder))


@dataclass(frozen=True)
class Plan:
    """With `experiment`, its cells are those of these recipes under that many seeds, and not the configured ones.

    With `shares_cores`, its trainings are divided so that they can run side by side on this machine.
    """

    workspace: Workspace
    instance: dg.DagsterInstance
    experiment: tuple[Sequence[str], int] | None = None
    shares_cores: bool = False

    @property
    def history(self) -> History:
        return History(self.instance, self.workspace.names)

    @cached_property
    def folder(self) -> DataFolder:
        return self.workspace.folder()

    @cached_property
    def screened(self) -> Screened:
        return self.workspace.screened(self.folder)

    @cached_property
    def labelled(self) -> TrainingSet:
        """The labelled cutters as the folder has them."""
        return TrainingSet.of(self.workspace.home.store, self.workspace.settings, self.screened)

    @cached_property
    def data(self) -> TrainingSet:
        """The labelled cutters as `wear_labels` last recorded them."""
        return self.history.training_set(self.workspace)

    def look_again(self) -> None:
        """Forget what has been read of the folder and the labels, which stages share until something has run."""
        for name in ("folder", "screened", "labelled", "data"):
            vars(self).pop(name, None)

    def stages(self, until: str | None = None) -> list[Stage]:
        """The champion and the fleet go first. The papers' networks follow, and may make another candidate."""
        if self.experiment:
            return [self.ingest, self.labels, self.synthesise, self.train, self.compare]
        stages: list[Stage] = [self.ingest, self.labels, self.champion, self.fleet]
        stages += [self.synthesise, self.train, self.publish, self.fleet, self.register, self.check_images]
        return stages[: {"features": 1, "champion": 4, None: None}[until]]

    def runs_at_once(self, pool: str | None = None) -> int:
        """One run already uses every core of a machine."""
        if not on_a_cluster():
            return 1
        if pool:
            return max(self.instance.event_log_storage.get_concurrency_info(pool).slot_count, 1)
        queue = self.instance.get_concurrency_config().run_queue_config
        return max(queue.max_concurrent_runs if queue else 1, 1)

    def ingest(self, folder: DataFolder | None = None, cutters: Collection[str] | None = None) -> Work:
        """New and removed cuts are always found. Changed ones take hashing, and are looked for only in `cutters`."""
        folder = folder or self.folder
        cuts, keys = self.workspace.cuts(folder), partitioned_cuts(folder, self.workspace.settings.max_cut_partitions)
        versions = {asset: self.history.versions(asset) for asset in CUT_ASSETS}
        ours = {*versions[CLEANED], *map(cut_partition, cut_keys(folder))}
        change = KeyChange.of(self.history, "cut", keys, ours - set(map(cut_partition, folder.arriving)))
        stale = {key: set(CUT_ASSETS) for key in (*change.added, *keys.keys() - versions[CLEANED].keys())}
        known = [key for name, key in keys.items() if name not in stale and (cutters is None or key[0] in cutters)]
        for source in sources_of(cuts.store, folder, known):
            key = cut_partition(source.key)
            for asset, entry in cuts.entries(source, CUT_ASSETS).items():
                if not is_current(entry, versions[asset].get(key)):
                    stale.setdefault(key, set()).add(asset)
        if change.deleted and keys:
            # The checks come with this asset, and may be failing on a cut that has gone.
            stale.setdefault(next(iter(stale or keys)), set()).add(CLEANED)
        stretches = ranges(change.order, stale, self.runs_at_once(), _CUTS_WORTH_A_RUN)
        assets = [sorted(set().union(*map(stale.__getitem__, each))) for each in stretches]
        checking = sum(CLEANED in each for each in assets)
        series = {SERIES_TAG: f"{uuid.uuid4().hex[:12]}/{checking}"} if checking > 1 else {}
        runs = [
            Run("ingest", f"Reading {len(each):,} of the cuts, {each[0]} to {each[-1]}", each, own, series)
            for each, own in zip(stretches, assets, strict=True)
        ]
        return Work(runs, [change])

    def labels(self) -> Work:
        workspace, screened = self.workspace, self.screened
        seen = self.labelled
        is_stale = self._is_stale("wear_labels", seen.entry)
        # Every running tool is a censored life, and a cut of one is not worth a retraining.
        if is_stale and seen.tools and workspace.home.notes.read(RECORDED) == training_signature(workspace, screened):
            with suppress(InputError):
                is_stale = self.data.root != seen.root
        return Work([Run("record_labels", "Recording the labelled cutters")] if is_stale else [])

    def champion(self) -> Work:
        return self._making(self._stale_model(self.data, after=0))

    def fleet(self) -> Work:
        try:
            folder: DataFolder | str = self.folder
        except InputError as error:
            folder = str(error)
        return Work([scoring_run(version, folder)] if (version := self.unscored_version(folder)) else [])

    def unscored_version(self, folder: DataFolder | str) -> str | None:
        """Return the fleet's version, unless its page and its asset are up to date."""
        home = self.workspace.home
        version, fleet = fleet_version(self.workspace, folder), Fleet.load(home)
        is_scored = version == self.history.version("fleet_status", self.history.changed_at("champion_model"))
        is_shown = home.plant.report("fleet").exists() and time.time() < fleet.expires and not fleet.crashed
        return None if is_scored and is_shown else version

    def synthesise(self) -> Work:
        data, cells = self._cells()
        folds, recipes = self._grid(cells)
        versions = self.history.versions(SYNTHETIC, self.history.changed_at("wear_labels"))
        used = {cell.synthetic.entry for cell in cells if cell.synthetic}
        found = (Synthetic.of(data, fold, recipes.order) for fold in data.folds)
        stale = {
            each.fold.key
            for each in found
            if each and each.entry in used and not is_current(each.entry, versions.get(each.fold.key))
        }
        cores = self._cores(cells) if stale else 1
        # A GAN that fails here fails again in the cells that need it, which record why.
        runs = [
            Run("synthesise", f"Synthesising windows for {len(keys)} of the folds", keys, optional=True)
            for keys in ranges(folds.order, stale, max(self.runs_at_once(GPU_POOL), cores))
        ]
        return Work(runs, [folds, recipes], GPU_POOL, cores)

    def train(self) -> Work:
        """A cell that newer labels do not touch is not trained again. It gets an event, so that it shows as synced."""
        _, cells = self._cells()
        folds, recipes = self._grid(cells)
        trained = self.history.versions(CLASSIFIER, self.history.changed_at("wear_labels"))
        evaluated = self.history.versions(EVALUATION)
        stale = defaultdict[tuple[str, tuple[str, ...]], dict[str, Cell]](dict)
        for cell in cells:
            key = cell_key(cell.recipe.name, cell.fold.key)
            if not is_current(cell.entry, trained.get(key)):
                stale[cell.recipe.name, (CLASSIFIER, EVALUATION)][cell.fold.key] = cell
            elif not is_current(Evaluation(cell).entry, evaluated.get(key)):
                stale[cell.recipe.name, (EVALUATION,)][cell.fold.key] = cell
        cores, runs = self._cores([cell for chosen in stale.values() for cell in chosen.values()]), []
        among = cores if len(stale) < _RUNS_A_CORE * cores else 1
        for (recipe, assets), chosen in stale.items():
            for stretch in ranges(folds.order, chosen, among):
                keys, saying = [cell_key(recipe, fold) for fold in stretch], f"{recipe} on {len(stretch)} of the folds"
                shares = frozenset(each.version for fold in stretch if cores > 1 for each in chosen[fold].shared)
                runs.append(Run("train_classifiers", saying, keys, assets, optional=True, shares=shares))
        return Work(runs, [folds, recipes], GPU_POOL, cores)

    def _cores(self, cells: list[Cell]) -> int:
        return cores_for(cells) if self.shares_cores and not on_a_cluster() else 1

    def publish(self) -> Work:
        data, evaluated = self.data, self.history.changed_at(EVALUATION)
        assets = self._stale_model(data, evaluated)
        after = max(evaluated, self.history.changed_at("wear_tracker"))
        if "wear_tracker" in assets or self._report_is_stale(Report(data).entry, after):
            assets.append("evaluation_report")
        return self._making(assets)

    def register(self) -> Work:
        """Trouble with MLflow is left to the run, which reports it and stops nothing."""
        home, history, networks = self.workspace.home, self.history, TrainedNetwork.all_of(self.data)
        if not networks and not history.version(NETWORKS):
            return Work()
        with suppress(InputError):
            is_recorded = networks_version(networks) == history.version(NETWORKS, history.changed_at(EVALUATION))
            if is_recorded and all(NetworkRegistry(home, each.recipe).is_newest(each.version) for each in networks):
                return Work()
        return Work([Run("register_networks", "Bringing the registered networks up to date", optional=True)])

    def compare(self) -> Work:
        entry, after = self.comparison().entry, self.history.changed_at(EVALUATION)
        home = self.workspace.home
        is_shown = Shown.load(home).comparison == entry.version and home.report("comparison").exists()
        is_stale = not is_shown or self._is_stale("experiment_comparison", entry, after)
        return Work([Run("compare", "Comparing the recipes")] if is_stale else [])

    def check_images(self) -> Work:
        if not any(cell.recipe.reads_images for cell in self._cells()[1]):
            return Work()
        _, sample = image_sample(self.workspace.cuts(self.folder), self.folder)
        latest = self.history.checks(dg.AssetCheckKey(self.workspace.names.key(IMAGES), IMAGE_CHECK))
        is_checked = any(result.metadata["sample"].value == sample for result in latest)
        return Work([] if is_checked else [Run("check_images", "Checking a few images against pyts", optional=True)])

    def comparison(self) -> ComparisonReport:
        data = self.data
        return ComparisonReport(data, registered_cells(self.history, data))

    def _cells(self) -> tuple[TrainingSet, list[Cell]]:
        data = self.data
        if self.experiment:
            return data, experiment_cells(data, *self.experiment)
        return data, grid(data, recipes_of(data.settings), data.folds)

    def _grid(self, cells: list[Cell]) -> tuple[KeyChange, KeyChange]:
        folds = KeyChange.of(self.history, "fold", (cell.fold.key for cell in cells))
        return folds, KeyChange.of(self.history, "recipe", (cell.recipe.name for cell in cells))

    def _stale_model(self, data: TrainingSet, after: int) -> list[str]:
        fitted, champion = FittedTracker.best(data), Registry(self.workspace.home).verified_champion()
        is_fitted = all(each.entry.exists() for each in FittedTracker.possible(data))
        after = max(after, self.history.changed_at("wear_labels"))
        decided = champion and Candidate(fitted).decision_version(champion) == self.history.version("champion_model")
        stale = {
            "wear_tracker": not is_fitted or self._is_stale("wear_tracker", fitted.entry, after),
            "champion_model": not is_fitted or not decided,
        }
        return [asset for asset, is_stale in stale.items() if is_stale]

    def _making(self, assets: list[str]) -> Work:
        return Work([Run("publish", f"Making {', '.join(assets)}", assets=assets)] if assets else [])

    def _report_is_stale(self, entry: Entry, after: int) -> bool:
        return not is_published(self.workspace.home, entry) or self._is_stale("evaluation_report", entry, after)

    def _is_stale(self, asset: str, entry: Entry, after: int = 0) -> bool:
        return not is_current(entry, self.history.version(asset, after))
