"""What wear, conditions and summary tables share: a row is about a cut, and may be written twice."""

from collections.abc import Hashable, Iterable, Sequence
from typing import TypeVar

import numpy as np
import pandas as pd

from toolwear_ml.data.delimited import Table
from toolwear_ml.errors import InputError

Key = TypeVar("Key", bound=Hashable)


def refuse_long_rows(table: Table) -> None:
    for line, cells in table.ragged.items():
        if cells > table.layout.width:
            raise InputError(
                f"{table.path}, {table.line_word} {line} has {cells} cells under {table.layout.width} column names. "
                "Give every column one name, and with decimal commas separate columns by semicolons."
            )


def cut_numbers(table: Table, column: int) -> list[int | None]:
    """None where the cell is empty."""
    values, unreadable = table.numbers(column)
    whole = (values >= 0) & (values < 2**53) & (values == np.floor(values))
    if (wrong := unreadable | ~(whole | np.isnan(values))).any():
        row = int(wrong.argmax())
        raise InputError(
            f"{table.at(row)}: {table.texts(column)[row][:40]!r} is not a cut number. "
            "Write the whole number that ends the cut's file name, or remove the row."
        )
    return [None if np.isnan(value) else int(value) for value in values]


def rows_by_key(
    table: Table, keys: Sequence[Key | None], rows: Iterable[Sequence[object]], key_name: str
) -> dict[Key, int]:
    """The row that speaks for each key. Blank rows say nothing, and repeats must agree."""
    chosen: dict[Key, tuple[int, list[object]]] = {}
    for row, (key, cells) in enumerate(zip(keys, rows, strict=True)):
        values = [None if pd.isna(cell) else cell for cell in cells]
        if all(value is None for value in values):
            continue
        if key is None:
            raise InputError(f"{table.at(row)} has values but no {key_name}. Fill it in, or remove the row.")
        first, known = chosen.setdefault(key, (row, values))
        if known != values:
            raise InputError(
                f"{table.at(row)} repeats the {key_name} of {table.line_word} {table.lines[first]} with other values. "
                "Keep the right row and remove the other."
            )
    return {key: row for key, (row, _) in chosen.items()}
