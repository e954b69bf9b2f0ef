"""What every binary format is read into."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

Place = tuple[str, ...]


@dataclass(frozen=True)
class Variable:
    """`place` is its groups, then its name. `values` are real numbers, words, or None for anything else."""

    place: Place
    values: NDArray[Any] | list[str] | None
    is_attribute: bool = False

    @property
    def name(self) -> str:
        return self.place[-1]

    @property
    def label(self) -> str:
        return "/".join(self.place)


def variable_of(place: Place, content: object, is_attribute: bool = False) -> Variable:
    values = np.asarray(content)
    if values.dtype.kind in "biuf":
        return Variable(place, values.squeeze(), is_attribute)
    if values.dtype.kind in "mM" and values.size > 1:
        start = values[np.isnat(values).argmin()]
        return Variable((*place[:-1], "time [s]"), (values - start) / np.timedelta64(1, "s"), is_attribute)
    if values.dtype.kind in "SUO" and values.size <= 4096 and all(isinstance(v, str | bytes) for v in values.flat):
        words = [v.decode(errors="replace") if isinstance(v, bytes) else str(v) for v in values.flat]
        return Variable(place, [word.strip() for word in words], is_attribute)
    return Variable(place, None, is_attribute)


def attributes_of(place: Place, attributes: Mapping[str, Any]) -> Iterator[Variable]:
    return (variable_of((*place, name), value, is_attribute=True) for name, value in attributes.items())
