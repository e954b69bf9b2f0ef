"""Balancers that need no network. Items are windows or PAA vectors, and a missing channel stays missing."""

import math
from collections.abc import Callable, Iterator
from functools import partial

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from toolwear_ml import spill
from toolwear_ml.plugins import Plugin
from toolwear_ml.recipes import added_balancers
from toolwear_ml.samples import Samples

_MOST_SHIFT, _MOST_GAIN, _NOISE = 0.1, 0.1, 0.05
_NEIGHBOURS = 5

_Maker = Callable[[NDArray[np.float32], int, np.random.Generator], NDArray]


def resample(balancer: str, real: Samples, seed: int) -> Samples:
    """Return the whole balanced set."""
    balance = RESAMPLER_BY_NAME.get(balancer) or partial(_plugged, added_balancers()[balancer])
    return balance(real, np.random.default_rng(seed)) if len(real) else real


def class_weights(stages: NDArray[np.int64], count: int) -> NDArray[np.float32]:
    items = np.bincount(stages, minlength=count)
    return (len(stages) / np.maximum(items, 1) / count).astype(np.float32)


def made_up(values: NDArray, stage: int | NDArray[np.int64]) -> Samples:
    """Items that belong to no cutter."""
    rows = pd.DataFrame({"cutter": "", "cut": 0, "stage": np.full(len(values), stage)})
    return Samples(values.astype(np.float32, copy=False), rows)


def _plugged(plugin: Plugin, real: Samples, random: np.random.Generator) -> Samples:
    balance, shown = plugin.load(), real.values.view()
    # The same items go on to train other networks.
    shown.flags.writeable = False
    with plugin.blamed():
        items, stages = balance(shown, real.stages.copy(), random)
        items, stages = np.require(items, np.float32, ["C", "W"]), np.asarray(stages, np.int64)
        if not len(items) or items.shape != (*stages.shape, *shown.shape[1:]) or not np.isin(stages, real.stages).all():
            raise ValueError("it must return items shaped like those it was given, and one of their stages for each")
    return made_up(items, stages)


def _undersample(real: Samples, random: np.random.Generator) -> Samples:
    stages, counts = np.unique(real.stages, return_counts=True)
    kept = [random.choice(np.flatnonzero(real.stages == stage), counts.min(), replace=False) for stage in stages]
    return real[np.sort(np.concatenate(kept))]


def _fill(make: _Maker, real: Samples, random: np.random.Generator) -> Samples:
    """Tops up each minority stage with what `make` makes of that stage's items."""

    def made(members: NDArray[np.intp], count: int) -> Iterator[NDArray[np.float32]]:
        """A stage too large for one piece is dealt into hands, and each hand makes its share."""
        most = spill.piece_length(real.values)
        hands = math.ceil(len(members) / most)
        turns = min(hands * math.ceil(count / hands / most), count)
        for turn in range(turns):
            share = len(range(turn, count, turns))
            yield make(real.values[members[turn % hands :: hands]], share, random).astype(np.float32, copy=False)

    balanced = real
    for stage, count in real.shortfall().items():
        balanced += made_up(spill.joined(made(np.flatnonzero(real.stages == stage), count), real.scratch), stage)
    return balanced


def _augment(items: NDArray[np.float32], count: int, random: np.random.Generator) -> NDArray:
    """Each item in turn, shifted in time, with each channel's swing rescaled and a little noise added."""
    chosen = items[np.resize(random.permutation(len(items)), count)]
    _, channels, length = chosen.shape
    reach = int(_MOST_SHIFT * length)
    padded = np.pad(chosen, ((0, 0), (0, 0), (reach, reach)), mode="reflect")
    starts = random.integers(0, 2 * reach + 1, (count, 1, 1))
    shifted = np.take_along_axis(padded, starts + np.arange(length), axis=2)
    level, swing = shifted.mean(axis=2, keepdims=True), shifted.std(axis=2, keepdims=True)
    gain = 1 + random.uniform(-_MOST_GAIN, _MOST_GAIN, (count, channels, 1)).astype(np.float32)
    noise = random.standard_normal(shifted.shape, np.float32)
    return level + gain * (shifted - level) + _NOISE * swing * noise


def _smote(items: NDArray[np.float32], count: int, random: np.random.Generator) -> NDArray:
    if len(items) == 1:
        return items.repeat(count, axis=0)
    from imblearn.over_sampling import SMOTE

    # Standardised, or the channel with the largest unit would pick every neighbour.
    known = np.ma.masked_invalid(items)
    centre = known.mean(axis=(0, 2), keepdims=True).filled(0)
    spread = known.std(axis=(0, 2), keepdims=True).filled(0)
    scaled = np.nan_to_num((items - centre) / np.where(spread > 0, spread, 1))
    # The flag is interpolated with the signal, so it marks a channel that either parent lacks.
    flagged = np.concatenate([scaled, np.isnan(items).any(axis=2, keepdims=True)], axis=2)
    table = flagged.reshape(len(items), -1).astype(np.float32)
    sampler = SMOTE(
        sampling_strategy={1: len(items) + count},
        k_neighbors=min(_NEIGHBOURS, len(items) - 1),
        random_state=int(random.integers(2**31)),
    )
    # It insists on a second class, which plays no part in the result.
    grown, _ = sampler.fit_resample(np.vstack([table[:1], table]), np.r_[0, np.ones(len(items), int)])
    made = grown[-count:].reshape(count, *flagged.shape[1:])
    return np.where(made[:, :, -1:] > 0, np.nan, made[:, :, :-1] * spread + centre)


RESAMPLER_BY_NAME: dict[str, Callable[[Samples, np.random.Generator], Samples]] = {
    "augment": partial(_fill, _augment),
    "smote": partial(_fill, _smote),
    "undersample": _undersample,
}
