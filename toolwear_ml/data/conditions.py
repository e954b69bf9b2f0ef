"""Reads conditions.csv: cutting conditions by cutter or by cut."""

from pathlib import Path

import numpy as np
import pandas as pd

from toolwear_ml.data.delimited import Table, read_table
from toolwear_ml.data.keyed import cut_numbers, refuse_long_rows, rows_by_key
from toolwear_ml.data.records import Fault
from toolwear_ml.data.spelling import CUT_KEYS, is_missing, is_number, listed, name_key, snake_case
from toolwear_ml.errors import InputError

_CUTTER_KEYS = frozenset({"cutter", "cutterid", "cuttername"})
_POSITIVE = ("spindle_rpm",)


def read_conditions(path: Path, cuts: pd.MultiIndex) -> tuple[pd.DataFrame, list[Fault]]:
    """A row for each of `cuts`. A row without a cut number fills in for all of its cutter's cuts."""
    table = read_table(path, _CUTTER_KEYS)
    refuse_long_rows(table)
    cutter_column, cut_column = table.column_named(_CUTTER_KEYS), table.column_named(CUT_KEYS)
    if cutter_column is None:
        raise InputError(f"{path} has no `cutter` column. Give it a header such as cutter,cut,spindle_rpm.")
    values = _condition_columns(table, skip=(cutter_column, cut_column))
    if values.columns.empty:
        return pd.DataFrame(index=cuts), []
    cutters = list(cuts.unique("cutter"))
    written = [_cutter_meant(name, cutters) for name in table.texts(cutter_column)]
    numbers = [None] * len(written) if cut_column is None else cut_numbers(table, cut_column)
    keys = [(name, cut) if name else None for name, cut in zip(written, numbers, strict=True)]
    rows = rows_by_key(
        table, keys, values.to_numpy(object), "cutter" if cut_column is None else "cutter and cut"
    )

    def pick(chosen: list[int]) -> pd.DataFrame:
        return values.reindex(chosen).set_axis(cuts)

    own = pick([rows.get(key, -1) for key in cuts])
    conditions = own.where(own.notna(), pick([rows.get((cutter, None), -1) for cutter, _ in cuts]))
    faults = list(table.faults)
    for cutter, lacking in conditions.isna().groupby(level="cutter"):
        if lacking.any(axis=None):
            which = listed(lacking.index[lacking.any(axis=1)].get_level_values("cut"))
            message = f"{path} gives {cutter} no {listed(lacking.columns[lacking.any()])} for cut {which}."
            faults.append(Fault("missing_conditions", message, str(cutter)))
    return conditions, faults


def _cutter_meant(written: str, cutters: list[str]) -> str:
    if written in cutters:
        return written
    # A spreadsheet turns the name 007 into 7.
    alike = [name for name in cutters if name_key(name).lstrip("0") == name_key(written).lstrip("0")]
    return alike[0] if written and len(alike) == 1 else written


def _condition_columns(table: Table, skip: tuple[int | None, ...]) -> pd.DataFrame:
    columns: dict[str, pd.Series] = {}
    for at, written in enumerate(table.layout.names or ()):
        name, texts = snake_case(written), table.texts(at)
        filled = [text for text in texts if not is_missing(text)]
        if at in skip or not name or not filled or name.startswith("unnamed_"):
            continue
        if name in columns or name == "wear_um":
            raise InputError(f"{table.path}: the column name {written!r} is taken. Rename or remove it.")
        if name in ("minutes", *_POSITIVE) or 2 * sum(map(is_number, filled)) > len(filled):
            numbers = table.strict_numbers(at)
            if (wrong := numbers <= 0 if name in _POSITIVE else (numbers < 0) & (name == "minutes")).any():
                row = int(wrong.argmax())
                raise InputError(
                    f"{table.at(row)}: {name} cannot be {texts[row]}. Correct or empty the cell."
                )
            columns[name] = pd.Series(numbers)
        else:
            first: dict[str, str] = {}
            spelt = [
                np.nan if is_missing(text) else first.setdefault(snake_case(text), text) for text in texts
            ]
            columns[name] = pd.Series(spelt, dtype=object)
    return pd.DataFrame(columns)
