"""One recipe trained on one fold."""

import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from toolwear_assets.pipeline.folds import Fold
from toolwear_assets.pipeline.items import Items
from toolwear_assets.pipeline.journal import Journal
from toolwear_assets.pipeline.store import Entry, Facts
from toolwear_assets.pipeline.synthetic import Synthetic
from toolwear_assets.pipeline.training_set import TrainingSet
from toolwear_assets.pipeline.versions import code_version
from toolwear_ml.errors import InputError
from toolwear_ml.recipes import GANS, Recipe, offered_recipe

if TYPE_CHECKING:
    from toolwear_ml.classifiers.base import Network

TRACKER_FILE = "tracker.json"


class CellsFailedError(InputError):
    pass


@dataclass(frozen=True)
class Cell:
    items: Items
    fold: Fold

    def __str__(self) -> str:
        return f"{self.recipe.name}, fold {self.fold.key}"

    @property
    def data(self) -> TrainingSet:
        return self.items.data

    @property
    def recipe(self) -> Recipe:
        return self.items.recipe

    @cached_property
    def entry(self) -> Entry:
        if not self.recipe.is_network:
            inputs: tuple[object, ...] = (
                self.data.table_version(self.fold.training),
                code_version("wear_tracker"),
            )
        else:
            inputs = (
                self._network_inputs(self.recipe.balancer),
                self._cross_fitted,
                code_version("networks"),
            )
        return self.data.store.entry("stage_classifier", self.recipe.name, *inputs)

    def ensure(self, journal: Journal) -> bool:
        return self.entry.ensure(lambda folder: self._train(folder, journal))

    def record_failure(self, reason: str) -> None:
        self.data.store.notes.write(f"failures/{self.entry.version}", reason)

    @property
    def failure(self) -> str | None:
        """Why the last attempt at this very work failed, if one did."""
        return self.data.store.notes.read(f"failures/{self.entry.version}")

    @property
    def _cross_fitted(self) -> bool:
        """Only the ensemble and the tracker need outputs on training cutters that are out of fold."""
        return len(self.recipe.members) > 1 or self.recipe == offered_recipe(self.data.settings)

    @cached_property
    def synthetic(self) -> Synthetic | None:
        return Synthetic(self.items, self.fold) if self.recipe.balancer in GANS else None

    @cached_property
    def _training_version(self) -> str:
        return self.items.training_version(self.fold)

    def _network_inputs(self, balancer: str) -> tuple[object, ...]:
        own = ("image_",) if self.recipe.reads_images else ("view_", "cwt_")
        settings = self.recipe.settings.pick("seed", "warm_start", *own)
        return (
            self._training_version,
            settings,
            balancer in GANS and self.synthetic and self.synthetic.entry.version,
        )

    def _train(self, folder: Path, journal: Journal) -> Facts:
        if self.synthetic:
            self.synthetic.ensure(journal)
        parameters = {
            "recipe": self.recipe.name,
            "fold": self.fold.key,
            "training_cutters": ", ".join(self.fold.training),
            "simulated": self.data.rig.simulated,
            **self.recipe.settings.of_training(),
        }
        with journal.training(str(self), parameters) as log:
            seconds = self._train_networks(folder, log.monitor) if self.recipe.is_network else self._fit_tracker(folder)
        return {"seconds": seconds, "mlflow": log.run}

    def _fit_tracker(self, folder: Path) -> dict[str, float]:
        from toolwear_ml.tracker import Tracker

        table, start = self.data.table.of(self.fold.training), time.perf_counter()
        (folder / TRACKER_FILE).write_text(Tracker.fit(table).to_json(), encoding="utf-8")
        return {"tracker": time.perf_counter() - start}

    def _train_networks(self, folder: Path, monitor: Callable[..., None]) -> dict[str, float]:
        from toolwear_assets.pipeline.resuming import resumable
        from toolwear_ml.classifiers.classifier import load_weights, save_weights
        from toolwear_ml.classifiers.fitting import train_classifier

        real = self.items.training(self.fold)
        if not len(real):
            raise InputError(
                f"{self.data.root}: no measured cut of {', '.join(self.fold.training)} is long and sound enough for "
                f"{self.recipe.name}. See `toolwear check`, or lower window_samples and image_size."
            )
        seconds = {}

        def reuse(name: str, balancer: str, network: "Network", train: Callable[[], None]) -> None:
            def build(draft: Path) -> Facts:
                start = time.perf_counter()
                with resumable(self.data.store, entry):
                    train()
                save_weights(network, draft / "weights.safetensors")
                return {"seconds": time.perf_counter() - start}

            entry = self.data.store.entry("networks", name, balancer, self._network_inputs(balancer))
            if not entry.ensure(build):
                load_weights(network, entry.folder / "weights.safetensors")
            seconds[name] = entry.facts["seconds"]

        synthetic = self.synthetic.load() if self.synthetic else None
        stages = len(self.items.rig.stage_names)
        train_classifier(
            self.recipe,
            real,
            stages,
            synthetic=synthetic,
            cross_fit=self._cross_fitted,
            monitor=monitor,
            reuse=reuse,
        ).save(folder)
        return seconds


def grid(data: TrainingSet, recipes: list[Recipe], folds: list[Fold]) -> list[Cell]:
    return [Cell(items, fold) for items in (Items(data, recipe) for recipe in recipes) for fold in folds]
