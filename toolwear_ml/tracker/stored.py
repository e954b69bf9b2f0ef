"""The base of the tracker's fitted parts: immutable, and exact through JSON."""

from typing import Annotated

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel, ConfigDict, PlainSerializer, PlainValidator

Array = Annotated[
    NDArray[np.float64],
    # One memory order, so that sums round the same way before and after saving.
    PlainValidator(lambda values: np.ascontiguousarray(values, dtype=np.float64)),
    PlainSerializer(lambda values: values.tolist()),
]
Indices = Annotated[
    NDArray[np.intp],
    PlainValidator(lambda values: np.asarray(values, dtype=np.intp)),
    PlainSerializer(lambda values: values.tolist()),
]
Mask = NDArray[np.bool_]


class Stored(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")
