"""Which operation each cut is."""

import re

import pandas as pd

OPERATION = "operation"
UNNAMED = ""

_WHOLE_NUMBER = re.compile(r"0*(\d+)(\.0*)?")


def operation_names(labels: pd.DataFrame) -> pd.Series:
    """Return each cut's operation as text, or `UNNAMED`. Case does not count, and 10, 10.0 and `010` are one."""
    given = labels.get(OPERATION, pd.Series(None, labels.index, dtype=object))
    return (
        given.map({value: _name(value) for value in given.dropna().unique()})
        .astype(object)
        .where(given.notna(), UNNAMED)
    )


def carried_on(names: pd.Series) -> pd.Series:
    """Return the operation that each cut's tool last named."""
    named = names != UNNAMED
    return names.groupby([names.index.get_level_values("cutter"), named.groupby("cutter").cumsum()]).transform("first")


def _name(value: object) -> str:
    text = " ".join(str(value).split()).lower()
    return number[1] if (number := _WHOLE_NUMBER.fullmatch(text)) else text
