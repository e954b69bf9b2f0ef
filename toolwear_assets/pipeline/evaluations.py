"""What a trained cell says of every cut of the labelled cutters."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import pandas as pd

from toolwear_assets.pipeline.classifiers import TRACKER_FILE, Cell
from toolwear_assets.pipeline.store import Entry, Facts
from toolwear_ml.evaluation.stages import CellResult

_ITEMS = "items.parquet"


@dataclass(frozen=True)
class Evaluation:
    cell: Cell

    @cached_property
    def entry(self) -> Entry:
        cell, data = self.cell, self.cell.data
        items = cell.items.version if cell.recipe.is_network else None
        return data.store.entry(
            "classifier_evaluation", cell.entry.version, cell.fold.key, items, cell.items.rig, data.version
        )

    def ensure(self) -> bool:
        return self.entry.ensure(self._predict)

    def load(self) -> CellResult:
        self.entry.required(f"classifier_evaluation of {self.cell}")
        cell, items = self.cell, pd.read_parquet(self.entry.folder / _ITEMS)
        seconds = cell.entry.facts["seconds"]
        return CellResult(cell.recipe, cell.fold.key, cell.fold.share < 1, cell.items.rig, items, seconds)

    def _predict(self, folder: Path) -> Facts:
        from toolwear_ml.evaluation.stage_baselines import tracker_items, with_baselines
        from toolwear_ml.tracker import Tracker

        cell, data = self.cell, self.cell.data
        cell.entry.required(f"stage_classifier of {cell}")
        if cell.recipe.is_network:
            from toolwear_ml.classifiers.classifier import StageClassifier
            from toolwear_ml.classifiers.predictions import predict_items

            samples = cell.items.everything()
            classifier = StageClassifier.load(cell.entry.folder)
            items = predict_items(classifier, samples, cell.items.is_trained_on(samples, cell.fold))
            items = items[items["cutter"].isin([*cell.fold.training, *cell.fold.held_out])]
        else:
            tracker = Tracker.from_json((cell.entry.folder / TRACKER_FILE).read_text(encoding="utf-8"))
            items = tracker_items(tracker, data.table.of(data.recorded_cutters), cell.fold.training, cell.items.rig)
        with_baselines(items, data.no_sensor_wear(cell.fold), cell.items.rig).to_parquet(folder / _ITEMS)
        return {}
