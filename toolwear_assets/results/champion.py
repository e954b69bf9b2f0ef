"""A model as it is registered: with its held-out predictions and where it came from."""

import json
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pandas as pd
from safetensors import SafetensorError

from toolwear_ml.errors import InputError
from toolwear_ml.promotion.evidence import Record
from toolwear_ml.rig import Rig

if TYPE_CHECKING:
    from toolwear_ml.serving.model import WearModel

PROVENANCE, HELD_OUT = "provenance.json", "held_out.parquet"


@dataclass(frozen=True)
class Packaged:
    """The folder that a registered version carries."""

    folder: Path

    def model(self) -> "WearModel":
        from toolwear_ml.serving.model import WearModel

        return WearModel.load(self.folder)

    @cached_property
    def provenance(self) -> dict[str, Any]:
        return json.loads((self.folder / PROVENANCE).read_bytes())

    @property
    def rig(self) -> Rig:
        return Rig(**self.provenance["rig"])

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
