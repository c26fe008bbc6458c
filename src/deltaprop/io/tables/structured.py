"""Text that says what its cells are: JSON lines, ARFF, LIBSVM and FANN's training files."""

import io
import json
import re
from collections.abc import Callable, Iterator
from itertools import chain
from typing import Any, TextIO

import numpy as np
import pandas as pd
import pyarrow as pa

from deltaprop.io.tables.delimited import next_block
from deltaprop.io.tables.limits import PART_CELLS, read_whole
from deltaprop.io.tables.options import Options
from deltaprop.tabular.table import Table, as_cells, by_name, check_width

ARFF_DATE = re.compile(r"""(?im)^(\s*@attribute\s+('.*?'|".*?"|\S+)\s+)date\b.*""")
MOST_CELLS = 2**26  # in an ARFF file, whose sparse rows are filled in


def reader_for(start: str) -> Callable[[TextIO, Options], Iterator[Table]] | None:
    """By a text's first lines. None stands for delimited text."""
    if re.match(r"\s*\[\s*[{\[]", start):
        return _read_json_list
    if re.match(r'(\s*(//|```).*\n)*\s*\{\s*"', start):
        return _read_json_lines
    if re.match(r"(?i)(\s*%.*\n)*+\s*@relation\b", start):
        return _read_arff
    libsvm_row = r"[-+]?\d[\d.,e+-]*([ \t]+(qid|\d+):[-+.\de]+)*+[ \t]*(#.*)?"
    rows = [line for line in start.splitlines()[:100] if line.strip() and line[0] != "#"]
    pairs = re.findall(r"\s(\d+:\S+)", " ".join(rows))
    are_times = all(re.fullmatch(r"\d\d?:[0-5]\d", pair) for pair in pairs)
    if not are_times and all(re.fullmatch(libsvm_row, row) for row in rows[:-1] or rows):
        return _read_libsvm
    if len(rows) > 2 and re.fullmatch(r"\s*\d+\s+\d+\s+\d+\s*", rows[0]):
        count, *widths = map(int, rows[0].split())
        is_plain = widths == [3, 3] and len(start.split()) != 3 + 6 * count
        if widths == [len(row.split()) for row in rows[1:3]] and not is_plain:
            return _read_fann
    return None


def _read_json_list(text: TextIO, options: Options) -> Iterator[Table]:
    records = _parse_json(read_whole(text), 1)
    yield _as_table(dict(enumerate(records, start=1)), [], "row")


def _read_json_lines(text: TextIO, options: Options) -> Iterator[Table]:
    names: list[str] = []
    done = 0
    while block := next_block(text):
        lines = dict(enumerate(io.StringIO(block), start=done + 1))
        wanted = [n for n, line in lines.items() if line.strip() and not options.skips(n)]
        table = _as_table({n: _parse_json(lines[n], n) for n in wanted}, names, "line")
        names, done = list(table.columns), done + len(lines)
        yield table


def _parse_json(text: str, line: int) -> Any:
    try:
        return json.loads(text.removeprefix("\ufeff").rstrip())
    except (json.JSONDecodeError, RecursionError) as error:
        raise ValueError(
            f"Line {line + getattr(error, 'lineno', 1) - 1} is not whole JSON: "
            f"{getattr(error, 'msg', error)}. Give an object on each line, or one list of objects."
        ) from None


def _as_table(records: dict[int, Any], names: list[str], word: str) -> Table:
    """`names` are columns even if no record has them, and `word` is what a row is called."""
    if not all(map(_is_row, records.values())):
        raise ValueError("JSON is read only as an object on each line, or one list of objects.")
    rows = list(map(_flat, records.values()))
    names = list(dict.fromkeys(chain(names, *rows)))
    check_width(len(names))
    if len(names) * len(rows) > max(20 * sum(map(len, rows)), PART_CELLS):
        raise ValueError("The JSON objects have too few keys in common to be the rows of a table.")
    columns = [as_cells(np.fromiter((row.get(n) for row in rows), object)) for n in names]
    return Table(by_name(names, columns), np.array(list(records)), f"{word} {{}}".format)


def _is_row(record: Any) -> bool:
    """Not so an object of whole columns, which pandas writes by default."""
    return isinstance(record, dict) and not all(map(_is_column, record.values() or [0]))


def _is_column(value: Any) -> bool:
    return isinstance(value, list) or (isinstance(value, dict) and "0" in value)


def _flat(record: dict[str, Any]) -> dict[str, Any]:
    """{"a": {"b": 1}} has the column a.b."""
    if dict not in map(type, record.values()):
        return record
    return dict(pd.json_normalize(record).iloc[0])


def _read_arff(text: TextIO, options: Options) -> Iterator[Table]:
    import arff

    # The library knows no dates, and as text they are read like any others.
    content = read_whole(text).removeprefix("\ufeff")
    content = ARFF_DATE.sub(r"\1string", content)
    if len(re.findall("(?i)@attribute", content)) * content.count("\n") > MOST_CELLS:
        raise ValueError(f"The ARFF file has over {MOST_CELLS:,} cells, which is the limit.")
    try:
        found = arff.loads(content, encode_nominal=True)
    except (arff.ArffException, ValueError, LookupError) as error:
        raise ValueError(f"This ARFF file cannot be read: {error}") from None
    columns = {}
    for position, (name, kind) in enumerate(found["attributes"]):
        cells = [row[position] for row in found["data"]]
        if isinstance(kind, list):
            columns[name] = pa.DictionaryArray.from_arrays(pa.array(cells, pa.int32()), kind)
        else:
            columns[name] = pa.array(cells, pa.string() if kind == "STRING" else pa.float64())
    yield Table(by_name(list(columns), columns.values()), np.arange(len(found["data"])) + 1)


def _read_libsvm(text: TextIO, options: Options) -> Iterator[Table]:
    """A feature that is expected, but in no row, is 0 like any other that is left out."""
    from sklearn.datasets import load_svmlight_file

    try:
        X, y = load_svmlight_file(io.BytesIO(read_whole(text).encode()), zero_based=True)
    except (ValueError, OverflowError) as error:
        raise ValueError(f"This LIBSVM file cannot be read: {error}") from None
    expected = map(int, re.findall(r"\bfeature (\d+)", " ".join(options.expected)))
    check_width(last := max(X.shape[1] - 1, 1, *expected))
    features = np.arange(0 if 0 in X.indices or "feature 0" in options.expected else 1, last + 1)
    X.resize(len(y), last + 1)
    names, count = [*(f"feature {n}" for n in features), "label"], PART_CELLS // len(features)
    for first in range(0, len(y), count):
        some = slice(first, first + count)
        columns = [*X[some][:, features].toarray("F").T, y[some]]
        yield Table(by_name(names, columns), np.arange(len(y))[some] + 1)


def _read_fann(text: TextIO, options: Options) -> Iterator[Table]:
    """Three counts, and then each example's inputs and outputs."""
    try:
        numbers = np.loadtxt(read_whole(text).removeprefix("\ufeff").split())
        count, inputs, outputs = numbers[:3].astype(int)
        rows = numbers[3:].reshape(count, inputs + outputs)
    except ValueError as error:
        raise ValueError(
            f"This FANN file does not hold what its first line says: {error}"
        ) from None
    names = [f"input {n + 1}" for n in range(inputs)] + [f"output {n + 1}" for n in range(outputs)]
    yield Table(by_name(names, rows.T), np.arange(count) + 1)
