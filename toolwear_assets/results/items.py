"""A training set's windows or image vectors, divided by a fold."""

import zlib
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from toolwear_assets.results.cuts import FEATURES, IMAGES, CutStore
from toolwear_assets.results.folds import Fold
from toolwear_assets.results.labels import TrainingSet
from toolwear_assets.results.sources import Source
from toolwear_assets.versions import fingerprint
from toolwear_ml.recipes import Recipe
from toolwear_ml.records import stage_of
from toolwear_ml.rig import Rig
from toolwear_ml.samples import Samples


@dataclass(frozen=True)
class Items:
    """What `recipe` reads, under its own settings and stage limits."""

    data: TrainingSet
    recipe: Recipe

    @cached_property
    def rig(self) -> Rig:
        return self.recipe.staged(self.data.rig)

    @property
    def _asset(self) -> str:
        return IMAGES if self.recipe.reads_images else FEATURES

    @cached_property
    def _cuts(self) -> CutStore:
        return CutStore(self.data.store, self.data.rig, self.recipe.settings)

    @cached_property
    def _stages(self) -> dict[tuple[str, int], int]:
        wear = self.data.labels["wear_um"].dropna()
        return dict(zip(wear.index, stage_of(wear, self.rig).tolist(), strict=True))

    @cached_property
    def _versions(self) -> dict[tuple[str, int], str]:
        return {source.key: self._cuts.ready(self._asset, source).content for source in self.data.sources}

    def everything(self) -> Samples:
        return self._load(self.data.sources)

    @cached_property
    def version(self) -> str:
        return fingerprint([(*key, version, self._stages.get(key)) for key, version in self._versions.items()])

    def training(self, fold: Fold) -> Samples:
        samples = self._load(self._training_sources(fold))
        trained = self.is_trained_on(samples, fold)
        return samples if trained.all() else samples[trained]

    def training_version(self, fold: Fold) -> str:
        """Return a fingerprint of what the fold trains on. No change to a held-out cutter changes it."""
        keys = [source.key for source in self._training_sources(fold)]
        cuts = [(*key, self._versions[key], self._stages[key]) for key in keys]
        return fingerprint(cuts, fold.share, self.rig.stage_names)

    def is_trained_on(self, samples: Samples, fold: Fold) -> NDArray[np.bool_]:
        trained = (samples.rows["cutter"].isin(fold.training) & (samples.stages >= 0)).to_numpy(copy=True)
        candidates = np.flatnonzero(trained)
        random = np.random.default_rng([self.recipe.settings.seed, zlib.crc32(fold.key.encode())])
        trained[random.permutation(candidates)[round(fold.share * len(candidates)) :]] = False
        return trained

    def _training_sources(self, fold: Fold) -> list[Source]:
        return [each for each in self.data.sources if each.cutter in fold.training and each.key in self._stages]

    def _load(self, sources: list[Source]) -> Samples:
        cuts = ((source.key, self._cuts.items(self._asset, source)) for source in sources)
        return Samples.of_cuts(cuts, self.data.labels["wear_um"], self.rig, self.data.store.root / "scratch")
