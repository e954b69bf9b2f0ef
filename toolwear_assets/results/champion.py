"""A model as it is registered: with its held-out predictions and where it came from."""

import json
from collections.abc import Iterable
from dataclasses import asdict, dataclass
from functools import cached_property
from importlib import metadata
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import pandas as pd
from safetensors import SafetensorError

from toolwear_assets.versions import training_code_version
from toolwear_ml.errors import InputError
from toolwear_ml.plugins import Plugin, installed
from toolwear_ml.promotion.evidence import Record
from toolwear_ml.rig import Rig
from toolwear_ml.settings import Settings

if TYPE_CHECKING:
    from toolwear_ml.evaluation.wear_result import TrackerEvaluation
    from toolwear_ml.serving.model import WearModel

PROVENANCE, HELD_OUT = "provenance.json", "held_out.parquet"


@dataclass(frozen=True)
class Packaged:
    """The folder that a registered version carries."""

    folder: Path

    def model(self) -> "WearModel":
        from toolwear_ml.serving.model import WearModel

        return WearModel.load(self.folder)

    def described(
        self,
        fingerprint: str,
        metrics: dict[str, float],
        rig: Rig,
        settings: Settings,
        plugins: Iterable[Plugin],
        **more: object,
    ) -> Self:
        """Write its provenance, and return it."""
        provenance = {
            "format": 1,
            "fingerprint": fingerprint,
            "metrics": metrics,
            "rig": rig.model_dump(),
            **more,
            "settings": settings.of_training(),
            "plugins": list(map(asdict, plugins)),
            "code_version": f"{metadata.version('toolwear')}+{training_code_version()}",
        }
        (self.folder / PROVENANCE).write_text(json.dumps(provenance, indent=2), encoding="utf-8")
        return self

    @cached_property
    def provenance(self) -> dict[str, Any]:
        return json.loads((self.folder / PROVENANCE).read_bytes())

    @property
    def rig(self) -> Rig:
        return Rig(**self.provenance["rig"])

    @property
    def plugins(self) -> list[Plugin]:
        """Those that it cannot answer without."""
        return [Plugin(**each) for each in self.provenance.get("plugins", [])]

    def missing_plugins(self) -> list[Plugin]:
        return [plugin for plugin in self.plugins if plugin not in installed(plugin.kind)]

    def evaluation(self) -> "TrackerEvaluation":
        """Return how it did on held-out cutters. What drove its estimates is not among what it carries."""
        from toolwear_ml.evaluation.wear_result import TrackerEvaluation

        risk, predictions = self.provenance["settings"]["replace_risk"], pd.read_parquet(self.folder / HELD_OUT)
        return TrackerEvaluation(self.rig, None, risk, predictions, self.provenance["metrics"], {})

    def record(self) -> Record:
        return Record(self.rig, pd.read_parquet(self.folder / HELD_OUT), self.provenance["label_versions"])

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
