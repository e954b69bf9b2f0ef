"""Adds tool changes to `changes.csv`, which people edit too."""

import csv
import io
from codecs import BOM_UTF8
from pathlib import Path

from toolwear_ml.collect.disk import replacing, sync
from toolwear_ml.data.formats.encoding import decode
from toolwear_ml.errors import InputError

CHANGES_FILE = "changes.csv"


def require_appendable(root: Path) -> None:
    """Refuse a folder whose changes are in another kind of table, beside which a changes.csv would be ambiguous."""
    for path in root.iterdir():
        is_table = path.name.lower().startswith("changes.") and path.suffix.lower() in (".xlsx", ".csv", ".tsv", ".gz")
        if is_table and path.name != CHANGES_FILE:
            raise InputError(f"{path} cannot be added to. Save it as {CHANGES_FILE} instead.")


def add_change(root: Path, cutter: str, time: str, reason: str) -> None:
    """Append a row in the sheet's own order of columns, unless it is there. A column that it lacks is added."""
    # These bring in the table libraries, which the collector otherwise does without.
    from toolwear_ml.data.formats.delimited import read_table
    from toolwear_ml.data.tables.keys import CUTTER_KEYS

    require_appendable(root)
    path = root / CHANGES_FILE
    if not path.exists() or not path.read_bytes().strip():
        with replacing(path) as file:
            file.write("cutter,time,reason\n")
    text = decode(path, saved := path.read_bytes())
    lines = text.splitlines(keepends=True)
    if any(cutter in line and time in line for line in lines):
        return
    table = read_table(path, CUTTER_KEYS)
    separator, cells = table.layout.separator, [""] * table.layout.width
    if (cutter_column := table.column_named(CUTTER_KEYS)) is None:
        raise InputError(f"{path} cannot be added to. Give it the header cutter,time,reason.")
    cells[cutter_column], added = cutter, []
    for name, cell in {"time": time, "reason": reason}.items():
        if (column := table.column_named({name})) is None:
            added.append(name)
            cells.append(cell)
        else:
            cells[column] = cell
    ending = "\r\n" if "\r\n" in text else "\n"
    row = io.StringIO("" if text.endswith(("\n", "\r")) else ending, newline="")
    row.seek(0, io.SEEK_END)
    csv.writer(row, delimiter=separator, lineterminator=ending).writerow(cells)
    if not added and saved.removeprefix(BOM_UTF8) == text.encode():
        with path.open("a", encoding="utf-8", newline="") as file:
            file.write(row.getvalue())
            sync(file)
        return
    if added:
        at = next(at for at, line in enumerate(lines) if all(name in line for name in table.layout.names or ()))
        names = lines[at].rstrip("\r\n")
        lines[at] = separator.join([names.rstrip(separator), *added]) + lines[at][len(names) :]
    with replacing(path) as file:
        # Excel needs the mark to open its own sheet as UTF-8.
        file.write("" if saved == text.encode() else "\ufeff")
        file.write("".join(lines) + row.getvalue())
