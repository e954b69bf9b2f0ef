"""Refuses a table that parses, but that does not hold a row for each moment and a column for each channel."""

import re
from collections.abc import Collection
from itertools import pairwise

import numpy as np
import polars as pl
from numpy.typing import NDArray

from toolwear_ml.data.formats.clock import is_clock
from toolwear_ml.data.formats.delimited import Table
from toolwear_ml.data.spelling import CUT_KEYS, is_flute_name, is_key, is_missing, is_number, is_time_name, listed
from toolwear_ml.errors import InputError

_AS_COLUMNS = "Export it again with a column for each channel and a row for each sample."
_TAG_KEYS = frozenset(
    kind + suffix
    for kind in ("channel", "signal", "sensor", "tag", "variable", "dataitem", "field", "metric", "parameter")
    for suffix in ("", "name", "id")
) | {"name"}
_VALUE_KEYS = frozenset({"value", "wert", "reading"})
_FLAGS = frozenset({"true", "false", "on", "off"})
_ACCOUNTING_NEGATIVE = re.compile(r"\(\d[\d.,]*\)|\d[\d.,]*-")
_WRITTEN_TIME = re.compile(r"\d+([-/.])\d\d?\1\d+|(\d+(:\d+)+|\d{6})([.,]\d+)?|^[\d.,]+ ?[mu]?s$")
_FREQUENCY_KEYS = frozenset({"frequency", "freq", "frequenz"})
_SAMPLED_ROWS = 200


def require_samples(table: Table) -> None:
    """Refuse a table of another kind than a cut's signal."""
    _refuse_table_of_cuts(table)
    path, names = table.path, table.layout.names
    head = table.cells.head(_SAMPLED_ROWS)
    if names is None and head.width >= 64 and len(head) <= 32:
        raise InputError(
            f"{path} has {len(head)} rows of {head.width:,} values: its channels are saved as rows. {_AS_COLUMNS}"
        )
    if (tag := _tag_column(table)) is not None:
        tags = listed(table.cells.to_series(tag).unique(maintain_order=True), 4)
        raise InputError(f"{path} has a row for each reading, of {tags} in column {table.label(tag)}. {_AS_COLUMNS}")
    if names is None and table.layout.title and _is_wrapped(table):
        raise InputError(f"{path} seems to hold one channel, written {head.width} samples to a line. {_AS_COLUMNS}")
    if names and is_key(names[0], _FREQUENCY_KEYS) and is_clock(table.numbers(0)[0]):
        raise InputError(f"{path} is a spectrum over {names[0]}, not a signal over time. {_AS_COLUMNS}")


def refuse_second_header(table: Table, broken: NDArray[np.bool_]) -> None:
    """Refuse `broken` rows that start another block of samples, which may be of other channels."""
    if table.repeats_header:
        return
    layout, rows = table.layout, np.flatnonzero(broken)[:_SAMPLED_ROWS].tolist()
    known = {_word(cell) for cell in (*(cells[0] for _, cells in layout.title), *(layout.names or ())[:1])} - {""}
    words = {row: _word(str(table.cells.item(row, 0))) for row in rows}
    for row, word in words.items():
        labels_follow = len({words.get(row + step, "") for step in range(3)} - {""}) == 3
        if word in known or labels_follow or is_time_name(str(table.cells.item(row, 0))):
            raise InputError(
                f"{table.at(row)} starts a header among the samples. Export one block of samples to a file."
            )


def refuse_numbers_as_text(table: Table, column: int) -> None:
    """Refuse a column of text that holds samples. Without names, leaving it out would shift the other channels."""
    cells = [cell for cell in table.cells.to_series(column).head(_SAMPLED_ROWS) if not is_missing(cell)]
    if cells and all(map(_ACCOUNTING_NEGATIVE.fullmatch, cells)):
        remedy = "Write negative numbers with a minus in front."
    elif table.layout.names is None and len(set(cells)) > 1 and all(map(_has_a_decimal, cells)):
        remedy = "Write plain numbers with a separator between them, or name the columns in a header."
    else:
        return
    raise InputError(f"{table.path}: column {table.label(column)} holds values such as {cells[0][:40]!r}. {remedy}")


def _has_a_decimal(cell: str) -> bool:
    return re.search(r"\d[.,]\d", _WRITTEN_TIME.sub("", cell)) is not None


def _word(cell: str) -> str:
    """Return a label without its digits, so that `Block 2` is `Block 1`. A value gives nothing."""
    return "" if is_number(cell) or is_missing(cell) or cell[0].isdigit() else re.sub(r"[\W\d]", "", cell)


def _refuse_table_of_cuts(table: Table) -> None:
    names, cut_column = table.layout.names or (), table.column_named(CUT_KEYS)
    named_wear = re.search(r"wear\D*$", table.path.name, re.I) and not names
    if named_wear or (names and sum(map(is_flute_name, names)) * 2 >= len(names)):
        kind = "a wear table"
    elif cut_column is not None and table.cells.to_series(cut_column).n_unique() > 1:
        kind = "a wear table" if "wear" in table.path.name.lower() else "a table with a row for each cut"
    else:
        return
    raise InputError(
        f"{table.path} is {kind}, not a cut's signal. Give a file of sensor samples, or the data folder, "
        "where a cutter's wear goes in wear.csv and its per-cut statistics in summary.csv."
    )


def _tag_column(table: Table) -> int | None:
    """Return the column that says which channel each row's value is of."""
    if _named(table, _VALUE_KEYS):
        for at in _named(table, _TAG_KEYS):
            if 1 < table.cells.to_series(at).n_unique() <= len(table.cells) / 2:
                return at
    for at, cells in enumerate(table.cells.head(_SAMPLED_ROWS)):
        words = [cell for cell in cells if _word(cell)] if cells.dtype == pl.String else []
        if not {word.lower() for word in words} <= _FLAGS and (
            _takes_turns(words, len(cells)) or _shares_times(table, at)
        ):
            return at
    return None


def _named(table: Table, keys: Collection[str]) -> list[int]:
    return [at for at, name in enumerate(table.layout.names or ()) if is_key(name, keys)]


def _takes_turns(words: list[str], rows: int) -> bool:
    """Return whether a few words keep their order and change on most rows, which a machine's state does not."""
    distinct, pairs = set(words), pairwise(words)
    changes = [pair for pair in pairs if pair[0] != pair[1]]
    in_order = len(set(changes)) <= 2 * len(distinct)
    return in_order and 4 * len(distinct) <= rows and len(changes) > 0.75 * rows


def _shares_times(table: Table, column: int) -> bool:
    """Return whether each of the column's words has about one row at every time."""
    times = [at for at, name in enumerate(table.layout.names or ()) if is_time_name(name) and at != column]
    if not times or not 1 < (words := table.cells.to_series(column).n_unique()) <= len(table.cells) / 8:
        return False
    rows, pairs = len(table.cells), table.cells[:, [*times, column]]
    return words * table.cells[:, times].n_unique() <= 1.1 * rows and pairs.n_unique() == rows


def _is_wrapped(table: Table) -> bool:
    """Return whether each value follows the one before it, over line ends too, far closer than the one above it."""
    if table.layout.width < 3 or len(table.cells) < 32:
        return False
    head = table.rows_where(np.arange(len(table.cells)) < _SAMPLED_ROWS)
    values = np.column_stack([head.numbers(at)[0] for at in range(table.layout.width)])[:-1]
    if not (np.abs(values) < 1e30).all():
        return False
    along, over_ends = np.abs(np.diff(values)).mean(), np.abs(values[1:, 0] - values[:-1, -1]).mean()
    return bool(2 * max(along, over_ends) < np.abs(np.diff(values, axis=0)).mean())
