"""Reads Parquet through Arrow."""

import json
from collections.abc import Iterator
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from toolwear_ml.data.formats.limits import require_within_limits
from toolwear_ml.data.formats.variable import Variable, attributes_of, variable_of

_OTHER_NUMBERS = (pa.types.is_integer, pa.types.is_boolean, pa.types.is_decimal, pa.types.is_null)


def read(path: Path) -> Iterator[Variable]:
    with path.open("rb") as stream:
        file = pq.ParquetFile(stream, page_checksum_verification=True, pre_buffer=False)
        about = file.metadata
        size = sum(about.row_group(at).total_byte_size for at in range(about.num_row_groups))
        require_within_limits(path, size=size, rows=about.num_rows, columns=about.num_columns)
        table = file.read(use_threads=False)
    stated = {key.decode(errors="replace"): value for key, value in (about.metadata or {}).items()}
    of_pandas = json.loads(stated.get("PANDAS_ATTRS", "{}"))
    yield from attributes_of((), stated | {key: str(value) for key, value in of_pandas.items()})
    for name, column in zip(table.column_names, table.columns, strict=True):
        if pa.types.is_timestamp(column.type) or pa.types.is_duration(column.type):
            yield variable_of((name,), column.to_numpy())
        elif pa.types.is_floating(column.type):
            yield Variable((name,), column.to_numpy())
        elif any(is_a(column.type) for is_a in _OTHER_NUMBERS):
            yield Variable((name,), column.cast(pa.float64(), safe=False).to_numpy())
        else:
            yield Variable((name,), None)
