"""Learns each operation's level from the training tools, where a cut follows one of another operation."""

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from toolwear_ml.operations.level import Array, Level
from toolwear_ml.operations.names import UNNAMED, carried_on

Mask = NDArray[np.bool_]

_MOST_OPERATIONS = 40
_FURTHEST_NEIGHBOUR = 3
_ENOUGH_PAIRS, _MOST_PAIRS = 30, 2000
_EARLY_SHARE_OF_LIFE = 0.2


def trusted_names(names: pd.Series) -> pd.Series:
    """Return the operations to learn from, with None for a cut that may have been any."""
    carried, named = carried_on(names), names != UNNAMED
    only_changes_are_named = not (named & (names == carried.groupby("cutter").shift())).any()
    # Where most cuts were made before operations were recorded, those are an operation of their own.
    unrecorded = (carried == UNNAMED) & ((carried == UNNAMED).mean() > 0.5)
    return carried.where(named | unrecorded | (only_changes_are_named & (carried != UNNAMED)), None)


def learn_levels(values: Array, names: pd.Series) -> dict[str, Level]:
    """Return the commoner operations' levels. The commonest one's is the common level, and the best linked is next."""
    tools = names.index.get_level_values("cutter").factorize()[0]
    masks = {name: (names == name).to_numpy() for name in sorted(names.value_counts().index[:_MOST_OPERATIONS])}
    unsigned, common, done = np.asarray(~(values < 0).any(axis=0)), values.copy(), np.zeros(len(values), bool)
    levels: dict[str, Level] = {}
    while masks:
        name = max(masks, key=lambda name: (len(_pairs(masks[name], done, tools, 1)), masks[name].sum()))
        own = masks.pop(name)
        levels[name] = (
            _level(values, common, own, done, tools, unsigned) if levels else Level.of_gains(np.ones(len(unsigned)))
        )
        common[own], done = levels[name].to_common(values[own]), done | own
    return levels


def _level(values: Array, common: Array, own: Mask, done: Mask, tools: NDArray[np.intp], unsigned: Mask) -> Level:
    """Compare neighbouring cuts or, where no tool does both this operation and one that is `done`, new tools."""
    nearest = _pairs(own, done, tools, 1)
    pairs = nearest if len(nearest) >= _ENOUGH_PAIRS else _pairs(own, done, tools, _FURTHEST_NEIGHBOUR)
    if not len(pairs):
        return Level.fit(_when_new(values, own, tools), _when_new(common, done, tools), 1, unsigned)
    independent = min(len(set(side)) for side in pairs.T)
    pairs = pairs[:: len(pairs) // _MOST_PAIRS + 1]
    return Level.fit(values[pairs[:, 0]], common[pairs[:, 1]], independent, unsigned)


def _pairs(own: Mask, done: Mask, tools: NDArray[np.intp], reach: int) -> NDArray[np.intp]:
    """Return `(pairs, 2)`: a row of `own`, and one of `done` that the same tool made within `reach` cuts of it."""
    rows = np.flatnonzero(own)[:, None]
    near = (rows + np.arange(-reach, reach + 1)).clip(0, len(own) - 1)
    return np.stack(np.broadcast_arrays(rows, near), axis=-1)[done[near] & (tools[near] == tools[rows])]


def _when_new(values: Array, chosen: Mask, tools: NDArray[np.intp]) -> Array:
    """Return one row: the median of the chosen cuts early in life, when all tools are about as worn."""
    by_tool = pd.DataFrame(values[chosen]).groupby(tools[chosen])
    early = by_tool.cumcount() <= _EARLY_SHARE_OF_LIFE * by_tool.size().median()
    return pd.DataFrame(values[chosen])[early].median().to_numpy()[None]
