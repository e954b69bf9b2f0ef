"""Lines up a binary file's variables as one table of samples."""

import math
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from toolwear_ml.data.formats.delimited import Table
from toolwear_ml.data.formats.limits import require_within_limits
from toolwear_ml.data.formats.text_layout import TextLayout
from toolwear_ml.data.formats.variable import Variable
from toolwear_ml.data.spelling import is_time_name, listed, name_key
from toolwear_ml.errors import InputError
from toolwear_ml.records import Fault

Series = tuple[Variable, NDArray[Any]]

_RATE_NAME = re.compile(r"(fs|sr|sampl(e|ing)(rate|freq(uency)?))(hz)?")
_STEP_NAME = re.compile(r"dt|wfincrement")
_NAMES_NAME = re.compile(r"(channel|column)(s|names|labels)|names|labels|block\d+items")
_UNIT_NAME = re.compile(r"units?|unitstring")


def table_of(path: Path, variables: list[Variable]) -> Table:
    """Return the variables that hold samples, a column for each channel."""
    series, faults = _series(path, variables)
    rate, rows = _stated_rate(path, variables), max(len(values) for _, values in series)
    require_within_limits(path, rows=rows, columns=sum(values.shape[1] for _, values in series))
    faults += _uneven_lengths(path, series, rows)
    # Time goes last, so that only a matrix's own first column can be taken for a clock.
    series.sort(key=lambda each: is_time_name(each[0].name))
    leaves = [name_key(variable.name) for variable, _ in series if not is_time_name(variable.name)]
    names, units, columns = [], [], []
    for variable, values in series:
        own = variable.label if leaves.count(name_key(variable.name)) > 1 else variable.name
        count = values.shape[1]
        numbered = [f"{own}_{number + 1}" for number in range(count)]
        names += [own] if count == 1 else _column_names(variable, count, variables) or numbered
        units += [_unit(variable, variables)] * count
        columns += [pl.Series(column.astype(float, copy=False)) for column in values.T]
    lone_matrix = len(leaves) == 1 and names[0] == f"{series[0][0].name}_1"
    padded = {
        str(at): c if len(c) == rows else c.extend_constant(np.nan, rows - len(c)) for at, c in enumerate(columns)
    }
    layout = TextLayout("", False, (), tuple(names), tuple(units), 1, ())
    by_position = lone_matrix or names == [str(number) for number in range(len(names))]
    return Table(
        path, layout, pl.DataFrame(padded), np.arange(1, rows + 1), {}, tuple(faults), "row", rate, by_position
    )


def _series(path: Path, variables: list[Variable]) -> tuple[list[Series], list[Fault]]:
    """Return the variables that hold samples, as `(samples, columns)`. Single numbers and words only describe them."""
    data = [variable for variable in variables if not variable.is_attribute]
    arrays = [(variable, variable.values) for variable in data if isinstance(variable.values, np.ndarray)]
    arrays = [(variable, values) for variable, values in arrays if values.ndim]
    longest = max((max(values.shape) for _, values in arrays if values.ndim <= 2 and values.size), default=0)
    series, unused = [], []
    for variable, values in arrays:
        if values.ndim <= 2 and values.size and 100 * max(values.shape) > longest:
            upright = values.reshape(len(values), -1)
            series.append((variable, upright if len(upright) >= upright.shape[1] else upright.T))
        else:
            unused.append(f"{variable.label} ({' × '.join(map(str, values.shape))} values)")
    for variable in data:
        is_words = isinstance(variable.values, list) and len(variable.values) > 1
        if variable.values is None or (is_words and not _NAMES_NAME.fullmatch(name_key(variable.name))):
            unused += [] if is_time_name(variable.name) else [f"{variable.label} (no plain numbers)"]
    if not series:
        raise InputError(
            f"{path} holds no series of samples{', only ' + listed(unused) if unused else ''}. "
            "Save each channel as a plain array of numbers."
        )
    message = f"{path}: {listed(unused)} is not read, being no series of {longest:,} samples."
    return series, [Fault("unused_columns", message)] if unused else []


def _uneven_lengths(path: Path, series: list[Series], rows: int) -> list[Fault]:
    short = {variable.label: len(values) for variable, values in series if len(values) < rows}
    if not short:
        return []
    longest = next(variable.label for variable, values in series if len(values) == rows)
    others = listed(f"{label} has {length:,}" for label, length in short.items())
    cause = f"{path}: {longest} has {rows:,} samples, but {others}."
    if min(short.values()) < 0.9 * rows:
        raise InputError(f"{cause} Export the channels of one cut, at one sample rate.")
    return [Fault("uneven_channels", f"{cause} They are taken to start together, and the rest counts as missing.")]


def _stated_rate(path: Path, variables: list[Variable]) -> float | None:
    rates = dict(_rates(variables))
    if rates and not math.isclose(min(rates.values()), max(rates.values()), rel_tol=1e-3):
        first_of_each = {rate: label for label, rate in reversed(rates.items())}
        stated = listed(f"{rate:g} Hz in {label}" for rate, label in sorted(first_of_each.items()))
        raise InputError(f"{path} states several sample rates: {stated}. Export its channels at one rate.")
    return next(iter(rates.values()), None)


def _rates(variables: list[Variable]) -> Iterator[tuple[str, float]]:
    for variable in variables:
        key, values = name_key(variable.name), variable.values
        if (_RATE_NAME.fullmatch(key) or _STEP_NAME.fullmatch(key)) and values is not None and np.size(values) == 1:
            text = str(np.ravel(values)[0]).lower().removesuffix("hz").strip()
            if 1e-12 < (number := pl.Series([text]).cast(pl.Float64, strict=False).fill_null(0).item()) < 1e12:
                yield variable.label, float(f"{1 / number if _STEP_NAME.fullmatch(key) else number:.7g}")


def _column_names(matrix: Variable, count: int, variables: list[Variable]) -> list[str] | None:
    """Return a list of as many names, on the matrix or else beside it, if it can be meant for no other matrix."""
    alike = [
        other
        for other in variables
        if isinstance(other.values, np.ndarray) and other.values.ndim == 2 and min(other.values.shape) == count
    ]
    for owner in (matrix.place, matrix.place[:-1], ()) if len(alike) == 1 else (matrix.place,):
        for words in _words(owner, _NAMES_NAME, variables):
            if len(words) == count:
                return words
    return None


def _unit(series: Variable, variables: list[Variable]) -> str:
    return " ".join(next(_words(series.place, _UNIT_NAME, variables), [])) if is_time_name(series.name) else ""


def _words(owner: tuple[str, ...], name: re.Pattern[str], variables: list[Variable]) -> Iterator[list[str]]:
    for each in variables:
        if each.place[:-1] == owner and isinstance(each.values, list) and name.fullmatch(name_key(each.name)):
            yield each.values
