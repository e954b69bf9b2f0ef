"""A cell is one recipe on one fold: its synthetic windows, its networks, and what they say of every cut."""

import time
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager, suppress
from dataclasses import asdict, dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Protocol

import numpy as np
import pandas as pd

from toolwear_assets.results.folds import Fold
from toolwear_assets.results.items import Items
from toolwear_assets.results.labels import TrainingSet
from toolwear_assets.store import Entry, Facts, Store
from toolwear_assets.versions import code_version
from toolwear_ml.errors import DivergedError, InputError
from toolwear_ml.evaluation.stages import CellResult
from toolwear_ml.plugins import installed
from toolwear_ml.recipes import GANS, Recipe, offered_recipe, plugins_of
from toolwear_ml.records import CutTable
from toolwear_ml.samples import Samples

if TYPE_CHECKING:
    from toolwear_ml.classifiers.base import Network

PICTURE, TRACKER_FILE, _ITEMS = "real_and_synthetic.png", "tracker.json", "items.parquet"


class TrainingLog(Protocol):
    @property
    def run(self) -> dict[str, str]:
        """What finds this training again: `experiment_id` and `run_id`."""

    def monitor(self, name: str, step: int, steps: int, figures: Mapping[str, float]) -> None: ...

    def picture(self, name: str, png: bytes) -> None: ...


class RunLogger(Protocol):
    def training(
        self, name: str, parameters: Mapping[str, object], is_network: bool = True
    ) -> AbstractContextManager[TrainingLog]: ...


@contextmanager
def resumable(store: Store, entry: Entry) -> Iterator[None]:
    """Keep the checkpoints of the training for `entry` until it finishes or diverges."""
    from toolwear_ml import checkpoints

    folder = store.checkpoints(entry)
    try:
        with checkpoints.kept_in(folder):
            yield
    except DivergedError:
        _remove(folder)
        raise
    _remove(folder)


def _remove(folder: Path) -> None:
    """Remove it by a path's own methods, as it may lie in a bucket."""
    with suppress(OSError):
        for file in folder.iterdir():
            file.unlink()
        folder.rmdir()


@dataclass(frozen=True)
class Synthetic:
    """The output of the GAN that `items.recipe` balances with."""

    items: Items
    fold: Fold

    @classmethod
    def of(cls, data: TrainingSet, fold: Fold, others: Iterable[str]) -> "Synthetic | None":
        """Return the GAN of the first recipe that has one: among the configured recipes, and then among `others`."""
        for name in [*data.settings.recipes, *others]:
            with suppress(InputError):
                if (recipe := Recipe.parse(name, data.settings)).balancer in GANS:
                    return cls(Items(data, recipe), fold)
        return None

    @property
    def kind(self) -> str:
        return self.items.recipe.balancer

    @cached_property
    def entry(self) -> Entry:
        conditions = self._labels.drop(columns="wear_um") if self.kind == "cgan" else None
        windows = self.items.training_version(self.fold)
        return self.items.data.store.entry("synthetic_windows", self.kind, windows, conditions, self._parameters)

    def ensure(self, runs: RunLogger) -> bool:
        return self.entry.ensure(lambda folder: self._train(folder, runs))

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

    def _train(self, folder: Path, runs: RunLogger) -> Facts:
        from toolwear_ml.balance.pictures import comparison_png
        from toolwear_ml.balance.synthesis import synthesise
        from toolwear_ml.training import threads_for

        real, rig = self.items.training(self.fold), self.items.rig
        parameters = {"gan": self.kind, "fold": self.fold.key, "real_windows": len(real), **self._parameters}
        name = f"{self.kind} windows, fold {self.fold.key}"
        with runs.training(name, parameters) as log, threads_for(self.items.recipe.settings):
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
                *installed("member"),
            )
        else:
            inputs = (
                self._network_inputs(self.recipe.balancer),
                self._cross_fitted,
                code_version("networks"),
            )
        return self.data.store.entry("stage_classifier", self.recipe.name, *inputs)

    def ensure(self, runs: RunLogger) -> bool:
        return self.entry.ensure(lambda folder: self._train(folder, runs))

    def record_failure(self, reason: str) -> None:
        self.data.store.notes.write(f"failures/{self.entry.version}", reason)

    @property
    def failure(self) -> str | None:
        """Why the last attempt at this very work failed, if one did."""
        return self.data.store.notes.read(f"failures/{self.entry.version}")

    @property
    def networks(self) -> list[Entry]:
        """Every network that its training may store, which other recipes share."""
        if not self.recipe.is_network:
            return []
        from toolwear_ml.classifiers.fitting import possible_members

        return [self._network(name, balancer) for name, balancer in possible_members(self.recipe)]

    @property
    def shared(self) -> list[Entry]:
        """All that its training may store and another cell may need."""
        return [*self.networks, *([self.synthetic.entry] if self.synthetic else [])]

    def _network(self, name: str, balancer: str) -> Entry:
        return self.data.store.entry("networks", name, balancer, self._network_inputs(balancer))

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
            *plugins_of(self.recipe.name),
        )

    def _train(self, folder: Path, runs: RunLogger) -> Facts:
        if self.synthetic:
            self.synthetic.ensure(runs)
        parameters = {
            "recipe": self.recipe.name,
            "fold": self.fold.key,
            "training_cutters": ", ".join(self.fold.training),
            "simulated": self.data.rig.simulated,
            **self.recipe.settings.of_training(),
        }
        with runs.training(str(self), parameters, self.recipe.is_network) as log:
            seconds = self._train_networks(folder, log.monitor) if self.recipe.is_network else self._fit_tracker(folder)
        return {"seconds": seconds, "mlflow": log.run}

    def _fit_tracker(self, folder: Path) -> dict[str, float]:
        from toolwear_ml.tracker import Tracker

        table, start = self.data.table.of(self.fold.training), time.perf_counter()
        (folder / TRACKER_FILE).write_text(Tracker.fit(table).to_json(), encoding="utf-8")
        return {"tracker": time.perf_counter() - start}

    def _train_networks(self, folder: Path, monitor: Callable[..., None]) -> dict[str, float]:
        from toolwear_ml.classifiers.classifier import load_weights, save_weights
        from toolwear_ml.classifiers.fitting import train_classifier
        from toolwear_ml.training import threads_for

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

            entry = self._network(name, balancer)
            if not entry.ensure(build):
                load_weights(network, entry.folder / "weights.safetensors")
            seconds[name] = entry.facts["seconds"]

        synthetic = self.synthetic.load() if self.synthetic else None
        stages = len(self.items.rig.stage_names)
        with threads_for(self.recipe.settings):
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


@dataclass(frozen=True)
class Evaluation:
    cell: Cell

    @cached_property
    def entry(self) -> Entry:
        cell, data = self.cell, self.cell.data
        items = cell.items.version if cell.recipe.is_network else None
        return data.store.entry(
            "classifier_evaluation", cell.entry.version, cell.fold.key, items, cell.items.rig, data.version
        )

    def ensure(self) -> bool:
        return self.entry.ensure(self._predict)

    def load(self) -> CellResult:
        self.entry.required(f"classifier_evaluation of {self.cell}")
        cell, items = self.cell, pd.read_parquet(self.entry.folder / _ITEMS)
        seconds = cell.entry.facts["seconds"]
        return CellResult(cell.recipe, cell.fold.key, cell.fold.share < 1, cell.items.rig, items, seconds)

    def _predict(self, folder: Path) -> Facts:
        from toolwear_ml.evaluation.stage_baselines import tracker_items, with_baselines
        from toolwear_ml.tracker import Tracker

        cell, data = self.cell, self.cell.data
        cell.entry.required(f"stage_classifier of {cell}")
        if cell.recipe.is_network:
            from toolwear_ml.classifiers.classifier import StageClassifier
            from toolwear_ml.classifiers.predictions import predict_items
            from toolwear_ml.training import threads_for

            samples = cell.items.everything()
            classifier = StageClassifier.load(cell.entry.folder)
            with threads_for(cell.recipe.settings):
                items = predict_items(classifier, samples, cell.items.is_trained_on(samples, cell.fold))
            items = items[items["cutter"].isin([*cell.fold.training, *cell.fold.held_out])]
        else:
            tracker = Tracker.from_json((cell.entry.folder / TRACKER_FILE).read_text(encoding="utf-8"))
            items = tracker_items(tracker, data.table.of(data.recorded_cutters), cell.fold.training, cell.items.rig)
        with_baselines(items, data.no_sensor_wear(cell.fold), cell.items.rig).to_parquet(folder / _ITEMS)
        return {}
