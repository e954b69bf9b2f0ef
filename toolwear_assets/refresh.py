"""Bringing the graph up to date: one Dagster run for each stretch of stale partitions, and none for the rest."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, field
from itertools import groupby
from typing import Any

import dagster as dg

from toolwear_assets import partitions
from toolwear_assets.arrivals import stale_cuts
from toolwear_assets.assets.classifiers import CLASSIFIER, EVALUATION
from toolwear_assets.changes import fleet_is_current, fleet_tags, fleet_version, training_signature
from toolwear_assets.checks import SYNTHETIC
from toolwear_assets.engine import Engine, Run
from toolwear_assets.events import is_current, latest_version, partition_versions
from toolwear_assets.graph import LOCATION, job_named
from toolwear_assets.home import BusyError
from toolwear_assets.pipeline.champion import Candidate
from toolwear_assets.pipeline.classifiers import Cell, CellsFailedError, grid
from toolwear_assets.pipeline.cuts import CLEANED
from toolwear_assets.pipeline.evaluations import Evaluation
from toolwear_assets.pipeline.experiment import experiment_cells
from toolwear_assets.pipeline.report import ComparisonReport, Report
from toolwear_assets.pipeline.store import Entry
from toolwear_assets.pipeline.synthetic import Synthetic
from toolwear_assets.pipeline.tracker import Tracking
from toolwear_assets.pipeline.training_set import TrainingSet
from toolwear_assets.progress import logger
from toolwear_assets.queues import GPU_POOL
from toolwear_assets.recovery import REFRESH_TAG, close_abandoned_refreshes
from toolwear_assets.registry import Registry
from toolwear_assets.resources import Workspace
from toolwear_assets.series import series_tags
from toolwear_assets.state import LATEST_TRAINING, Notebook
from toolwear_ml.recipes import recipes_of


@dataclass
class Refresh:
    """With `remember`, this data folder and those settings become the home's own once the work starts."""

    workspace: Workspace
    instance: dg.DagsterInstance
    remember: dict[str, Any] | None = None
    runs: int = 0
    engine: Engine = field(default_factory=Engine.configured)

    def features(self) -> None:
        with self._alone():
            self._remember()
            self._ingest()

    def everything(self) -> TrainingSet:
        with self._alone():
            screened = self.workspace.require_trainable()
            self._remember()
            signature = training_signature(self.workspace, screened)
            data, as_seen_here = self._up_to_labels()
            self._synthesise(data)
            self._train(grid(data, recipes_of(data.settings), data.folds))
            self._publish(data)
            if as_seen_here:
                Notebook(self.instance, "latest")[LATEST_TRAINING] = signature
            self._score_fleet()
        return data

    def experiment(self, recipes: Sequence[str], seeds: int) -> ComparisonReport:
        with self._alone():
            self.workspace.require_trainable()
            self._remember()
            data, _ = self._up_to_labels()
            cells = experiment_cells(data, recipes, seeds)
            partitions.register(self.instance, partitions.recipes, (cell.recipe.name for cell in cells))
            partitions.register(self.instance, partitions.folds, (cell.fold.key for cell in cells))
            # A GAN that fails here fails again in the cells that need it, which record why.
            with suppress(Exception):
                self._synthesise(data, only_if_used_by=cells)
            self._train(cells, CellsFailedError)
            report = ComparisonReport(data, partitions.registered_cells(self.instance, data))
            if self._is_stale("experiment_comparison", report.entry, page="comparison"):
                self._launch(_run("compare", "Comparing the recipes"))
        return report

    @contextmanager
    def _alone(self) -> Iterator[None]:
        home = self.workspace.home
        with ExitStack() as held:
            try:
                held.enter_context(home.lock("refresh", wait=False))
            except BusyError:
                logger().info("Waiting for another run to finish")
                held.enter_context(home.lock("refresh"))
            close_abandoned_refreshes(self.instance, home)
            yield

    def _remember(self) -> None:
        if self.remember is not None:
            self.workspace.home.remember(self.workspace.data, self.remember)

    def _ingest(self) -> None:
        stale = stale_cuts(self.workspace, self.instance, self.workspace.folder())
        series = series_tags(sum(CLEANED in assets for _, assets in stale))
        self._launch(
            *(
                _run("ingest", f"Reading {len(keys):,} of the cuts, {keys[0]} to {keys[-1]}", keys, assets, series)
                for keys, assets in stale
            )
        )

    def _up_to_labels(self) -> tuple[TrainingSet, bool]:
        """And whether its measured cuts are those that this machine sees: a worker's mount may lag."""
        self._ingest()
        seen = TrainingSet.of(self.workspace.store, self.workspace.settings, self.workspace.screened())
        if self._is_stale("wear_labels", seen.entry):
            self._launch(_run("record_labels", "Recording the labelled cutters"))
        data = self.workspace.training_set(self.instance)
        partitions.register_grid(self.instance, data)
        return data, data.measured_version == seen.measured_version

    def _synthesise(self, data: TrainingSet, only_if_used_by: list[Cell] | None = None) -> None:
        versions = partition_versions(self.instance, SYNTHETIC)
        entries = {fold.key: Synthetic.of(data, fold).entry for fold in data.folds}
        if only_if_used_by is not None:
            used = {cell.synthetic.entry for cell in only_if_used_by if cell.synthetic}
            entries = {key: entry for key, entry in entries.items() if entry in used}
        stale = {key for key, entry in entries.items() if not is_current(entry, versions.get(key))}
        trainers = self.engine.runs_at_once(self.instance, GPU_POOL)
        stretches = partitions.ranges(self._fold_order(), stale, among=trainers)
        runs = [_run("synthesise", f"Synthesising windows for {len(keys)} of the folds", keys) for keys in stretches]
        self._launch(*runs, pool=GPU_POOL)

    def _train(self, cells: list[Cell], *tolerated: type[Exception]) -> None:
        trained, evaluated = (partition_versions(self.instance, asset) for asset in (CLASSIFIER, EVALUATION))
        order, runs = self._fold_order(), []
        for recipe, of_recipe in groupby(cells, lambda cell: cell.recipe.name):
            stale: dict[tuple[str, ...], set[str]] = {(CLASSIFIER, EVALUATION): set(), (EVALUATION,): set()}
            for cell in of_recipe:
                key = partitions.cell_key(recipe, cell.fold.key)
                if not is_current(cell.entry, trained.get(key)):
                    stale[CLASSIFIER, EVALUATION].add(cell.fold.key)
                elif not is_current(Evaluation(cell).entry, evaluated.get(key)):
                    stale[EVALUATION,].add(cell.fold.key)
            for assets, folds in stale.items():
                for stretch in partitions.ranges(order, folds):
                    keys = [partitions.cell_key(recipe, fold) for fold in stretch]
                    saying = f"{recipe} on {len(keys)} of the folds"
                    runs.append(_run("train_classifiers", saying, keys, assets, tolerated=tolerated))
        self._launch(*runs, pool=GPU_POOL)

    def _publish(self, data: TrainingSet) -> None:
        tracking, champion = Tracking(data), Registry(self.workspace.home).verified_champion()
        decided = Candidate(tracking).decision_version(champion) == latest_version(self.instance, "champion_model")
        stale = {
            "wear_tracker": self._is_stale("wear_tracker", tracking.entry),
            "evaluation_report": self._is_stale("evaluation_report", Report(data).entry, page="index"),
            "champion_model": not decided or not champion,
        }
        if assets := [asset for asset, is_stale in stale.items() if is_stale]:
            self._launch(_run("publish", f"Making {', '.join(assets)}", assets=assets))

    def _score_fleet(self) -> None:
        home, folder = self.workspace.home, self.workspace.folder()
        version = fleet_version(self.workspace, folder)
        if not fleet_is_current(self.instance, home, version) and Registry(home).last_known_champion():
            self._launch(_run("score_fleet", "Scoring every cutter", tags=fleet_tags(version, folder)))

    def _is_stale(self, asset: str, entry: Entry, page: str | None = None) -> bool:
        page_is_missing = page is not None and not self.workspace.home.report(page).exists()
        return page_is_missing or not is_current(entry, latest_version(self.instance, asset))

    def _fold_order(self) -> list[str]:
        return partitions.register(self.instance, partitions.folds, [])

    def _launch(self, *runs: Run, pool: str | None = None) -> None:
        self.runs += len(runs)
        self.engine.execute(list(runs), self.workspace, self.instance, pool)


def _run(
    job: str,
    saying: str,
    keys: Sequence[str] = (),
    assets: Sequence[str] = (),
    tags: Mapping[str, str] | None = None,
    tolerated: tuple[type[Exception], ...] = (),
) -> Run:
    tags = {REFRESH_TAG: "true", ".dagster/repository": f"__repository__@{LOCATION}", **(tags or {})}
    tags |= partitions.range_tags(keys[0], keys[-1]) if keys else {}
    return Run(job_named(job), [dg.AssetKey(asset) for asset in assets] or None, tags, saying, tolerated)
