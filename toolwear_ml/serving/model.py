"""Everything between a cleaned cut and a verdict, kept as JSON and safetensors."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Self

import numpy as np
import pandas as pd

from toolwear_ml.data.folder import DataFolder
from toolwear_ml.data.labels import read_labels_and_faults
from toolwear_ml.data.table import assemble_table, map_cuts
from toolwear_ml.evaluation.stage_baselines import uninspected_wear
from toolwear_ml.monitoring.drift import drift_faults
from toolwear_ml.monitoring.envelope import Envelope
from toolwear_ml.promotion.screening import unreleased_suspects
from toolwear_ml.records import CleanedCut, CutTable, Fault, stage_of
from toolwear_ml.rig import Rig
from toolwear_ml.serving.saved import Manifest, load_model, save_model
from toolwear_ml.signals.summary import summarise
from toolwear_ml.signals.windows import Imaging, Windowing, spindle_speeds
from toolwear_ml.tracker import Tracker

if TYPE_CHECKING:
    from toolwear_ml.classifiers.classifier import StageClassifier

CLASSIFIER_STAGE = "classifier_stage"


@dataclass(frozen=True)
class WearModel:
    """The tracker gives the one verdict. `classifier` is there only if the tracker found its output useful."""

    tracker: Tracker
    envelope: Envelope
    risk: float
    classifier: "StageClassifier | None" = None

    def __repr__(self) -> str:
        parts = "tracker and classifier" if self.classifier else "tracker"
        return f"<WearModel: {parts}, risk {self.risk:g}; {self.rig.brief}>"

    @classmethod
    def fit(cls, table: CutTable, risk: float = 0.1) -> Self:
        return cls(Tracker.fit(table), Envelope.fit(table), risk)

    @property
    def rig(self) -> Rig:
        return self.tracker.rig

    def summarise(self, cut: CleanedCut, rpm: float | None = None) -> dict[str, float]:
        """All that later verdicts need of this cut. Empty if it was set aside."""
        return summarise(cut) | self.opinion(cut, rpm) if cut.usable else {}

    def opinion(self, cut: CleanedCut, rpm: float | None) -> dict[str, float]:
        if self.classifier is None:
            return {}
        from toolwear_ml.classifiers.classifier import expected_stage

        recipe, rig = self.classifier.blueprint.recipe, self.rig
        values = cut.values[[cut.channels.index(name) for name in rig.channels]]
        imaging = recipe.reads_images and Imaging.of(recipe.settings, rig.channels, rig.sample_rate_hz, rpm)
        items = (imaging or Windowing.of(recipe.settings))(replace(cut, channels=rig.channels, values=values))
        stages = expected_stage(self.classifier.member_outputs(items)) if len(items) else [np.nan]
        return {CLASSIFIER_STAGE: float(np.mean(stages))}

    def read(self, folder: DataFolder) -> tuple[CutTable, list[Fault]]:
        self.tracker.require_same_rig(folder.rig)
        labels, faults = read_labels_and_faults(folder)
        speeds = spindle_speeds(labels, folder.rig)
        cuts = dict(map_cuts(folder, lambda key, cut: (self.summarise(cut, speeds[key]), cut.faults)))
        faults += [replace(fault, cutter=key[0], cut=key[1]) for key, (_, found) in cuts.items() for fault in found]
        summaries = {key: summary for key, (summary, _) in cuts.items()}
        return assemble_table(folder, labels, summaries), [*folder.faults, *faults]

    def predict(self, table: CutTable) -> pd.DataFrame:
        """By the table's own wear limits, which a shop may change without retraining."""
        rig = self.rig.model_copy(update={"wear_limit_um": table.rig.wear_limit_um})
        tracker = self.tracker.model_copy(update={"rig": rig})
        rows = tracker.predict(without_opinions(table), self.risk, table.summaries.get(CLASSIFIER_STAGE))
        return rows.assign(stage=np.array(table.rig.stage_names)[stage_of(rows["wear_um"], table.rig)])

    def warnings(self, table: CutTable) -> list[Fault]:
        return drift_faults(without_opinions(table)) + self.envelope.faults(without_opinions(table))

    def assess(self, table: CutTable, released: Mapping[str, str]) -> tuple[pd.DataFrame, list[Fault]]:
        """Verdicts and warnings, with suspect inspections ignored unless `released` vouches for them."""
        inspected = table.labels["wear_um"].notna().any()
        estimates = uninspected_wear(self.tracker, without_opinions(table)) if inspected else None
        suspects = unreleased_suspects(table.labels, table.rig, released, estimates)
        rows = self.predict(table.with_wear_where(~table.labels.index.get_level_values("cutter").isin(suspects)))
        ignored = [Fault("quarantined", f"The measured wear is ignored. {why}", name) for name, why in suspects.items()]
        return rows, ignored + self.warnings(table)

    def save(self, folder: str | Path) -> None:
        """Write the model to a folder, with checksums."""
        manifest = Manifest(risk=self.risk, tracker=self.tracker, envelope=self.envelope)
        save_model(Path(folder), manifest, self.classifier)

    @classmethod
    def load(cls, folder: str | Path) -> Self:
        """Return the model saved in a folder. A damaged one raises InputError."""
        manifest, classifier = load_model(Path(folder))
        return cls(manifest.tracker, manifest.envelope, manifest.risk, classifier)


def without_opinions(table: CutTable) -> CutTable:
    return replace(table, summaries=table.summaries.drop(columns=CLASSIFIER_STAGE, errors="ignore"))
