"""Folds that hold out whole cutters."""

from collections.abc import Collection, Iterable
from itertools import chain

import pandas as pd

from toolwear_ml.errors import InputError

_MOST_SINGLE_CUTTERS = 20
_TRACKER_GROUPS = 10


class TooLittleToLearn(InputError):
    """No model can be trained yet. The fleet is scored without one, and its page shows this message."""


def deal(cutters: Iterable[str], most: int) -> list[tuple[str, ...]]:
    """One group for each cutter while they are few, else `most` groups dealt like cards, by name alone."""
    ordered = sorted(cutters)
    return [tuple(ordered[first::most]) for first in range(min(most, len(ordered)))]


def tracker_groups(cutters: list[str]) -> list[tuple[str, ...]]:
    return deal(cutters, _MOST_SINGLE_CUTTERS if len(cutters) <= _MOST_SINGLE_CUTTERS else _TRACKER_GROUPS)


def classifier_groups(cutters: list[str], most: int) -> list[tuple[str, ...]]:
    """Unions of `tracker_groups`, so that each of those has a classifier that never saw it."""
    groups = tracker_groups(cutters)
    return [tuple(sorted(chain(*groups[first::most]))) for first in range(min(most, len(groups)))]


def life_groups(lives: pd.DataFrame, measured: Collection[str]) -> list[tuple[str, ...]]:
    """As `tracker_groups`, but the ended lives and the measured tools are each spread over the groups."""
    rank = {(True, False): 0, (True, True): 1, (False, True): 2, (False, False): 3}
    ordered = sorted(lives.index, key=lambda name: (rank[lives.at[name, "ended"], name in measured], name))
    count = len(tracker_groups(ordered))
    return [tuple(sorted(ordered[first::count])) for first in range(count)]


def require_two_cutters(labelled: list[str], source: object, worn_needed: int = 2) -> None:
    """Refuse data that needs so many more worn tools to teach lives, unless two cutters are measured."""
    tools = "one more tool" if worn_needed == 1 else f"{worn_needed} more tools"
    by_lives = f"Or record {tools} as worn out in changes.csv, in a row like T1,180,worn under cutter,cut,reason."
    if not labelled:
        raise TooLittleToLearn(
            f"{source}: no cutter has measured wear on a usable cut, and too few tools have come out worn. "
            "Put a wear table (such as wear.csv, with a `cut` column and a column for each flute) "
            f"in at least two cutters' folders. {by_lives}"
        )
    if len(labelled) == 1:
        raise TooLittleToLearn(
            f"{source}: only one cutter ({labelled[0]}) has measured wear, and accuracy can be measured "
            f"only on a cutter that training has not seen. Add a second cutter with a wear table. {by_lives}"
        )
