"""The no-sensor and the sensor regression, and how much say each gets."""

from dataclasses import dataclass
from itertools import product
from typing import Self

import numpy as np

from toolwear_ml.tracker.design import Columns, Design
from toolwear_ml.tracker.evidence import trust_from_gains
from toolwear_ml.tracker.ridges import Examples
from toolwear_ml.tracker.stored import Array

_CONDITION_PENALTIES = (1e6, 1.0, 0.1, 0.01)
_DECISIVE_GAIN = 0.1
_VIEWS = (("level",), ("highest",), ("level", "curved"))
# Beside the signals age is shrunk harder, so that they can take over from it.
_AGE_PENALTY_ALONE, _AGE_PENALTY_BESIDE_SIGNALS = 0.1, 1.0


@dataclass(frozen=True)
class Regression:
    """Coefficients `(folds + 1, columns)` of the `clock`, and of a `blend` that gives sensors a `share`."""

    blend: Array
    clock: Array
    share: float = 0.0

    @classmethod
    def fit(cls, design: Design, columns: Columns, changes: bool) -> Self:
        examples = Examples.of(columns, changes)
        clock = examples.average(_members(examples, _AGE_PENALTY_ALONE))
        if not design.signals.columns:
            return cls(clock, clock)
        signal_penalties = (min(0.003, 0.02 / examples.cutters), 0.01, 0.03)
        members = product(_members(examples, _AGE_PENALTY_BESIDE_SIGNALS), _VIEWS, signal_penalties)
        sensors = examples.average(
            [member | dict.fromkeys((*view, "departure"), penalty) for member, view, penalty in members]
        )
        clock_errors, sensor_errors = examples.errors(clock), examples.errors(sensors)
        trust = max(design.trust if changes else design.level_trust, trust_from_gains(clock_errors - sensor_errors))
        if changes:
            # Over a short stretch the smooth clock and the noisier signals err differently, so they share.
            earned = examples.weights(np.array([clock, sensors]))[1, -1]
        else:
            gain = 1 - sensor_errors.sum() / (clock_errors.sum() + 1e-12)
            earned = np.interp(gain, [-_DECISIVE_GAIN, _DECISIVE_GAIN], [0, 1])
        share = float(trust * earned)
        return cls(clock + share * (sensors - clock), clock, share)


def _members(examples: Examples, age_penalty: float) -> list[dict[str, float]]:
    shared = {"intercept": 1e-9, "age": age_penalty / examples.cutters, "bends": 1 / examples.cutters}
    comparable = "conditions" in examples.blocks and examples.cutters > 2
    return [shared | {"conditions": penalty} for penalty in _CONDITION_PENALTIES[: None if comparable else 1]]
