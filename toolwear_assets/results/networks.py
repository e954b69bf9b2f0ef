"""A recipe's network as it is registered: the one trained on all cutters, with the figures of its held-out folds."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Self

from toolwear_assets.results.champion import Packaged
from toolwear_assets.results.classifiers import Cell, Evaluation, grid
from toolwear_assets.results.labels import TrainingSet
from toolwear_assets.versions import code_version, fingerprint
from toolwear_ml.evaluation.stages import held_out_figures
from toolwear_ml.recipes import recipes_of

NETWORKS = "registered_networks"


@dataclass(frozen=True)
class TrainedNetwork:
    cell: Cell
    held_out: list[Evaluation]

    @classmethod
    def all_of(cls, data: TrainingSet) -> list[Self]:
        """Return those of the configured recipes that have been trained and evaluated on every fold."""
        found = []
        for recipe in (recipe for recipe in recipes_of(data.settings) if recipe.is_network and data.folds):
            *held_out, everything = map(Evaluation, grid(data, [recipe], data.folds))
            if everything.cell.entry.exists() and all(each.entry.exists() for each in held_out):
                found.append(cls(everything.cell, held_out))
        return found

    @property
    def recipe(self) -> str:
        return self.cell.recipe.name

    @cached_property
    def figures(self) -> dict[str, float]:
        return held_out_figures([each.load() for each in self.held_out])

    @cached_property
    def version(self) -> str:
        return fingerprint(code_version(NETWORKS), self.cell.entry.version, self.cell.items.rig, self.figures)

    def package(self, parent: Path) -> Packaged:
        """Write the model and its provenance to a new folder in `parent`."""
        from toolwear_ml.classifiers.classifier import StageClassifier
        from toolwear_ml.serving.stages import StageModel

        cell, rig, folder = self.cell, self.cell.items.rig, parent / "model"
        classifier = StageClassifier.load(cell.entry.required(f"stage_classifier of {cell}").folder)
        StageModel(rig, classifier).save(folder)
        return Packaged(folder).described(
            self.version,
            self.figures,
            rig,
            cell.recipe.settings,
            classifier.blueprint.plugins,
            recipe=self.recipe,
            data_version=cell.items.training_version(cell.fold),
            training_cutters=cell.fold.training,
        )


def networks_version(networks: list[TrainedNetwork]) -> str:
    return fingerprint([each.version for each in networks])
