"""A candidate for champion: the model, its held-out predictions and where it came from."""

import json
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pandas as pd
from safetensors import SafetensorError

from toolwear_assets.pipeline.store import Entry, Facts
from toolwear_assets.pipeline.versions import code_version, fingerprint
from toolwear_ml.errors import InputError
from toolwear_ml.promotion.decision import label_versions
from toolwear_ml.promotion.evidence import Record
from toolwear_ml.rig import Rig

if TYPE_CHECKING:
    from toolwear_assets.pipeline.tracker import Tracking
    from toolwear_ml.serving.model import WearModel

_PROVENANCE, _HELD_OUT = "provenance.json", "held_out.parquet"


@dataclass(frozen=True)
class Packaged:
    """The folder that a registered version carries."""

    folder: Path

    def model(self) -> "WearModel":
        from toolwear_ml.serving.model import WearModel

        return WearModel.load(self.folder)

    @cached_property
    def provenance(self) -> dict[str, Any]:
        return json.loads((self.folder / _PROVENANCE).read_bytes())

    @property
    def rig(self) -> Rig:
        return Rig(**self.provenance["rig"])

    def record(self) -> Record:
        return Record(self.rig, pd.read_parquet(self.folder / _HELD_OUT), self.provenance["label_versions"])

    def loads(self) -> bool:
        """Return whether every part can be read: all that can be asked of a package without checksums."""
        try:
            self.model()
            self.record()
        except (InputError, OSError, ValueError, KeyError, SafetensorError):
            return False
        return True


@dataclass(frozen=True)
class Champion:
    """A version in MLflow's registry, the run that registered it, and this machine's copy."""

    version: str
    run: str
    package: Packaged


@dataclass(frozen=True)
class Candidate:
    tracking: "Tracking"

    @cached_property
    def entry(self) -> Entry:
        return self.tracking.data.store.entry("champion_model", self.tracking.entry.version)

    def decision_version(self, champion: Champion | None) -> str:
        """Return what a decision rests on: a candidate is considered again under another margin or champion."""
        return fingerprint(self.entry.version, self.tracking.data.settings.promotion_margin, champion and champion.run)

    def package(self) -> Packaged:
        self.entry.ensure(self._build)
        return Packaged(self.entry.folder / "model")

    def _build(self, folder: Path) -> Facts:
        from toolwear_ml.monitoring.envelope import Envelope
        from toolwear_ml.serving.model import WearModel

        data, tracker, classifier = self.tracking.data, self.tracking.tracker(), None
        if tracker.uses_classifier:
            from toolwear_ml.classifiers.classifier import StageClassifier

            classifier = StageClassifier.load(self.tracking.offers[()].cell.entry.required("stage_classifier").folder)
        WearModel(tracker, Envelope.fit(data.table), data.settings.replace_risk, classifier).save(folder / "model")
        self.tracking.evaluation().predictions.to_parquet(folder / "model" / _HELD_OUT)
        provenance = {
            "format": 1,
            "fingerprint": self.entry.version,
            "metrics": self.tracking.entry.facts["metrics"],
            "rig": data.rig.model_dump(),
            "data_version": data.version,
            "cutter_versions": {cutter: data.table_version((cutter,)) for cutter in data.cutters},
            "label_versions": label_versions(data.labels),
            "settings": data.settings.of_training(),
            "code_version": code_version("library"),
        }
        (folder / "model" / _PROVENANCE).write_text(json.dumps(provenance, indent=2), encoding="utf-8")
        return {}
