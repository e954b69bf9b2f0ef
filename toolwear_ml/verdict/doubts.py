"""What stands between a tool and `keep`."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.typing import NDArray

Rows = slice | NDArray[np.intp] | list[int]


@dataclass(frozen=True)
class Doubt:
    """On these rows of a tool's history the verdict is at least `verdict`, for this reason."""

    rows: Rows
    reason: str
    verdict: Literal["inspect", "replace"] = "inspect"
