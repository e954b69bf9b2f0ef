"""The tracker that ships, and its evaluation on held-out cutters."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

import pandas as pd

from toolwear_assets.pipeline.classifiers import TRACKER_FILE, grid
from toolwear_assets.pipeline.evaluations import Evaluation
from toolwear_assets.pipeline.store import Entry, Facts
from toolwear_assets.pipeline.training_set import TrainingSet
from toolwear_ml.evaluation.folds import tracker_groups
from toolwear_ml.recipes import offered_recipe

if TYPE_CHECKING:
    from toolwear_ml.evaluation.wear_result import TrackerEvaluation
    from toolwear_ml.tracker import Tracker

EVALUATION_FILE = "evaluation.json"


@dataclass(frozen=True)
class Tracking:
    data: TrainingSet

    @cached_property
    def offers(self) -> dict[tuple[str, ...], Evaluation]:
        """For each group that the tracker holds out, and for none, the classifier that never saw that group.

        Empty unless every group has one, so that the tracker that ships is the kind that was evaluated.
        """
        recipe = offered_recipe(self.data.settings)
        cells = grid(self.data, [recipe], self.data.folds[::-1]) if recipe else []
        offers = {}
        for group in [(), *tracker_groups(self.data.cutters)]:
            unseen = next((cell for cell in cells if not set(group) & set(cell.fold.training)), None)
            if unseen is None:
                return {}
            offers[group] = Evaluation(unseen)
        return offers

    @cached_property
    def entry(self) -> Entry:
        offers = [evaluation.entry.version for evaluation in self.offers.values()]
        return self.data.store.entry("wear_tracker", self.data.version, offers, self.data.settings.replace_risk)

    def ensure(self, progress: Callable[[str], None]) -> bool:
        return self.entry.ensure(lambda folder: self._fit(folder, progress))

    def tracker(self) -> "Tracker":
        from toolwear_ml.tracker import Tracker

        return Tracker.from_json(self._read(TRACKER_FILE))

    def evaluation(self) -> "TrackerEvaluation":
        from toolwear_ml.evaluation.wear_result import TrackerEvaluation

        return TrackerEvaluation.from_json(self._read(EVALUATION_FILE))

    def _read(self, name: str) -> str:
        return (self.entry.required("wear_tracker").folder / name).read_text(encoding="utf-8")

    def _classifier_stage(self, held_out: tuple[str, ...]) -> pd.Series | None:
        return self.offers[held_out].load().offer if held_out in self.offers else None

    def _fit(self, folder: Path, progress: Callable[[str], None]) -> Facts:
        from toolwear_ml.evaluation.wear import evaluate_tracker
        from toolwear_ml.tracker import Tracker

        table, risk = self.data.table, self.data.settings.replace_risk
        evaluation = evaluate_tracker(table, risk=risk, classifier_stage=self._classifier_stage, progress=progress)
        tracker = Tracker.fit(table, self._classifier_stage(()))
        (folder / EVALUATION_FILE).write_text(evaluation.to_json(), encoding="utf-8")
        (folder / TRACKER_FILE).write_text(tracker.to_json(), encoding="utf-8")
        return {
            "answer": evaluation.answer(),
            "metrics": evaluation.metrics,
            "uses_classifier": tracker.uses_classifier,
        }
