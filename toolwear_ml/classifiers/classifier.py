"""A trained stage classifier: its networks, and how they are run and kept."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from pydantic import BaseModel
from safetensors.torch import load_file, save_file

from toolwear_ml.classifiers.base import Network
from toolwear_ml.classifiers.networks import build_network, probabilities
from toolwear_ml.plugins import Plugin
from toolwear_ml.recipes import Recipe
from toolwear_ml.records import CleanedCut
from toolwear_ml.rig import Rig
from toolwear_ml.samples import Samples
from toolwear_ml.signals.windows import Imaging, Windowing

HALVES = (0, 1)


class Blueprint(BaseModel):
    """All that a classifier is, apart from its weights. `plugins` has its view, if a plug-in gave that."""

    recipe: Recipe
    channels: int
    length: int
    stages: int
    first_half: list[str]
    trained_on: list[str]
    plugins: tuple[Plugin, ...] = ()

    def network(self, kind: str) -> Network:
        source = next((plugin for plugin in self.plugins if plugin.name == kind), None) or kind
        return build_network(source, self.channels, self.length, self.stages, self.recipe.settings)

    def half_of(self, rows: pd.DataFrame) -> NDArray[np.int64]:
        """The inner fold of each row: whole cutters, or alternate cuts when there is only one cutter."""
        if len(self.trained_on) == 1:
            return rows["cut"].to_numpy(np.int64) % 2
        return (~rows["cutter"].isin(self.first_half)).to_numpy(np.int64)


@dataclass(frozen=True)
class StageClassifier:
    """`networks` has each member by its kind, `stacker` for an ensemble, and, if it was cross-fitted,
    `<kind>.<half>`: that member trained without one half of the training cutters."""

    blueprint: Blueprint
    networks: dict[str, Network]

    @property
    def cross_fitted(self) -> bool:
        return any("." in name for name in self.networks)

    def items_of(self, cut: CleanedCut, rig: Rig, rpm: float | None) -> NDArray[np.float32]:
        """Return the windows or PAA vectors that it reads of a cut. `rig` is the one that it was trained on."""
        recipe, values = self.blueprint.recipe, cut.values[[cut.channels.index(name) for name in rig.channels]]
        imaging = recipe.reads_images and Imaging.of(recipe.settings, rig.channels, rig.sample_rate_hz, rpm)
        return (imaging or Windowing.of(recipe.settings))(replace(cut, channels=rig.channels, values=values))

    def member_outputs(self, values: NDArray[np.float32], suffix: str = "") -> NDArray[np.float32]:
        """Probabilities `(n, members, stages)`."""
        kinds = self.blueprint.recipe.members
        return np.stack([probabilities(self.networks[kind + suffix], values) for kind in kinds], axis=1)

    def out_of_fold_outputs(self, samples: Samples) -> NDArray[np.float32]:
        """`member_outputs` for training items, each from the networks that did not see its half."""
        halves = self.blueprint.half_of(samples.rows)
        outputs = np.empty((len(samples), len(self.blueprint.recipe.members), self.blueprint.stages), np.float32)
        for half in np.unique(halves):
            outputs[halves == half] = self.member_outputs(samples[halves == half].values, f".{half}")
        return outputs

    def merge(self, outputs: NDArray[np.float32]) -> NDArray[np.float32]:
        """Members' outputs to the classifier's own probabilities `(n, stages)`."""
        return probabilities(self.networks["stacker"], outputs) if "stacker" in self.networks else outputs[:, 0]

    def save(self, folder: Path) -> list[Path]:
        """Write the blueprint and the weights, and return their files."""
        (folder / "classifier.json").write_text(self.blueprint.model_dump_json(), encoding="utf-8")
        for name, network in self.networks.items():
            save_weights(network, folder / f"{name}.safetensors")
        return [folder / "classifier.json", *(folder / f"{name}.safetensors" for name in self.networks)]

    @classmethod
    def load(cls, folder: Path) -> Self:
        blueprint = Blueprint.model_validate_json((folder / "classifier.json").read_bytes())
        networks = {
            file.stem: load_weights(blueprint.network(file.stem.partition(".")[0]), file)
            for file in sorted(folder.glob("*.safetensors"))
        }
        return cls(blueprint, networks)


def expected_stage(outputs: NDArray[np.float32]) -> NDArray[np.float64]:
    """One number an item for the tracker. It skips the stacker, which has seen every training label."""
    return outputs.mean(axis=1, dtype=np.float64) @ np.arange(outputs.shape[-1])


def save_weights(network: Network, file: Path) -> None:
    save_file({name: tensor.contiguous() for name, tensor in network.state_dict().items()}, file)


def load_weights(network: Network, file: Path) -> Network:
    network.load_state_dict(load_file(file))
    return network
