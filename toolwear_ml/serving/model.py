"""Everything between a cleaned cut and a verdict, kept as JSON and safetensors."""

from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Self

import numpy as np
import pandas as pd

from toolwear_ml.data.folder import DataFolder
from toolwear_ml.data.labels import read_tables
from toolwear_ml.data.table import Known, summarise_cuts, with_cuts
from toolwear_ml.lives import AnyTracker, fit_tracker
from toolwear_ml.lives.history import settled
from toolwear_ml.monitoring.drift import drift_faults
from toolwear_ml.monitoring.envelope import Envelope
from toolwear_ml.plugins import Plugin
from toolwear_ml.promotion.screening import screen
from toolwear_ml.records import CLASSIFIER_STAGE, CleanedCut, CutTable, Fault
from toolwear_ml.rig import Rig
from toolwear_ml.serving.saved import WearManifest, load_manifest, save_model
from toolwear_ml.signals.summary import features_in, summarise
from toolwear_ml.signals.windows import spindle_speeds
from toolwear_ml.verdict import Assessment, assess

if TYPE_CHECKING:
    from toolwear_ml.classifiers.classifier import StageClassifier


@dataclass(frozen=True)
class WearModel:
    """What `assess` needs for a verdict. `classifier` is there only if the tracker found its output useful.

    `features` are the plug-ins' that it was trained with. It computes those alone, whatever else is installed.
    """

    tracker: AnyTracker
    envelope: Envelope
    risk: float
    classifier: "StageClassifier | None" = None
    features: tuple[Plugin, ...] = ()

    def __repr__(self) -> str:
        parts = "tracker and classifier" if self.classifier else "tracker"
        return f"<WearModel: {parts}, risk {self.risk:g}; {self.rig.brief}>"

    @classmethod
    def fit(cls, table: CutTable, risk: float = 0.1) -> Self:
        """Learn from the table's lives, and from its wear less any that screening finds suspect."""
        table = screen(table).table
        return cls(fit_tracker(table), Envelope.fit(settled(table)), risk, features=features_in(table))

    @property
    def rig(self) -> Rig:
        return self.tracker.rig

    @property
    def plugins(self) -> tuple[Plugin, ...]:
        """All the plug-ins that it needs."""
        return (*self.features, *self.tracker.plugins, *(self.classifier.blueprint.plugins if self.classifier else ()))

    def summarise(self, cut: CleanedCut, rpm: float | None = None) -> dict[str, float]:
        """All that later verdicts need of this cut. Empty if it was set aside."""
        return summarise(cut, self.features, self.rig.sample_rate_hz) | self.opinion(cut, rpm) if cut.usable else {}

    def opinion(self, cut: CleanedCut, rpm: float | None) -> dict[str, float]:
        if self.classifier is None:
            return {}
        from toolwear_ml.classifiers.classifier import expected_stage

        items = self.classifier.items_of(cut, self.rig, rpm)
        stages = expected_stage(self.classifier.member_outputs(items)) if len(items) else [np.nan]
        return {CLASSIFIER_STAGE: float(np.mean(stages))}

    def read(self, folder: DataFolder, known: Known | None = None) -> CutTable:
        """Return `load_table`, with the classifier's output for each cut if the tracker uses it."""
        self.rig.require_same(folder.rig)
        table = read_tables(folder)
        speeds = spindle_speeds(table.labels, folder.rig)
        cuts = summarise_cuts(
            folder, lambda key, cut: self.summarise(cut, speeds[table.tools.key(*key)]), known, portable=False
        )
        return with_cuts(table, cuts)

    def assess(self, table: CutTable, released: Collection[str] = ()) -> Assessment:
        return assess(table, self.tracker, self.envelope, self.risk, released)

    def predict(self, table: CutTable) -> pd.DataFrame:
        """Return a row for each cut: the tool's state after it, and the verdict on the next cut with its reason."""
        return self.assess(table).rows

    def warnings(self, table: CutTable) -> list[Fault]:
        """Return the sensor drift and the unfamiliar inputs in the table."""
        return drift_faults(self.envelope.levelled(table)) + self.envelope.faults(table)

    def save(self, folder: str | Path) -> None:
        """Write the model to a folder, with checksums."""
        manifest = WearManifest(plugins=self.plugins, risk=self.risk, tracker=self.tracker, envelope=self.envelope)
        save_model(Path(folder), manifest, self.classifier)

    @classmethod
    def load(cls, folder: str | Path) -> Self:
        """Return the model saved in a folder. A damaged one, or one whose plug-in is missing, raises InputError."""
        manifest, classifier = load_manifest(Path(folder), WearManifest), None
        if manifest.tracker.uses_classifier:
            from toolwear_ml.classifiers.classifier import StageClassifier

            classifier = StageClassifier.load(Path(folder))
        features = tuple(plugin for plugin in manifest.plugins if plugin.kind == "feature")
        return cls(manifest.tracker, manifest.envelope, manifest.risk, classifier, features)
