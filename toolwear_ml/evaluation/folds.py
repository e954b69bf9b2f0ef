"""Folds that hold out whole cutters."""

from collections.abc import Iterable

from toolwear_ml.errors import InputError


def deal(cutters: Iterable[str], most: int) -> list[tuple[str, ...]]:
    """One group for each cutter while they are few, else `most` groups dealt like cards, by name alone."""
    ordered = sorted(cutters)
    return [tuple(ordered[first::most]) for first in range(min(most, len(ordered)))]


def require_two_cutters(labelled: list[str], source: object) -> None:
    if not labelled:
        raise InputError(
            f"{source}: no cutter has measured wear on a usable cut, so there is nothing to learn from. "
            "Put a wear table (such as wear.csv, with a `cut` column and a column for each flute) "
            "in at least two cutters' folders."
        )
    if len(labelled) == 1:
        raise InputError(
            f"{source}: only one cutter ({labelled[0]}) has measured wear, and accuracy can be measured "
            "only on a cutter that training has not seen. Add a second cutter with a wear table."
        )
