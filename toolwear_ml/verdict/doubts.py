"""What stands between a tool and `keep`."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.typing import NDArray

Rows = slice | NDArray[np.intp] | list[int]


@dataclass(frozen=True)
class Doubt:
    """On these rows of a tool's history the verdict is at least `verdict`, for this reason.

    With `is_unheard`, the signals of those cuts are kept from the estimate.
    """

    rows: Rows
    reason: str
    verdict: Literal["inspect", "replace"] = "inspect"
    is_unheard: bool = False
