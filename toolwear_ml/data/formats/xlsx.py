"""Reads an Excel workbook through openpyxl: each sheet becomes lines of tab-separated text, a line a row."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any
from zipfile import ZipFile

from openpyxl import load_workbook

from toolwear_ml.data.formats.limits import MAX_WORKBOOK_BYTES, require_within_limits
from toolwear_ml.data.formats.variable import Variable
from toolwear_ml.errors import InputError


def read(path: Path) -> Iterator[Variable]:
    with path.open("rb") as stream:
        if sum(part.file_size for part in ZipFile(stream).infolist()) > MAX_WORKBOOK_BYTES:
            raise InputError(f"{path} holds more than {MAX_WORKBOOK_BYTES >> 20} MB. Save the table as CSV.")
        results, formulas = (
            load_workbook(stream, read_only=True, data_only=worked_out, keep_links=False).worksheets
            for worked_out in (True, False)
        )
        for sheet, as_typed in zip(results, formulas, strict=True):
            rows = list(_rows(path, sheet, as_typed))
            if width := max(map(len, rows), default=0):
                yield Variable((sheet.title,), ["\t".join(row + [""] * (width - len(row))) for row in rows])


def _rows(path: Path, sheet: Any, as_typed: Any) -> Iterator[list[str]]:
    # The extent that a sheet claims is often wrong, either way.
    sheet.reset_dimensions()
    as_typed.reset_dimensions()
    width = 0
    for number, (cells, typed) in enumerate(zip(sheet.rows, as_typed.rows, strict=True), 1):
        for cell, formula in zip(cells, typed, strict=True):
            if formula.data_type == "f" and cell.value is None and cell.data_type == "n":
                raise InputError(
                    f"{path}: the formula in {sheet.title}!{formula.coordinate} has no saved result. "
                    "Open the workbook in a spreadsheet program and save it."
                )
        row = [_text(cell.value) for cell in cells]
        while row and not row[-1]:
            row.pop()
        require_within_limits(path, rows=number, columns=(width := max(width, len(row))))
        yield row


def _text(value: object) -> str:
    text = "" if value is None else " ".join(str(value).split())
    return '"' + text.replace('"', '""') + '"' if '"' in text else text
