"""The columns of a long recording that count its parts or name its tool."""

import re
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np
import polars as pl

from toolwear_ml.data.formats.delimited import Table
from toolwear_ml.data.spelling import MISSING, name_key, split_unit

_NUMBERED = r"(count(er)?|cnt|no|nr|num(ber)?|id|index)?"
_COUNTER_NAME = re.compile(rf"(cut|part|piece|workpiece|cycle)s?{_NUMBERED}(act(ual)?)?|counter")
_TOOL_NAME = re.compile(rf"(active|current)?tool({_NUMBERED}|name)|t(no|nr|number|code)")
_TOOL_NUMBER = re.compile(r"t?\s*(\d{1,18})", re.IGNORECASE)
NO_TOOL = "T00"


class Marks(NamedTuple):
    """The counter's value and the tool's name. None is unknown."""

    counter: str | None = None
    tool: str | None = None

    def after(self, earlier: "Marks") -> "Marks":
        return Marks(self.counter or earlier.counter, self.tool or earlier.tool)


@dataclass(frozen=True)
class MarkColumns:
    """The places of such columns. Of several counters, the first counts."""

    counters: tuple[int, ...]
    tools: tuple[int, ...]

    @classmethod
    def of(cls, head: Table) -> Self:
        names = [name_key(split_unit(name)[0]) for name in head.layout.names or ()]
        # An accelerometer on the tool may be called `tool`.
        whole = [at for at in range(len(names)) if not np.nan_to_num(np.modf(head.numbers(at)[0])[0]).any()]
        counters, tools = ([at for at in whole if kind.fullmatch(names[at])] for kind in (_COUNTER_NAME, _TOOL_NAME))
        return cls(tuple(counters), tuple(tools))

    def __bool__(self) -> bool:
        return bool(self.counters or self.tools)

    def hidden_in(self, table: Table) -> Table:
        """Return the table with these columns named as row numbers are, which are no channels."""
        if not self or not table.layout.names:
            return table
        names = tuple("row" if at in self.counters + self.tools else name for at, name in enumerate(table.layout.names))
        return replace(table, layout=replace(table.layout, names=names))

    def changes_in(self, table: Table) -> list[tuple[int, Marks]]:
        """Return each row whose marks are not those of the row before, with them. An empty cell changes nothing."""
        if not self or table.cells.is_empty():
            return []
        frame = pl.DataFrame({"counter": _texts(table, self.counters), "tool": _texts(table, self.tools)})
        changed = pl.any_horizontal(pl.all().ne_missing(pl.all().shift()))
        rows = frame.with_columns(changed=changed).with_row_index().filter("changed").rows()
        return [(row, Marks(counter, tool and _tool_name(tool))) for row, counter, tool, _ in rows]


def _texts(table: Table, columns: tuple[int, ...]) -> pl.Series:
    if not columns:
        return pl.repeat(None, len(table.cells), dtype=pl.String, eager=True)
    text = table.cells.to_series(columns[0]).cast(pl.String).str.strip_chars().str.replace(r"^(\d+)[.,]0*$", "${1}")
    return text.set(text.str.to_lowercase().is_in(MISSING).fill_null(False), None).forward_fill()


def _tool_name(cell: str) -> str:
    """`5` and `T5` are both `T05`. Any other text is kept as far as a folder's name could hold it."""
    found = _TOOL_NUMBER.fullmatch(cell)
    return f"T{int(found[1]):02d}" if found else re.sub(r"[^\w .+-]|^\.", "_", cell[:60])
