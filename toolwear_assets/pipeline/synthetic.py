"""A fold's synthetic windows."""

from dataclasses import asdict, dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
import pandas as pd

from toolwear_assets.pipeline.folds import Fold
from toolwear_assets.pipeline.items import Items
from toolwear_assets.pipeline.journal import Journal
from toolwear_assets.pipeline.store import Entry, Facts
from toolwear_assets.pipeline.training_set import TrainingSet
from toolwear_ml.recipes import GANS, Recipe, recipes_of
from toolwear_ml.records import CutTable
from toolwear_ml.samples import Samples

PICTURE = "real_and_synthetic.png"


@dataclass(frozen=True)
class Synthetic:
    """The output of the GAN that `items.recipe` balances with."""

    items: Items
    fold: Fold

    @classmethod
    def of(cls, data: TrainingSet, fold: Fold) -> "Synthetic":
        """The GAN of the first recipe that has one, else the paper's."""
        recipes = [*recipes_of(data.settings), Recipe.parse("gan-ensemble", data.settings)]
        return cls(Items(data, next(recipe for recipe in recipes if recipe.balancer in GANS)), fold)

    @property
    def kind(self) -> str:
        return self.items.recipe.balancer

    @cached_property
    def entry(self) -> Entry:
        conditions = self._labels.drop(columns="wear_um") if self.kind == "cgan" else None
        windows = self.items.training_version(self.fold)
        return self.items.data.store.entry("synthetic_windows", self.kind, windows, conditions, self._parameters)

    def ensure(self, journal: Journal) -> bool:
        return self.entry.ensure(lambda folder: self._train(folder, journal))

    def load(self) -> Samples:
        return Samples(
            np.load(self.entry.folder / "windows.npy", mmap_mode="c"),
            pd.read_parquet(self.entry.folder / "rows.parquet"),
        )

    @property
    def _labels(self) -> pd.DataFrame:
        data = self.items.data
        return CutTable(data.rig, data.labels, data.logged).of(self.fold.training).labels

    @property
    def _parameters(self) -> dict[str, object]:
        return self.items.recipe.settings.pick("seed", "gan_")

    def _train(self, folder: Path, journal: Journal) -> Facts:
        from toolwear_assets.pipeline.resuming import resumable
        from toolwear_ml.balance.pictures import comparison_png
        from toolwear_ml.balance.synthesis import synthesise

        real, rig = self.items.training(self.fold), self.items.rig
        parameters = {"gan": self.kind, "fold": self.fold.key, "real_windows": len(real), **self._parameters}
        with journal.training(f"{self.kind} windows, fold {self.fold.key}", parameters) as log:
            with resumable(self.items.data.store, self.entry):
                made = synthesise(self.kind, real, self._labels, rig, self.items.recipe.settings, log.monitor)
            np.save(folder / "windows.npy", made.samples.values)
            made.samples.rows.to_parquet(folder / "rows.parquet")
            if len(made.samples):
                picture = comparison_png(real, made.samples, rig)
                (folder / PICTURE).write_bytes(picture)
                log.picture(PICTURE, picture)
        counts = np.bincount(real.stages, minlength=len(rig.stage_names)).tolist()
        return {
            "real": dict(zip(rig.stage_names, counts, strict=True)),
            "quality": list(map(asdict, made.quality)),
            "mlflow": log.run,
        }
