"""Parquet, as pandas, Spark and Dask write it."""

import re
from collections.abc import Iterator
from itertools import takewhile
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from deltaprop.io.tables.limits import PART_CELLS
from deltaprop.tabular.table import Table, by_name, is_categorical

PART_BYTES = 2**26
TEXT = "(large_)?(string|binary)"


def read_parquet(file: Any, path: Path) -> Iterator[Table]:
    from pyarrow import parquet

    options = {"buffer_size": 2**20, "pre_buffer": False, "coerce_int96_timestamp_unit": "us"}
    source = parquet.ParquetFile(file, **options)
    schema, metadata = source.schema_arrow, source.metadata
    stored = (schema.pandas_metadata or {}).get("index_columns", ())
    names = [name for name in schema.names if not re.fullmatch(r"__\w*index\w*__", name)]
    keys = {name: value for name, value in _partition_keys(path) if name not in names}
    groups = [metadata.row_group(n) for n in range(metadata.num_row_groups)]
    chunks = [group.column(n) for group in groups for n in range(group.num_columns)]
    # A text that is stored once may fill many rows, so it is left so until its part is cut.
    repeated = {c.path_in_schema for c in chunks if c.total_uncompressed_size < 4 * c.num_values}
    texts = [f.name for f in schema if f.name in repeated and re.match(TEXT, str(f.type))]
    source = parquet.ParquetFile(file, metadata=metadata, read_dictionary=texts, **options)
    size = sum(group.total_byte_size for group in groups)
    rows = min(PART_CELLS // max(len(names), 1), PART_BYTES * metadata.num_rows // (size + 1)) + 1
    done = 0
    for batch in source.iter_batches(rows, columns=names):
        for part in _of_bounded_size(pa.table(batch)):
            columns = [part[name].cast(schema.field(name).type) for name in names]
            columns += [pa.repeat(pa.scalar(key, pa.string()), len(part)) for key in keys.values()]
            row_ids = np.arange(done + 1, (done := done + len(part)) + 1)
            index = tuple(name for name in names if name in stored)
            yield Table(by_name([*names, *keys], columns), row_ids, index=index)


def _partition_keys(path: Path) -> Iterator[tuple[str, str | None]]:
    """The folders that a file lies in, if they are named like region=north."""
    folders = list(takewhile(lambda folder: "=" in folder[1:], reversed(path.parent.parts)))
    for name, _, value in (folder.partition("=") for folder in reversed(folders)):
        yield unquote(name), None if value == "__HIVE_DEFAULT_PARTITION__" else unquote(value)


def _of_bounded_size(table: Any) -> Iterator[Any]:
    values = [column.chunk(0).dictionary for column in table.columns if is_categorical(column)]
    texts = [each for each in values if re.match(TEXT, str(each.type))]
    longest_row = sum(pc.max(pc.binary_length(each)).as_py() or 0 for each in texts)
    rows = PART_BYTES // (longest_row + 1) + 1
    return (table.slice(first, rows) for first in range(0, len(table), rows))
