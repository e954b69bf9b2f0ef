"""The two pages of results."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from toolwear_assets.pipeline.classifiers import Cell, grid
from toolwear_assets.pipeline.cuts import CutStore
from toolwear_assets.pipeline.evaluations import Evaluation
from toolwear_assets.pipeline.store import Entry, Facts
from toolwear_assets.pipeline.tracker import Tracking
from toolwear_assets.pipeline.training_set import TrainingSet
from toolwear_ml.recipes import recipes_of

PAGE, TABLES = "page.html", "tables.md"


@dataclass(frozen=True)
class Report:
    data: TrainingSet

    @cached_property
    def evaluations(self) -> list[Evaluation]:
        held_out = [fold for fold in self.data.folds if fold.held_out]
        return list(map(Evaluation, grid(self.data, recipes_of(self.data.settings), held_out)))

    @cached_property
    def entry(self) -> Entry:
        cells = [evaluation.entry.version for evaluation in self.evaluations]
        versions = (self.data.entry.version, Tracking(self.data).entry.version, cells)
        return self.data.store.entry("evaluation_report", versions, self.data.settings.preset)

    def build(self, folder: Path) -> Facts:
        from toolwear_ml.report.page import report_html

        data = self.data
        cuts = CutStore(data.store, data.rig, data.settings)
        faults = [fault for source in data.sources for fault in cuts.faults(source)]
        results = [evaluation.load() for evaluation in self.evaluations]
        about = {"data": Path(data.root).name, "preset": data.settings.preset}
        page = report_html(Tracking(data).evaluation(), results, data.table, faults, data.quarantined, **about)
        (folder / PAGE).write_text(page, encoding="utf-8")
        return {}


@dataclass(frozen=True)
class ComparisonReport:
    """Of whichever of `cells` have been evaluated or have failed."""

    data: TrainingSet
    cells: list[Cell]

    @cached_property
    def evaluated(self) -> list[Evaluation]:
        return [evaluation for evaluation in map(Evaluation, self.cells) if evaluation.entry.exists()]

    @cached_property
    def failures(self) -> dict[tuple[str, str], str]:
        done = {str(evaluation.cell) for evaluation in self.evaluated}
        unfinished = [cell for cell in self.cells if str(cell) not in done]
        return {(cell.recipe.name, cell.fold.key): reason for cell in unfinished if (reason := cell.failure)}

    @cached_property
    def entry(self) -> Entry:
        cells = sorted(evaluation.entry.version for evaluation in self.evaluated)
        about = (self.data.root, self.data.settings.preset)
        return self.data.store.entry("experiment_comparison", cells, sorted(self.failures.items()), about)

    def build(self, folder: Path) -> Facts:
        from toolwear_ml.evaluation.comparison import Comparison
        from toolwear_ml.report.page import comparison_html, comparison_markdown

        held_out = [fold.key for fold in self.data.folds if fold.held_out]
        comparison = Comparison([evaluation.load() for evaluation in self.evaluated], self.failures, held_out)
        about = {"data": Path(self.data.root).name, "preset": self.data.settings.preset}
        (folder / PAGE).write_text(comparison_html(comparison, self.data.rig, **about), encoding="utf-8")
        (folder / TABLES).write_text(comparison_markdown(comparison, self.data.rig), encoding="utf-8")
        return {"answer": comparison.answer()}
