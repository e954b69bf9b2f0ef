"""What the tables of a data folder share: a row is about a cutter or a cut, and may be written twice."""

import re
import unicodedata
from collections import Counter
from collections.abc import Collection, Hashable, Iterable, Sequence
from functools import cache, lru_cache
from typing import TypeVar

import numpy as np
import pandas as pd

from toolwear_ml.data.formats.delimited import Table
from toolwear_ml.data.spelling import is_number, listed
from toolwear_ml.errors import InputError
from toolwear_ml.records import Fault

Key = TypeVar("Key", bound=Hashable)
# In the order in which a column is taken to name the cutter.
_CUTTER_COLUMNS = ({"cutter", "cutterid", "cuttername"}, {"pocket"}, {"tool", "toolno", "toolnumber", "toolid"})
CUTTER_KEYS = frozenset().union(*_CUTTER_COLUMNS)
_GROUPED = re.compile(r"([1-9]\d{0,2})[.,](\d{3})")


def long_rows(table: Table) -> dict[int, str]:
    """Return what is wrong in each row that has more cells than the header has names."""
    return {
        int(np.searchsorted(table.lines, line)): f"{table.path}, {table.line_word} {line} has {cells} cells under "
        f"{table.layout.width} column names. "
        "Give every column one name, and with decimal commas separate columns by semicolons."
        for line, cells in table.ragged.items()
        if cells > table.layout.width
    }


def refuse_long_rows(table: Table) -> None:
    """Refuse a table that has such a row."""
    for message in long_rows(table).values():
        raise InputError(message)


def readable_cut_numbers(table: Table, column: int) -> tuple[list[int | None], dict[int, str]]:
    """Return each row's cut number, or None, and what is wrong in each row that holds something else."""
    values, unreadable = (part.copy() for part in table.numbers(column))
    for row, number in _grouped_numbers(table.texts(column)).items():
        values[row], unreadable[row] = number, np.isnan(number)
    whole = (values >= 0) & (values < 2**53) & (values == np.floor(values))
    wrong = {
        row: f"{table.at(row)}: {table.cells.item(row, column)[:40]!r} is not a cut number. "
        "Write the whole number that ends the cut's file name, or remove the row."
        for row in np.flatnonzero(unreadable | ~(whole | np.isnan(values))).tolist()
    }
    return [int(value) if is_whole else None for value, is_whole in zip(values, whole, strict=True)], wrong


def _grouped_numbers(cells: list[str]) -> dict[int, float]:
    """Return the number in each row that has one like `1,310`, where the mark can only set off thousands.

    `1.000` is 1000 beside such a number, and 1 where every row has three decimals. Otherwise it is NaN.
    """
    grouped = {row: found for row, found in enumerate(map(_GROUPED.fullmatch, cells)) if found}
    if any(found[2] != "000" for found in grouped.values()):
        has_decimals = any(re.fullmatch(r"0[.,]\d+|\d+[.,](\d\d?|\d{4,})", cell) for cell in cells)
        return {} if has_decimals else {row: float(found[1] + found[2]) for row, found in grouped.items()}
    numbers = list(filter(is_number, cells))
    all_decimals = len(numbers) > 1 and all(cell.endswith((".000", ",000")) for cell in numbers)
    return {} if all_decimals else dict.fromkeys(grouped, np.nan)


def cutter_column(table: Table) -> int | None:
    return next((at for keys in _CUTTER_COLUMNS if (at := table.column_named(keys)) is not None), None)


def cutters_of_rows(table: Table, cutters: list[str]) -> list[str] | None:
    """Return the folder's name for each row's cutter, or the name as written where no folder has it.

    A pocket may go without its machine where that is in a `machine` column, or where no other machine has one so named.
    None if the table has no column for the cutter.
    """
    if (column := cutter_column(table)) is None:
        return None
    written = table.texts(column)
    machines = [""] * len(written) if (at := table.column_named({"machine"})) is None else table.texts(at)
    exact = set(written) & set(cutters)
    alike = _unique((_loosely(name), name) for name in cutters if name not in exact) | {name: name for name in exact}
    nested = _unique((_loosely(name), name) for name in cutters if "/" in name)
    lone = _unique((_loosely(name).rpartition("/")[2], name) for name in cutters if "/" in name)

    @cache
    def meant(machine: str, name: str) -> str:
        if machine and (pocket := nested.get(_loosely(f"{machine}/{name}"))):
            return pocket
        found = alike.get(name) or alike.get(_loosely(name)) or (not machine and lone.get(_loosely(name)))
        return found or (f"{machine}/{name}" if machine and name and nested and "/" not in name else name)

    return list(map(meant, machines, written))


def _unique(pairs: Iterable[tuple[str, str]]) -> dict[str, str]:
    """Return the name for each key that stands for only one."""
    named = set(pairs)
    counts = Counter(key for key, _ in named)
    return {key: name for key, name in named if counts[key] == 1}


@lru_cache(maxsize=2**14)
def _loosely(name: str) -> str:
    # A spreadsheet turns the name 007 into 7, and macOS writes accents in folder names its own way.
    parts = re.split(r"[/\\]", "".join(unicodedata.normalize("NFKC", name).casefold().split()).strip("/\\"))
    return re.sub(r"(?<![\d.,])0+(?=\d)", "", "/".join(parts))


def may_mean(names: Iterable[str], cutters: Collection[str]) -> dict[str, list[str]]:
    """Return, for each name that no folder has, the cutters of which it may be a slip.

    Those are its pockets, or have the same numbers and letters more or fewer. Another number is another tool, whose
    folder may have gone.
    """

    @cache
    def spelt(name: str) -> tuple[list[str], str]:
        text = _loosely(re.sub(r"(?<=\d)o(?![a-z])|(?<=[a-z])o(?=\d)", "0", name, flags=re.IGNORECASE))
        return re.findall(r"\d+", text), re.sub(r"[\W\d_]", "", text)

    def is_slip(name: str, cutter: str) -> bool:
        (numbers, letters), (theirs, others) = spelt(name), spelt(cutter)
        fewer, more = sorted((letters, others), key=len)
        same_numbers = numbers == theirs[-len(numbers) :] and bool(numbers or 0 < len(more) - 1 <= len(fewer))
        rest = iter(more)
        is_its_machine = _loosely(cutter).startswith(f"{_loosely(name)}/")
        return is_its_machine or (same_numbers and all(letter in rest for letter in fewer))

    unknown = {name for name in names if name and name not in cutters}
    close = {name: sorted(cutter for cutter in cutters if is_slip(name, cutter)) for name in unknown}
    return {name: found for name, found in close.items() if found}


def slip_message(table: Table, row: int, name: str, cutters: list[str]) -> str:
    return f"{table.at(row)}: there is no cutter {name}. Name the one meant ({listed(cutters)}), or remove the row."


def unknown_cutters(table: Table, names: list[str], cutters: Collection[str]) -> list[Fault]:
    """Return a fault for each name in the rows that no folder has."""
    lines: dict[str, list[int]] = {}
    for name, line in zip(names, table.lines.tolist(), strict=True):
        if name and name not in cutters:
            lines.setdefault(name, []).append(line)
    places = [f"{name[:40]} ({table.line_word} {listed(own, 3)})" for name, own in lines.items()]
    message = f"{table.path} names {listed(places)}, of which there is no folder of cuts."
    return [Fault("unknown_cutter", message)] if lines else []


def rows_by_key(
    table: Table, keys: Sequence[Key | None], rows: Iterable[Sequence[object]], key_name: str
) -> dict[Key, int]:
    """Return the row that speaks for each key. Blank rows say nothing, and repeats must agree."""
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
