"""A table of cells that have no meaning yet, whether it came from a frame, an array or a file."""

import difflib
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from deltaprop import cpu
from deltaprop.support.arrays import Numbers
from deltaprop.tabular.words import fold, listing, quote

MOST_COLUMNS = 20_000
THREADED_ROWS = 10_000
FRAGMENT_STRIDE = 10**12  # more rows than any one fragment has

type Cells = Any
"""One column: a NumPy array of numbers, or an Arrow array of anything else."""


@dataclass(frozen=True)
class Table:
    columns: dict[str, Any]
    """Arrays of NumPy, pandas or Arrow. Each is converted when it is used, to save memory."""
    row_ids: Any
    """What messages call each row: a pandas index, or an array."""
    describe: Callable[[Any], str] = "row {}".format
    named: bool = True
    """Whether the names were given. If not, columns are matched by position."""
    index: tuple[str, ...] = ()
    """The columns that were a frame's index when it was saved."""

    def __len__(self) -> int:
        return len(self.row_ids)

    def cells(self, name: str) -> Cells:
        return as_cells(self.columns[name])

    def text(self, name: str, row: int) -> str:
        return as_text(self.cells(name)[row : row + 1])[0].as_py() or ""

    def where(self, row: int) -> str:
        return self.describe(self.row_ids[row])

    def take(self, rows: Numbers | slice) -> "Table":
        def part(array: Any) -> Any:
            return array[rows] if isinstance(rows, slice) else array.take(rows)

        columns = {name: part(column) for name, column in self.columns.items()}
        return replace(self, columns=columns, row_ids=part(self.row_ids))

    def in_fragment(self, number: int, describe: Callable[[int, int], str]) -> "Table":
        """As a part of a fragment (one of several files or partitions), with ids of its own.
        `describe` takes a row's own id, and the fragment's number."""
        row_ids = self.row_ids + number * FRAGMENT_STRIDE
        return replace(self, row_ids=row_ids, describe=partial(_describe_in_fragment, describe))

    def without_rows(self, marked: Numbers) -> "Table":
        return self.take(np.flatnonzero(~marked)) if marked.any() else self

    def parts(self, most_cells: int) -> Iterator["Table"]:
        rows = max(most_cells // len(self.columns), 1024)
        for first in range(0, len(self), rows):
            yield self if len(self) <= rows else self.take(slice(first, first + rows))

    def each[Result](self, work: Callable[[Any], Result], jobs: Iterable[Any]) -> list[Result]:
        """Do a job for each column: on all cores, if there are enough rows to repay threads."""
        if len(self) < THREADED_ROWS:
            return list(map(work, jobs))
        with ThreadPoolExecutor(cpu.cores()) as pool:
            return list(pool.map(work, jobs))

    def only(self, names: Iterable[str]) -> "Table":
        return replace(self, columns={name: self.columns[name] for name in names})

    def without(self, name: str) -> "Table":
        return self.only(other for other in self.columns if other != name)

    def like(self, names: Sequence[str], what: str) -> "Table":
        """This part of a larger table, with the names and order of columns that the first has."""
        try:
            columns = {name: self.columns[self.find(name)] for name in names}
            if len(self.columns) != len(names):
                raise ValueError(f"It has {listing(self.columns)}, and not {listing(names)}.")
        except ValueError as error:
            raise ValueError(
                f"The columns of {what} differ from the first part's. {error}"
            ) from None
        return replace(self, columns=columns)

    def find(self, name: str) -> str:
        """The table's own spelling of a column's name."""
        if name in self.columns:
            return name
        matches = self._by_key.get(fold(name), [])
        if len(matches) == 1:
            return matches[0]
        if matches:
            raise ValueError(f"The column {quote(name)} could be any of {listing(matches)}.")
        hint = f"The columns are {listing(self.columns)}."
        for close in difflib.get_close_matches(fold(name), self._by_key, 1):
            hint = f"Did you mean {quote(self._by_key[close][0])}?"
        raise ValueError(f"There is no column {quote(name)}. {hint}")

    @cached_property
    def _by_key(self) -> dict[str, list[str]]:
        names: dict[str, list[str]] = {}
        for name in self.columns:
            names.setdefault(fold(name), []).append(name)
        return names


def some_rows(count: int, most: int) -> Numbers:
    """A sample of so many rows, in order, and the same each time."""
    return np.sort(np.random.default_rng(0).choice(count, min(most, count), replace=False))


def _describe_in_fragment(describe: Callable[[int, int], str], row_id: int) -> str:
    return describe(row_id % FRAGMENT_STRIDE, row_id // FRAGMENT_STRIDE)


def joined(parts: Sequence[Table]) -> Table:
    """Tables with the same columns, as one. Their arrays must be Arrow's, or hold numbers."""
    columns = {}
    for name in parts[0].columns:
        tables = [pa.table([part.columns[name]], [name]) for part in parts]
        try:
            whole = pa.concat_tables(tables, promote_options="permissive")
        except pa.ArrowException:  # such as numbers in one part, and text in another
            texts = [as_text(table[0]).cast(pa.large_string()) for table in tables]
            whole = pa.concat_tables(pa.table([each], [name]) for each in texts)
        columns[name] = whole[0]
    return replace(parts[0], columns=columns, row_ids=np.concatenate([p.row_ids for p in parts]))


def check_width(columns: int) -> None:
    if columns > MOST_COLUMNS:
        raise ValueError(f"The table has {columns:,} columns, and the limit is {MOST_COLUMNS:,}.")


def by_name(names: Sequence[str], arrays: Iterable[Any]) -> dict[str, Any]:
    check_width(len(names))
    if repeated := [name for name, count in Counter(names).items() if count > 1]:
        raise ValueError(f"More than one column is called {listing(repeated)}. Rename them.")
    return dict(zip(names, arrays, strict=True))


def as_cells(column: Any) -> Cells:
    if isinstance(column, pd.arrays.NumpyExtensionArray):
        column = np.asarray(column)
    if isinstance(column, np.ndarray) and column.dtype.kind == "c":
        raise ValueError("Complex data not supported")
    if isinstance(column, np.ndarray) and column.dtype.kind in "iuf":
        return column
    if not isinstance(column, pa.Array | pa.ChunkedArray):
        column = _as_arrow(column)
    kind = column.type
    if pa.types.is_decimal(kind):
        column = column.cast(pa.float64())
    elif not (pa.types.is_integer(kind) or pa.types.is_floating(kind)):
        return column
    numbers = column.to_numpy(zero_copy_only=False)
    rounded = pa.types.is_integer(kind) and column.null_count and (np.abs(numbers) > 2**53).any()
    return column.cast(pa.string()) if rounded else numbers


def unmasked(array: Any) -> Numbers:
    """A masked array with NaN or None for what is masked. Whole numbers stay whole."""
    if not np.ma.is_masked(array):
        return np.asarray(array)
    blank: Any = {"f": np.nan, "M": np.datetime64("NaT", "s"), "m": np.timedelta64("NaT", "s")}
    return np.asarray(np.where(array.mask, blank.get(array.dtype.kind), array.data))


def as_text(cells: Cells) -> Any:
    array = pa.array(cells, from_pandas=True) if isinstance(cells, np.ndarray) else cells
    if pa.types.is_duration(array.type):
        return as_text(seconds_of(array))
    if is_categorical(array) and pa.types.is_string_view(array.type.value_type):
        array = array.cast(pa.dictionary(array.type.index_type, pa.large_string()))
    try:
        return array if pa.types.is_string(array.type) else array.cast(pa.large_string())
    except pa.ArrowException:  # such as lists, and bytes that are not text
        texts = [None if cell is None else str(cell) for cell in array.to_pylist()]
        return pa.array(texts, pa.string())


def is_categorical(cells: Cells) -> bool:
    """Whether a frame or a file has declared them to be categories."""
    return not isinstance(cells, np.ndarray) and bool(pa.types.is_dictionary(cells.type))


def seconds_of(durations: Any) -> Numbers:
    return np.asarray(durations.to_numpy(zero_copy_only=False) / np.timedelta64(1, "s"))


def _as_arrow(column: Any) -> Any:
    if isinstance(column.dtype, pd.PeriodDtype):
        column = column.to_timestamp()
    try:
        array = pa.array(column, from_pandas=True)
        values = array.type.value_type if pa.types.is_dictionary(array.type) else array.type
        if not isinstance(values, pa.BaseExtensionType):
            return array
    except (pa.ArrowException, TypeError, OverflowError):
        pass  # cells of mixed types, which as text can still be told apart
    missing = np.asarray(pd.isna(column))
    texts = pa.array(map(str, column), pa.string(), mask=missing, size=len(column))
    return texts.dictionary_encode() if isinstance(column, pd.Categorical) else texts
