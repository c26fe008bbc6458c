"""What each column means. This is decided once, in training, and stored with the model."""

import warnings
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Literal, TypeAlias, get_args

import numpy as np
import pyarrow as pa

from deltaprop.support.arrays import Numbers
from deltaprop.tabular import counters, dates, days, durations, numbers
from deltaprop.tabular.categories import FEW_CATEGORIES, MOST_CATEGORIES, key
from deltaprop.tabular.table import Cells, Table
from deltaprop.tabular.text import CellError, Texts, as_text, matches, sample_of, texts_of
from deltaprop.tabular.words import listing, quote

Kind: TypeAlias = Literal["number", "category", "date", "ignored"]
KINDS: tuple[Kind, ...] = get_args(Kind)

# Such as 120/80, 5 kg, 2024-W05 and Jan 15.
MEASUREMENT = (
    r"(?i)^(\d{1,4}[:/ .,]\w*\d|[\d.,]+ \pL{1,8}$|\d{4}-?w\d\d|\pL{3} \d\d?$|\d\d?.\pL{3}$)"
)
FEW_LEVELS = 16
LEAST_REPEATED = 0.1  # the share of rows whose text recurs, below which it identifies them


@dataclass(frozen=True)
class Column:
    kind: Kind
    reason: str
    # The rest is how its cells are spelled: `numbers.Spelling`, and then `dates.Spelling`.
    decimal: str | None = field(default=None, repr=False)
    unit: str | None = field(default=None, repr=False)
    largest: float | None = field(default=None, repr=False)
    date_order: str | None = field(default=None, repr=False)
    first_year: int | None = field(default=None, repr=False)
    dated: bool | None = field(default=None, repr=False)
    zoned: bool | None = field(default=None, repr=False)


ANY_NUMBER = Column("number", "")  # whose spelling is yet to be found


@dataclass(frozen=True)
class Hints:
    """What a user says about a table."""

    kinds: Mapping[str, str] = field(default_factory=dict)
    decimal: str | None = None
    date_order: str | None = None

    def __post_init__(self) -> None:
        if self.decimal not in (None, ".", ","):
            raise ValueError(f"decimal must be '.', ',' or None, not {self.decimal!r}.")
        if self.date_order not in (None, *days.ORDERS):
            orders = listing(days.ORDERS)
            raise ValueError(f"date_order must be {orders} or None, not {self.date_order!r}.")
        for name, kind in self.kinds.items():
            if kind not in KINDS:
                raise ValueError(
                    f"The column {quote(name)} can be {listing(KINDS)}, not {quote(kind)}."
                )


class Interpreter:
    """Gives meaning to the cells of one table."""

    def __init__(self, table: Table, hints: Hints) -> None:
        self.table, self.hints = table, hints

    @cached_property
    def _usual_mark(self) -> str | None:
        """One column's 1,5 tells what another's 1,500 means."""
        marks: set[str] = set()
        for cells in filter(_is_text, map(self.table.cells, self.table.columns)):
            found = numbers.readings(texts := sample_of(cells))
            if found.readable()[texts.present()].all():
                marks |= found.evident_marks()
        return marks.pop() if len(marks) == 1 else None

    def decide(self, target: Numbers | None = None) -> dict[str, Column]:
        """`target` holds floats, or the classes' places as integers."""
        table = self.table
        kinds = {table.find(name): kind for name, kind in self.hints.kinds.items()}
        made = table.each(lambda name: self._decide(name, kinds.get(name), target), table.columns)
        columns = dict(zip(table.columns, made, strict=True))
        if all(column.kind == "ignored" for column in columns.values()):
            for name, column in columns.items():
                if column.reason.startswith(counters.KINDS) and self.guess(name) == "number":
                    columns[name] = replace(column, kind="number", reason="the only input")
        return columns

    def read(self, name: str, column: Column, advice: str = "") -> tuple[Numbers, Column]:
        """A column of numbers or dates as float64, and what was found of its spelling."""
        cells, hints = self.table.cells(name), self.hints
        with self._naming(name, advice):
            if column.kind == "date":
                order = hints.date_order or column.date_order
                known = dates.Spelling(order, column.first_year, column.dated, column.zoned)
                values, known = dates.read_dates(cells, known)
                return values, replace(column, **known._asdict())
            spelling = numbers.Spelling(
                hints.decimal or column.decimal, column.unit, column.largest
            )
            values, spelling = numbers.read_numbers(cells, spelling, lambda: self._usual_mark)
            return values, replace(column, **spelling._asdict())

    def guess(self, name: str) -> Kind:
        """A column's kind by its cells' looks, before they are all read."""
        cells = self.table.cells(name)
        if isinstance(cells, np.ndarray):
            return "number"
        if dates.is_native(cells):
            return "date"
        if pa.types.is_boolean(cells.type):
            return "category"
        if pa.types.is_nested(cells.type):
            return "ignored"
        if not pa.types.is_dictionary(cells.type) and numbers.are_plain(cells):
            return "number"
        texts = sample_of(cells)
        # A frame's own categories stay so, unless they are a mass of fractions or dates.
        varied = len(texts.distinct) > FEW_CATEGORIES
        measured = varied and matches(texts.distinct, r"\d[-/.,]\d").any()
        if pa.types.is_dictionary(cells.type) and not measured:
            return "category"
        kind, clean = _looks(texts)
        if clean and varied:
            return kind
        return _looks(texts_of(cells).tidied())[0]

    def _decide(self, name: str, given: str | None, target: Numbers | None) -> Column:
        kind = next((kind for kind in KINDS if kind == given), None) or self.guess(name)
        if kind == "number" and not given and dates.are_serials(name, self.table.cells(name)):
            kind = "date"
        if kind == "ignored":
            return Column(kind, "as asked" if given else "neither numbers, dates nor text")
        if kind == "category":
            return self._as_category(name, asked=bool(given))
        advice = (
            f" If the column holds no {kind}s, say so: columns={{{quote(name)}: 'category'}} in "
            f"Python, --as {quote(name + '=category')} on the command line."
        )
        values, column = self.read(name, Column(kind, ""), "" if given else advice)
        missing = np.count_nonzero(np.isnan(values))
        if missing == len(values):
            return Column("ignored", "empty")
        if not missing and values.min() == values.max():
            return Column("ignored", "constant")
        may_count = kind == "number" and not given
        if may_count and (reason := counters.reason_to_ignore(name, values, target)):
            return replace(column, kind="ignored", reason=reason)
        facts = [
            "as asked" if given else f"every cell is a {kind}",
            "with a decimal comma" if column.decimal == "," else "",
            f"in {quote(column.unit)}" if column.unit else "",
            f"{days.ORDERS[column.date_order]} first" if column.date_order else "",
            f"but for {missing:,} missing" if missing else "",
        ]
        return replace(column, reason=", ".join(filter(None, facts)))

    def _as_category(self, name: str, asked: bool) -> Column:
        texts = texts_of(self.table.cells(name))
        counts, rows = texts.counts(), len(self.table)
        repeated = counts[counts > 1]
        if len(repeated) > MOST_CATEGORIES:
            raise ValueError(
                f"The column {quote(name)} has {len(repeated):,} categories that recur, and the "
                f"limit is {MOST_CATEGORIES:,}. Ignore it, or group its values."
            )
        count = len(counts)
        if count <= FEW_CATEGORIES:
            count = len(set(map(key, texts.distinct.to_pylist())))
        if count == 1:
            return Column("ignored", "constant" if key(texts.distinct[0].as_py()) else "empty")
        wordy = matches(texts.distinct[:1000], r"(\S+\s+){4}\S").mean() > 0.5
        if not asked and wordy and count > max(rows / 2, FEW_CATEGORIES):
            return Column("ignored", "free text")
        if not asked and rows >= counters.FEWEST_ROWS and repeated.sum() < LEAST_REPEATED * rows:
            if matches(texts.distinct[:1000], MEASUREMENT).mean() > 0.5:
                warnings.warn(
                    f"The column {quote(name)} is ignored, as its cells, such as "
                    f"{quote(texts.distinct[0])}, are no numbers or dates that can be read.",
                    stacklevel=1,
                )
            return Column("ignored", "an identifier: its values hardly ever recur")
        return Column("category", f"{'as asked, ' * asked}{count:,} distinct values")

    @contextmanager
    def _naming(self, name: str, advice: str) -> Iterator[None]:
        try:
            yield
        except CellError as error:
            cell = as_text(self.table.cells(name)[error.row : error.row + 1])[0].as_py()
            if error.problem in (numbers.DOUBT, dates.DOUBT):
                advice = ""
            elif advice and (not error.row or cell == name):
                advice = f" If that row holds units or names, leave it out (--skip).{advice}"
            raise ValueError(
                f"Column {quote(name)}, {self.table.where(error.row)}: {quote(cell)} "
                f"{error.problem}.{advice}"
            ) from None


def _is_text(cells: Cells) -> bool:
    kinds = pa.string(), pa.large_string(), pa.string_view()
    return not isinstance(cells, np.ndarray) and cells.type in kinds


def _looks(texts: Texts) -> tuple[Kind, bool]:
    """What most of these texts are, and whether all of them are.

    A column of numbers with an odd cell is still one of numbers, so that the cell is refused. Only
    a few recurring values, such as 0, 1, 2 and 3+, are taken for categories.
    """
    present, counts = texts.present(), texts.counts()
    if not present.any():
        return "number", False
    if not matches(texts.distinct, r"\d").any():
        return "category", True
    readable: dict[Kind, Numbers] = {"number": numbers.readings(texts).readable()}
    if not readable["number"][present].all():
        if (lasting := durations.readable(texts)).sum() > readable["number"].sum():
            readable["number"] = lasting
        readable["date"] = dates.readable(texts)
    for kind, fits in readable.items():
        strays = counts[present & ~fits]
        if not len(strays):
            return kind, True
        few = fits.sum() <= min(FEW_LEVELS, counts[fits].sum() / 2)
        if few and strays.sum() > max(len(strays), 0.01 * counts.sum()):
            continue
        if counts[fits].sum() > strays.sum() or fits.sum() > max(len(strays), FEW_CATEGORIES):
            return kind, False
    return "category", not any(fits.any() for fits in readable.values())
