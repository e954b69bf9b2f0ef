"""The report, and the papers' experiment with its comparison."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from toolwear_assets.results.classifiers import Cell, Evaluation, grid
from toolwear_assets.results.cuts import CutStore
from toolwear_assets.results.folds import single_cutter_key
from toolwear_assets.results.labels import TrainingSet
from toolwear_assets.results.tracker import EVALUATION_FILE, Candidate, FittedTracker
from toolwear_assets.store import Entry, Facts
from toolwear_ml.errors import InputError
from toolwear_ml.experiment import CATALOGUE, FINALISTS, GASF_PAPER, reseeded
from toolwear_ml.recipes import Recipe, recipes_of

SECTIONS, TABLES = "sections.html", "tables.md"


@dataclass(frozen=True)
class Report:
    """The part of the report that a training determines. `report_pages` sets the champion before it."""

    data: TrainingSet

    @cached_property
    def cells(self) -> list[Evaluation]:
        held_out = [fold for fold in self.data.folds if fold.held_out]
        return list(map(Evaluation, grid(self.data, recipes_of(self.data.settings), held_out)))

    @cached_property
    def missing(self) -> list[str]:
        """The recipes that have yet to be evaluated on some fold, or that failed on one."""
        return list(dict.fromkeys(each.cell.recipe.name for each in self.cells if not each.entry.exists()))

    @cached_property
    def evaluations(self) -> list[Evaluation]:
        return [each for each in self.cells if each.cell.recipe.name not in self.missing]

    @cached_property
    def entry(self) -> Entry:
        cells = [evaluation.entry.version for evaluation in self.evaluations]
        versions = (self.data.entry.version, self._candidate.entry.version, cells, self.missing)
        return self.data.store.entry("evaluation_report", versions, self.data.settings.preset)

    @cached_property
    def _candidate(self) -> Candidate:
        return Candidate(FittedTracker.best(self.data))

    def build(self, folder: Path) -> Facts:
        from toolwear_ml.report.page import training_html

        data = self.data
        cuts = CutStore(data.store, data.rig, data.settings)
        faults = [fault for source in data.sources for fault in cuts.faults(source)]
        results = [evaluation.load() for evaluation in self.evaluations]
        evaluation = self._candidate.fitted.evaluation()
        sections, stages = training_html(evaluation, results, data.table, faults, self.missing)
        (folder / SECTIONS).write_text(sections, encoding="utf-8")
        (folder / EVALUATION_FILE).write_text(evaluation.to_json(), encoding="utf-8")
        return _about(data) | {
            "candidate": self._candidate.entry.version,
            "stages": stages,
            "quarantined": data.quarantined,
        }


@dataclass(frozen=True)
class ComparisonReport:
    """The comparison of whichever of `cells` have been evaluated or have failed."""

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
        about = (self.data.root, _about(self.data))
        return self.data.store.entry("experiment_comparison", cells, sorted(self.failures.items()), about)

    def build(self, folder: Path) -> Facts:
        from toolwear_ml.evaluation.comparison import Comparison
        from toolwear_ml.report.page import comparison_markdown, comparison_tables_html

        held_out = [fold.key for fold in self.data.folds if fold.held_out]
        comparison = Comparison([evaluation.load() for evaluation in self.evaluated], self.failures, held_out)
        (folder / SECTIONS).write_text(comparison_tables_html(comparison), encoding="utf-8")
        (folder / TABLES).write_text(comparison_markdown(comparison, self.data.rig), encoding="utf-8")
        return _about(self.data) | {"answer": comparison.answer()}


def _about(data: TrainingSet) -> Facts:
    return {"data": Path(data.root).name, "preset": data.settings.preset, "simulated": data.rig.simulated}


_CUTTERS_IN_THE_GASF_PAPER = 3
_LARGEST_MATRIX = 20


def experiment_cells(data: TrainingSet, recipes: Sequence[str], seeds: int) -> list[Cell]:
    """Return each recipe on the held-out folds and under its paper's protocol, then the finalists under more seeds.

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
