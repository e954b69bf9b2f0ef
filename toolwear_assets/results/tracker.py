"""The tracker that ships, its evaluation on held-out cutters, and the candidate for champion that they make."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Self

import pandas as pd
from pydantic import TypeAdapter

from toolwear_assets.results.champion import HELD_OUT, Champion, Packaged
from toolwear_assets.results.classifiers import TRACKER_FILE, Evaluation, grid
from toolwear_assets.results.labels import TrainingSet
from toolwear_assets.store import Entry, Facts
from toolwear_assets.versions import fingerprint
from toolwear_ml.evaluation.folds import tracker_groups
from toolwear_ml.plugins import Plugin, installed
from toolwear_ml.promotion.decision import label_versions
from toolwear_ml.recipes import offered_recipe, plugins_of
from toolwear_ml.signals.summary import features_in

if TYPE_CHECKING:
    from toolwear_ml.evaluation.wear_result import TrackerEvaluation
    from toolwear_ml.lives import AnyTracker

EVALUATION_FILE = "evaluation.json"


@dataclass(frozen=True)
class FittedTracker:
    """`classifiers` has, for each held-out group of cutters and for none, the cell that never saw that group."""

    data: TrainingSet
    classifiers: dict[tuple[str, ...], Evaluation] = field(default_factory=dict)

    @classmethod
    def possible(cls, data: TrainingSet) -> list[Self]:
        """Return the tracker alone and, once every group has its classifier, the tracker with their output."""
        recipe = None if data.tools else offered_recipe(data.settings)
        cells = grid(data, [recipe], data.folds[::-1]) if recipe else []
        classifiers = {}
        for group in [(), *tracker_groups(data.cutters)]:
            unseen = next((Evaluation(cell) for cell in cells if not set(group) & set(cell.fold.training)), None)
            if not (unseen and unseen.entry.exists()):
                return [cls(data)]
            classifiers[group] = unseen
        return [cls(data), cls(data, classifiers)]

    @classmethod
    def best(cls, data: TrainingSet) -> Self:
        """Return the tracker alone, unless it has been fitted with the classifiers' output and found that useful."""
        alone, *aided = cls.possible(data)
        return next((each for each in aided if each.entry.exists() and each.entry.facts["uses_classifier"]), alone)

    @cached_property
    def entry(self) -> Entry:
        classifiers = [evaluation.entry.content for evaluation in self.classifiers.values()]
        inputs = (self.data.version, classifiers, self.data.settings.replace_risk, *installed("member"))
        return self.data.store.entry("wear_tracker", *inputs)

    def ensure(self, progress: Callable[[str], None]) -> bool:
        return self.entry.ensure(lambda folder: self._fit(folder, progress))

    def tracker(self) -> "AnyTracker":
        from toolwear_ml.lives import AnyTracker

        return TypeAdapter(AnyTracker).validate_json(self._read(TRACKER_FILE))

    def evaluation(self) -> "TrackerEvaluation":
        from toolwear_ml.evaluation.wear_result import TrackerEvaluation

        return TrackerEvaluation.from_json(self._read(EVALUATION_FILE))

    def _read(self, name: str) -> str:
        return (self.entry.required("wear_tracker").folder / name).read_text(encoding="utf-8")

    def _classifier_stage(self, held_out: tuple[str, ...]) -> pd.Series | None:
        return self.classifiers[held_out].load().offer if held_out in self.classifiers else None

    def _fit(self, folder: Path, progress: Callable[[str], None]) -> Facts:
        from toolwear_ml.evaluation.wear import evaluate_tracker
        from toolwear_ml.lives import fit_tracker

        table, risk = self.data.table, self.data.settings.replace_risk
        tracker = fit_tracker(table, self._classifier_stage(()))
        if self.classifiers and not tracker.uses_classifier:
            return {"uses_classifier": False}
        evaluation = evaluate_tracker(table, risk=risk, classifier_stage=self._classifier_stage, progress=progress)
        (folder / EVALUATION_FILE).write_text(evaluation.to_json(), encoding="utf-8")
        (folder / TRACKER_FILE).write_text(tracker.to_json(), encoding="utf-8")
        return {
            "answer": evaluation.answer(),
            "metrics": evaluation.metrics,
            "uses_classifier": tracker.uses_classifier,
        }


@dataclass(frozen=True)
class Candidate:
    fitted: FittedTracker

    @cached_property
    def entry(self) -> Entry:
        # A plug-in's new version may give the same numbers, and the model must still name the one that is installed.
        aid = self.fitted.classifiers.get(())
        plugins = (*self._features, *(plugins_of(aid.cell.recipe.name) if aid else ()))
        return self.fitted.data.store.entry("champion_model", self.fitted.entry.version, *plugins)

    @cached_property
    def _features(self) -> tuple[Plugin, ...]:
        return features_in(self.fitted.data.table) if installed("feature") else ()

    def decision_version(self, champion: Champion | None) -> str:
        """Return what a decision rests on: a candidate is considered again under another margin or champion."""
        return fingerprint(self.entry.version, self.fitted.data.settings.promotion_margin, champion and champion.run)

    def package(self) -> Packaged:
        self.entry.ensure(self._build)
        return Packaged(self.entry.folder / "model")

    def _build(self, folder: Path) -> Facts:
        from toolwear_ml.lives.history import settled
        from toolwear_ml.monitoring.envelope import Envelope
        from toolwear_ml.serving.model import WearModel

        data, tracker, classifier = self.fitted.data, self.fitted.tracker(), None
        if tracker.uses_classifier:
            from toolwear_ml.classifiers.classifier import StageClassifier

            classifier = StageClassifier.load(
                self.fitted.classifiers[()].cell.entry.required("stage_classifier").folder
            )
        envelope = Envelope.fit(settled(data.table))
        model = WearModel(tracker, envelope, data.settings.replace_risk, classifier, self._features)
        model.save(folder / "model")
        self.fitted.evaluation().predictions.to_parquet(folder / "model" / HELD_OUT)
        Packaged(folder / "model").described(
            self.entry.version,
            self.fitted.entry.facts["metrics"],
            data.rig,
            data.settings,
            model.plugins,
            data_version=data.version,
            cutter_versions={cutter: data.table_version((cutter,)) for cutter in data.cutters},
            label_versions=label_versions(data.labels),
        )
        return {}
