"""Writing columns of results, part by part."""

import gzip
import sys
from collections.abc import Iterable
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from deltaprop.support.terminal import printable
from deltaprop.support.writing import atomically
from deltaprop.tabular.table import as_text

FORMULA = r"^(\s*[=+\-@＝＋－＠]|[\t\r])"
SIGNED_NUMBER = r"^\s*[-+][.,]?\d[\d., ]*([eE][-+]?\d+)?%?\s*$"


def write_parts(parts: Iterable[dict[str, Any]], path: Path | None) -> None:
    """As CSV, unless the suffix is .tsv or .parquet. A last .gz compresses it."""
    suffixes = [suffix.lower() for suffix in path.suffixes[-2:]] if path else []
    last = suffixes[-1] if suffixes else ""
    if last in (".xlsx", ".xls", ".ods", ".json") or suffixes == [".parquet", ".gz"]:
        raise ValueError(
            f"{path} cannot be written. The formats are .csv, .tsv (or their .gz) and .parquet."
        )
    with ExitStack() as stack:
        file: Any = stack.enter_context(atomically(path)) if path else sys.stdout.buffer
        on_terminal = file.isatty()
        if last == ".gz":
            file = stack.enter_context(gzip.GzipFile("", "wb", 6, file))
        separator = "\t" if ".tsv" in suffixes else ","
        writer = None
        for number, columns in enumerate(parts):
            if last == ".parquet":
                from pyarrow import parquet

                table = pa.table(columns)
                writer = writer or stack.enter_context(parquet.ParquetWriter(file, table.schema))
                writer.write_table(table.cast(writer.schema))
                continue
            header = "" if number else _lines([pa.array([name]) for name in columns], separator)
            text = header + _lines(columns.values(), separator)
            file.write((printable(text, keep="\n\t") if on_terminal else text).encode())
        file.flush()


def _lines(columns: Iterable[Any], separator: str) -> str:
    fields = [_fields(column, separator) for column in columns]
    rows = pc.binary_join_element_wise(*fields, separator).to_pylist()
    return "".join((row or '""') + "\n" for row in rows)


def _fields(column: Any, separator: str) -> Any:
    """Text that a spreadsheet would run gets an apostrophe first, which marks it as text."""
    texts = as_text(column).cast(pa.string()).fill_null("")
    if pa.types.is_floating(column.type):
        return texts
    runs = pc.and_not(
        pc.match_substring_regex(texts, FORMULA), pc.match_substring_regex(texts, SIGNED_NUMBER)
    )
    texts = pc.if_else(runs, pc.binary_join_element_wise("'", texts, ""), texts)
    quoted = pc.binary_join_element_wise('"', pc.replace_substring(texts, '"', '""'), '"', "")
    return pc.if_else(pc.match_substring_regex(texts, rf'[{separator};\t"\r\n]'), quoted, texts)
