"""Bringing the graph up to date: one Dagster run for each stretch of stale partitions, and none for the rest."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from itertools import groupby
from typing import Any

import dagster as dg
from filelock import Timeout

from toolwear_assets import partitions
from toolwear_assets.arrivals import stale_cuts
from toolwear_assets.assets.classifiers import CLASSIFIER, EVALUATION, CellsFailedError
from toolwear_assets.changes import fleet_version, training_signature
from toolwear_assets.checks import MORE_CUTS_TO_COME, SYNTHETIC
from toolwear_assets.events import is_current, latest_version, partition_versions
from toolwear_assets.graph import LOCATION, graph
from toolwear_assets.pipeline.champion import Candidate
from toolwear_assets.pipeline.classifiers import Cell, grid
from toolwear_assets.pipeline.cuts import CLEANED
from toolwear_assets.pipeline.evaluations import Evaluation
from toolwear_assets.pipeline.experiment import experiment_cells
from toolwear_assets.pipeline.report import ComparisonReport, Report
from toolwear_assets.pipeline.store import Entry
from toolwear_assets.pipeline.synthetic import Synthetic
from toolwear_assets.pipeline.tracker import Tracking
from toolwear_assets.pipeline.training_set import TrainingSet
from toolwear_assets.progress import logger
from toolwear_assets.recovery import REFRESH_TAG, close_abandoned_refreshes
from toolwear_assets.registry import Registry
from toolwear_assets.resources import Workspace
from toolwear_assets.state import LATEST_TRAINING, Notebook
from toolwear_ml.recipes import recipes_of


@dataclass
class Refresh:
    """With `remember`, this data folder and those settings become the home's own once the work starts."""

    workspace: Workspace
    instance: dg.DagsterInstance
    remember: dict[str, Any] | None = None
    runs: int = 0

    def features(self) -> None:
        with self._alone():
            self._remember()
            self._ingest()

    def everything(self) -> TrainingSet:
        with self._alone():
            self.workspace.require_trainable()
            self._remember()
            signature = training_signature(self.workspace, self.workspace.folder())
            data = self._up_to_labels()
            self._synthesise(data)
            self._train(grid(data, recipes_of(data.settings), data.folds))
            self._publish(data)
            Notebook(self.instance, "latest")[LATEST_TRAINING] = signature
            self.fleet()
        return data

    def experiment(self, recipes: Sequence[str], seeds: int) -> ComparisonReport:
        with self._alone():
            self.workspace.require_trainable()
            self._remember()
            data = self._up_to_labels()
            cells = experiment_cells(data, recipes, seeds)
            partitions.register(self.instance, partitions.recipes, (cell.recipe.name for cell in cells))
            partitions.register(self.instance, partitions.folds, (cell.fold.key for cell in cells))
            # A GAN that fails here fails again in the cells that need it, which record why.
            with suppress(Exception):
                self._synthesise(data, only_if_used_by=cells)
            self._train(cells, CellsFailedError)
            report = ComparisonReport(data, partitions.registered_cells(self.instance, data))
            if self._is_stale("experiment_comparison", report.entry, page="comparison"):
                self._run("compare", "Comparing the recipes")
        return report

    def fleet(self) -> None:
        version = fleet_version(self.workspace, self.workspace.folder())
        current = (
            version == latest_version(self.instance, "fleet_status") and self.workspace.home.report("fleet").exists()
        )
        if not current and Registry(self.workspace.home).last_known_champion():
            self._run("score_fleet", "Scoring every cutter")

    @contextmanager
    def _alone(self) -> Iterator[None]:
        lock = self.workspace.home.lock("refresh")
        try:
            lock.acquire(blocking=False)
        except Timeout:
            logger().info("Waiting for another run on %s to finish", self.workspace.home.root)
            lock.acquire()
        try:
            close_abandoned_refreshes(self.instance, self.workspace.home)
            yield
        finally:
            lock.release()

    def _remember(self) -> None:
        if self.remember is not None:
            self.workspace.home.remember(self.workspace.data, self.remember)

    def _ingest(self) -> None:
        stale = stale_cuts(self.workspace, self.instance, self.workspace.folder())
        checked = [keys for keys, assets in stale if CLEANED in assets][-1:]
        for keys, assets in stale:
            marks = [] if keys in checked else [MORE_CUTS_TO_COME]
            self._run("ingest", f"Reading {len(keys):,} of the cuts, {keys[0]} to {keys[-1]}", keys, assets, marks)

    def _up_to_labels(self) -> TrainingSet:
        self._ingest()
        data = TrainingSet.of(self.workspace.store, self.workspace.settings, self.workspace.screened())
        if self._is_stale("wear_labels", data.entry):
            self._run("record_labels", "Recording the labelled cutters")
        data = self.workspace.training_set(self.instance)
        partitions.register_grid(self.instance, data)
        return data

    def _synthesise(self, data: TrainingSet, only_if_used_by: list[Cell] | None = None) -> None:
        versions = partition_versions(self.instance, SYNTHETIC)
        entries = {fold.key: Synthetic.of(data, fold).entry for fold in data.folds}
        if only_if_used_by is not None:
            used = {cell.synthetic.entry for cell in only_if_used_by if cell.synthetic}
            entries = {key: entry for key, entry in entries.items() if entry in used}
        stale = {key for key, entry in entries.items() if not is_current(entry, versions.get(key))}
        for keys in partitions.ranges(self._fold_order(), stale):
            self._run("synthesise", f"Synthesising windows for {len(keys)} of the folds", keys)

    def _train(self, cells: list[Cell], *tolerated: type[Exception]) -> None:
        trained, evaluated = (partition_versions(self.instance, asset) for asset in (CLASSIFIER, EVALUATION))
        for recipe, of_recipe in groupby(cells, lambda cell: cell.recipe.name):
            stale: dict[tuple[str, ...], set[str]] = {(CLASSIFIER, EVALUATION): set(), (EVALUATION,): set()}
            for cell in of_recipe:
                key = partitions.cell_key(recipe, cell.fold.key)
                if not is_current(cell.entry, trained.get(key)):
                    stale[CLASSIFIER, EVALUATION].add(cell.fold.key)
                elif not is_current(Evaluation(cell).entry, evaluated.get(key)):
                    stale[EVALUATION,].add(cell.fold.key)
            for assets, folds in stale.items():
                for stretch in partitions.ranges(self._fold_order(), folds):
                    keys = [partitions.cell_key(recipe, fold) for fold in stretch]
                    with suppress(*tolerated):
                        self._run("train_classifiers", f"{recipe} on {len(keys)} of the folds", keys, assets)

    def _publish(self, data: TrainingSet) -> None:
        tracking, registry = Tracking(data), Registry(self.workspace.home)
        decided = Candidate(tracking).decision_version == latest_version(self.instance, "champion_model")
        stale = {
            "wear_tracker": self._is_stale("wear_tracker", tracking.entry),
            "evaluation_report": self._is_stale("evaluation_report", Report(data).entry, page="index"),
            "champion_model": not decided or not registry.has_whole_champion(),
        }
        if assets := [asset for asset, is_stale in stale.items() if is_stale]:
            self._run("publish", f"Making {', '.join(assets)}", assets=assets)

    def _is_stale(self, asset: str, entry: Entry, page: str | None = None) -> bool:
        page_is_missing = page is not None and not self.workspace.home.report(page).exists()
        return page_is_missing or not is_current(entry, latest_version(self.instance, asset))

    def _fold_order(self) -> list[str]:
        return partitions.register(self.instance, partitions.folds, [])

    def _run(
        self, job: str, saying: str, keys: Sequence[str] = (), assets: Sequence[str] = (), marks: Sequence[str] = ()
    ) -> None:
        logger().info(saying)
        self.runs += 1
        tags = dict.fromkeys([REFRESH_TAG, *marks], "true") | {".dagster/repository": f"__repository__@{LOCATION}"}
        graph.resolve_job_def(job).execute_in_process(
            run_config=self.workspace.run_config() | {"loggers": {"console": {"config": {"log_level": "CRITICAL"}}}},
            instance=self.instance,
            tags=tags | (partitions.range_tags(keys[0], keys[-1]) if keys else {}),
            asset_selection=[dg.AssetKey(asset) for asset in assets] or None,
        )
