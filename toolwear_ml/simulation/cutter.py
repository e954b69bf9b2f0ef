"""What sets one simulated cutter apart, and how it wears. `life` runs from 0 (new) to 1 (last cut)."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

Array = NDArray[np.float64]

FLUTES = 3
_LIFE_GRID = np.linspace(0, 1, 201)
_DRIFT_LASTS = 0.1


@dataclass(frozen=True)
class Cutter:
    wear_curves_um: Array
    run_out: Array
    force_gain: float
    chatter_gain: float
    emission_gain: float
    drift_starts: float
    drift_newtons: Array

    @classmethod
    def draw(cls, rng: np.random.Generator, drifts: bool) -> Self:
        """`run_out` is each flute's extra radius, as a share of the feed per tooth."""
        size = rng.uniform(60, 95)
        drift = np.array([size, 0, 0] if rng.random() < 2 / 3 else [0, -size / 5, size / 4])
        return cls(
            wear_curves_um=_wear_curves(rng),
            run_out=rng.uniform(0.2, 0.45) * np.cos(2 * np.pi * (rng.random() + np.arange(FLUTES) / FLUTES)),
            force_gain=rng.lognormal(0, 0.1),
            chatter_gain=rng.lognormal(0, 0.35),
            emission_gain=rng.lognormal(0, 0.12),
            drift_starts=rng.uniform(0.05, 0.85),
            drift_newtons=drift if drifts else np.zeros(3),
        )

    def wear_um(self, life: float) -> Array:
        """Flank wear of each flute."""
        return np.array([np.interp(life, _LIFE_GRID, curve) for curve in self.wear_curves_um])

    def drift(self, life: float) -> Array:
        """The error of the dynamometer's zero on each axis, in newtons."""
        elapsed = (life - self.drift_starts) / _DRIFT_LASTS
        return self.drift_newtons * (0.3 + 0.7 * elapsed) * (0 <= elapsed <= 1)


def _wear_curves(rng: np.random.Generator) -> Array:
    """`(flutes, grid)`: break-in, steady wear and failure. The bounds put every life through all stages."""
    # Wear comes in fits and starts, so the cut count alone does not give it away.
    knots = np.r_[0, rng.uniform(0.4, 1.6, 10).cumsum()]
    age = np.interp(_LIFE_GRID, np.linspace(0, 1, len(knots)), knots / knots[-1])
    new = rng.uniform(25, 50, (FLUTES, 1))
    broken_in = rng.uniform(60, 88) + rng.uniform(-4, 4, (FLUTES, 1))
    steady = rng.uniform(25, 45)
    final = rng.uniform(180, 235) + rng.uniform(-10, 10, (FLUTES, 1))
    return (
        new
        + (broken_in - new) * -np.expm1(-age / rng.uniform(0.03, 0.07))
        + steady * age
        + (final - broken_in - steady) * age ** rng.uniform(3, 5)
    )
