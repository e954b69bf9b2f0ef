"""What is wrong with a request, in a few words that do not quote it."""

from typing import TypeVar

import pandas as pd
from pydantic import BaseModel, ValidationError

from toolwear_ml.errors import InputError

MOST_CHARACTERS = 500

Parsed = TypeVar("Parsed", bound=BaseModel)


def parsed(kind: type[Parsed], inputs: object) -> list[Parsed]:
    """Return a list's objects, or a frame's rows, as requests. InputError names the first field that is wrong."""
    if isinstance(inputs, pd.DataFrame):
        inputs = [row.dropna().to_dict() for _, row in inputs.astype(object).iterrows()]
    if not isinstance(inputs, list):
        raise InputError('Send {"inputs": [...]}, a list with one object for each cut to be answered.')
    requests = []
    for number, each in enumerate(inputs):
        try:
            requests.append(kind.model_validate(each))
        except ValidationError as error:
            first = error.errors(include_url=False, include_context=False, include_input=False)[0]
            place = "".join(f"[{part}]" if isinstance(part, int) else f".{part}" for part in (number, *first["loc"]))
            raise InputError(f"`inputs{place}`: {first['msg']}.") from None
    return requests


def brief(message: str) -> str:
    """Return a message without its middle if it is long, as one that names a caller's own fields can be."""
    half = MOST_CHARACTERS // 2 - 1
    return message if len(message) <= MOST_CHARACTERS else f"{message[:half]}…{message[-half:]}"
