"""A trained network on its own: from a raw cut to the probability of each wear stage."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self

import pandas as pd

from toolwear_ml.classifiers.classifier import StageClassifier
from toolwear_ml.data.folder import DataFolder
from toolwear_ml.data.labels import read_tables
from toolwear_ml.data.table import map_cuts
from toolwear_ml.errors import InputError
from toolwear_ml.records import CleanedCut
from toolwear_ml.rig import Rig
from toolwear_ml.serving.saved import StageManifest, load_manifest, save_model
from toolwear_ml.signals.windows import spindle_speeds
from toolwear_ml.tools import CutKey


@dataclass(frozen=True)
class StageModel:
    """`rig` has the stage limits that the classifier was taught."""

    rig: Rig
    classifier: StageClassifier

    def __repr__(self) -> str:
        return f"<StageModel: {self.recipe}; {self.rig.brief}>"

    @property
    def recipe(self) -> str:
        return self.classifier.blueprint.recipe.name

    def classify(self, cut: CleanedCut, rpm: float | None) -> dict[str, Any]:
        """Return the cut's `stage`, `probabilities` and `faults`. A cut too short or unsound for it has no stage.

        The probabilities are the mean of its windows' or images', as in the held-out figures.
        """
        faults, classifier = [fault.message for fault in cut.faults], self.classifier
        if not (cut.usable and len(items := classifier.items_of(cut, self.rig, rpm))):
            faults.append(f"No stretch of this cut is long and sound enough for {self.recipe}.")
            return {"stage": None, "probabilities": None, "faults": faults}
        means = classifier.merge(classifier.member_outputs(items)).mean(axis=0, dtype=float)
        names = self.rig.stage_names
        probabilities = dict(zip(names, means.tolist(), strict=True))
        return {"stage": names[means.argmax()], "probabilities": probabilities, "faults": faults}

    def predict(self, folder: DataFolder) -> pd.DataFrame:
        """Return a row for each recording in the folder: its `cutter` and `cut`, and what `classify` gives."""
        self.rig.require_same(folder.rig)
        table = read_tables(folder.without_wear())
        speeds = spindle_speeds(table.labels, folder.rig)

        def row(key: CutKey, cut: CleanedCut) -> dict[str, Any]:
            return {"cutter": key[0], "cut": key[1], **self.classify(cut, speeds[table.tools.key(*key)])}

        if not (rows := dict(map_cuts(folder, row))):
            raise InputError(
                f"{folder.root}: {self.recipe} reads waveforms, and these cuts have only summaries. Ask the champion."
            )
        return pd.DataFrame([rows[key] for key in sorted(rows)])

    def save(self, folder: str | Path) -> None:
        """Write the model to a folder, with checksums, and without the networks that only cross-fitting needs."""
        networks = {name: network for name, network in self.classifier.networks.items() if "." not in name}
        manifest = StageManifest(rig=self.rig, plugins=self.classifier.blueprint.plugins)
        save_model(Path(folder), manifest, replace(self.classifier, networks=networks))

    @classmethod
    def load(cls, folder: str | Path) -> Self:
        """Return the model saved in a folder. A damaged one, or one whose plug-in is missing, raises InputError."""
        return cls(load_manifest(Path(folder), StageManifest).rig, StageClassifier.load(Path(folder)))
