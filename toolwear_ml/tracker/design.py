"""From a table of cuts to the columns that the regressions read."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from toolwear_ml.records import CutTable
from toolwear_ml.tracker.clock import AGE_TERMS, BENDS, Clock
from toolwear_ml.tracker.evidence import correlations, emphasis, trust_from_agreement, trust_from_first_cuts
from toolwear_ml.tracker.signals import LEVELS, OFFSET_FREE, Signals
from toolwear_ml.tracker.stored import Array, Stored

_WAVES = 64
_POWER = 0.2
_OFFSET = 0.2
_OVERTIME_POWER = 0.75
_ZEROED_BELOW = 0.25


@dataclass(frozen=True)
class Columns:
    """A row for each of a table's `labels`. `blocks` names the part of `matrix` that each column is in."""

    cutters: list[NDArray[np.intp]]
    age: Array
    pace: Array
    exposure: Array
    unfamiliar: Array
    signals: Array
    matrix: Array
    blocks: NDArray[np.str_]
    measured: Array


class Design(Stored):
    """Wear is modelled as a `score`, a root of it on which errors are about even over a cutter's life.

    `trust` is in how the signals change; `level_trust` in their level, which a cutter's gain moves too.
    """

    clock: Clock
    signals: Signals
    trust: float
    level_trust: float
    emphasis: Array
    term_centre: Array
    term_spread: Array
    waves: Array
    typical_um: float

    @classmethod
    def fit(cls, table: CutTable) -> Self:
        clock = Clock.fit(table.labels)
        terms = clock.terms(clock.ages(table.labels)["age"].to_numpy(), clock.exposure(table.labels))
        position = np.arange(terms.shape[1])
        centre = np.where(position < AGE_TERMS + BENDS, terms.mean(axis=0), 0)
        spread = np.where(position < AGE_TERMS, np.maximum(terms.std(axis=0), 0.01), 1)
        terms = _with_intercept((terms - centre) / spread)
        signals, fisher, trust = _trusted_signals(table, terms)
        level = signals.filled(signals.scaled(table), terms) * emphasis(fisher)
        gain_free = trust_from_first_cuts(level, terms[:, : 1 + AGE_TERMS], signals.first_cuts)
        inputs = len(signals.columns)
        return cls(
            clock=clock,
            signals=signals.model_copy(update={"zeroed": gain_free < _ZEROED_BELOW}),
            trust=trust,
            level_trust=trust * gain_free,
            emphasis=emphasis(fisher),
            term_centre=centre,
            term_spread=spread,
            waves=np.random.default_rng(0).normal(size=(inputs + 1, _WAVES if inputs else 0)),
            typical_um=max(table.labels["wear_um"].mean(), 1.0),
        )

    def clock_terms(self, age: Array, exposure: Array) -> Array:
        return _with_intercept((self.clock.terms(age, exposure) - self.term_centre) / self.term_spread)

    def columns(self, table: CutTable, signals: pd.DataFrame | None = None) -> Columns:
        labels = table.labels
        age, pace = self.clock.ages(labels).to_numpy().T
        exposure = self.clock.exposure(labels)
        terms = self.clock_terms(age, exposure)
        signals = self.signals.scaled(table) if signals is None else signals
        level = self.signals.filled(signals, terms) * self.emphasis
        # Random Fourier features: a Gaussian kernel over the amplitudes and the age, at linear cost.
        phase = np.c_[level / 2, 2 * np.minimum(age, self.clock.oldest)] @ self.waves
        names = ("intercept", "age", "bends", "conditions")
        parts = dict(zip(names, np.split(terms, np.cumsum([1, AGE_TERMS, BENDS]), axis=1), strict=True)) | {
            "level": level.to_numpy(float),
            "departure": self.clock.departure(labels),
            "highest": _highest(level),
            "curved": np.c_[np.cos(phase), np.sin(phase)] / np.sqrt(_WAVES),
        }
        return Columns(
            cutters=list(labels.groupby("cutter").indices.values()),
            age=age,
            pace=pace,
            exposure=exposure,
            unfamiliar=self.clock.unfamiliar(labels),
            signals=signals.to_numpy(float),
            matrix=np.hstack(list(parts.values())),
            blocks=np.repeat(list(parts), [part.shape[1] for part in parts.values()]),
            measured=self.to_score(labels["wear_um"].to_numpy(float)),
        )

    def unzeroed(self) -> Self:
        """For use after an inspection, which cancels a gain better than the noisy first cuts do."""
        return self.model_copy(update={"signals": self.signals.model_copy(update={"zeroed": False})})

    def to_score(self, wear_um: Array | float) -> Array:
        return (np.maximum(wear_um, 0) / self.typical_um + _OFFSET) ** _POWER / (2 * _POWER)

    def to_um(self, score: Array) -> Array:
        return np.maximum(np.maximum(2 * _POWER * score, 0) ** (1 / _POWER) - _OFFSET, 0) * self.typical_um

    def extended(self, score: Array, age: Array, power: float = _OVERTIME_POWER) -> Array:
        """Past the oldest training cutter the curve is unknown, and wear grows as a power of age."""
        overtime = age / self.clock.oldest
        return np.where(overtime > 1, self.to_score(self.to_um(score) * overtime**power), score)

    def progress(self, age: Array, clock_score: Array) -> Array:
        """How far through a life a cutter is. Age alone misleads where conditions make it wear faster."""
        return 0.5 * age + 0.35 * np.maximum.accumulate(self.to_um(clock_score), axis=-1) / self.typical_um


def _trusted_signals(table: CutTable, clock_terms: Array) -> tuple[Signals, Array, float]:
    """Levels, which drift can move, are read only where they follow wear and the spreads do not."""
    found = []
    for statistics in (OFFSET_FREE, LEVELS):
        signals = Signals.fit(table, clock_terms, statistics)
        fisher = correlations(signals.scaled(table), table.labels["wear_um"].to_numpy(float))
        found.append((signals, fisher, trust_from_agreement(fisher, len(signals.channels))))
        if found[-1][-1]:
            return found[-1]
    return found[0]


def _highest(level: pd.DataFrame) -> Array:
    """The most that each signal has held for two cuts in three: wear does not heal, but a spike passes."""
    if level.empty:
        return level.to_numpy(float)
    held = level.groupby("cutter").rolling(3, min_periods=1).median().droplevel(0)
    return held.groupby("cutter").cummax().to_numpy(float)


def _with_intercept(terms: Array) -> Array:
    return np.concatenate([np.ones_like(terms[..., :1]), terms], axis=-1)
