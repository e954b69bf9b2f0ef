"""The scale on which wear is modelled."""

import numpy as np

from toolwear_ml.tracker.constants import CONSTANTS
from toolwear_ml.tracker.stored import Array, Stored


class WearScale(Stored):
    """A `score` is a root of wear, on which errors are about even over a cutter's life.

    Near `typical_um`, a score that is 0.05 higher is a tenth more wear.
    """

    typical_um: float
    root: float = CONSTANTS.root
    offset: float = CONSTANTS.root_offset

    def to_score(self, wear_um: Array | float) -> Array:
        return (np.maximum(wear_um, 0) / self.typical_um + self.offset) ** self.root / (2 * self.root)

    def to_um(self, score: Array) -> Array:
        return np.maximum(np.maximum(2 * self.root * score, 0) ** (1 / self.root) - self.offset, 0) * self.typical_um
