"""Each column's kind and format. They are found once, in training, and stored with the model."""

import re
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
import pyarrow as pa

from deltaprop.support.arrays import Numbers
from deltaprop.support.warning import warn
from deltaprop.tabular import counters, dates, durations, numbers
from deltaprop.tabular.categories import FEW_CATEGORIES, MOST_CATEGORIES, Vocabulary
from deltaprop.tabular.dates import DateFormat
from deltaprop.tabular.hints import KINDS, Hints, Kind, option
from deltaprop.tabular.numbers import NumberFormat
from deltaprop.tabular.table import Cells, Table, is_categorical
from deltaprop.tabular.text import (
    SAMPLE,
    CellError,
    Texts,
    blanked,
    matches,
    sample_of,
    spread_out,
    texts_of,
)
from deltaprop.tabular.words import quote, words_in

# Such as 120/80, 5 kg, 2024-W05, Jan 15 and 00250.
MEASUREMENT = (
    r"(?i)^(\d{1,4}[:/ .,]\w*\d|[\d.,]+ ?\pL{1,8}$|\d{4}(-?w|-\d\d-)\d\d|\pL{3} \d\d?$"
    r"|\d\d?.\pL{3}$|0\d+$)"
)
LEADING_ZERO = r"^ *0\d\d+ *$"  # 02134 is a code, but 06 is a month
DATE_NAME, NAME_WITH_DATE = r"(\w+ )?date( of \w+)?", r"(?<!\bto )\bdate\b"
FEW_STRAYS, MOST_STRAYS = 5, 100  # different ones: in any share of the rows, and in a twentieth
LEAST_REPEATED = 0.1  # the share of rows whose text recurs, below which it identifies them


@dataclass(frozen=True)
class Column:
    kind: Kind
    reason: str
    format: NumberFormat | DateFormat = field(default=NumberFormat(), repr=False)
    filled: float = field(default=0.0, repr=False)  # the share of training rows that have a value


type Schema = dict[str, Column]
ANY_NUMBER = Column("number", "")  # whose format is yet to be found
ANY_DATE = Column("date", "", DateFormat())


class Parser:
    """Gives meaning to the cells of one table."""

    def __init__(self, table: Table, hints: Hints) -> None:
        self.table, self.hints = table, hints

    def cells(self, name: str) -> Cells:
        return blanked(self.table.cells(name), self.hints.missing or ())

    def read(self, name: str, column: Column, advice: str = "") -> tuple[Numbers, Column]:
        """A column of numbers or dates as float64, and with what its format left open found."""
        cells, known, found = self.cells(name), column.format, column.format
        try:
            if isinstance(known, DateFormat):
                values, found = dates.read(cells, known.given(self.hints))
            else:
                values, found = numbers.read(cells, known, self.hints, lambda: self._usual_mark)
        except CellError as error:
            raise self._refusal(name, error, advice) from None
        return values, replace(column, format=found)

    def schema(self, target: Numbers | None = None) -> Schema:
        """`target` holds floats, or the classes' indices as integers."""
        table = self.table
        kinds = {table.find(name): kind for name, kind in self.hints.kinds.items()}
        made = table.each(lambda name: self._column(name, kinds.get(name), target), table.columns)
        schema = dict(zip(table.columns, made, strict=True))
        if all(column.kind == "ignored" for column in made):
            for name, column in schema.items():
                if column.reason.startswith(counters.KINDS) and column.filled:
                    schema[name] = replace(column, kind="number", reason="the only input")
        return schema

    def kind_of(self, name: str) -> Kind:
        """By its cells' looks, before they are all read."""
        cells = self.cells(name)
        if isinstance(cells, np.ndarray):
            return "number"
        if dates.is_native(cells):
            return "date"
        if pa.types.is_boolean(cells.type):
            return "category"
        if pa.types.is_nested(cells.type):
            return "ignored"
        if not is_categorical(cells) and numbers.are_plain(cells):
            return "category" if _are_codes(cells) else "number"
        texts = sample_of(cells)
        # A frame's own categories stay so, unless they are a mass of fractions or dates.
        varied = len(texts.distinct) > FEW_CATEGORIES
        if is_categorical(cells) and not (varied and matches(texts.distinct, r"\d[-/.,]\d").any()):
            return "category"
        kind, clean = self._looks(texts)
        if not (clean and varied):
            kind = self._looks(texts_of(cells).tidied())[0]
        return "category" if kind == "number" and _are_codes(cells) else kind

    @cached_property
    def _usual_mark(self) -> str | None:
        """One column's 1,5 tells what another's 1,500 means."""
        marks: set[str] = set()
        for cells in map(self.cells, self.table.columns):
            if not isinstance(cells, np.ndarray) and "string" in str(cells.type):
                found = numbers.Quantities.of(texts := sample_of(cells))
                if found.readable()[texts.present()].all() and not is_categorical(cells):
                    marks |= found.evident_marks()
        return marks.pop() if len(marks) == 1 else None

    def _looks(self, texts: Texts) -> tuple[Kind, bool]:
        """What these texts are, and whether all of them are.

        Numbers or dates with a few odd cells are still numbers or dates, so that those are refused.
        With many they are categories, and so are a few values that recur, such as 0, 1, 2 and 3+.
        """
        present, counts = texts.present(), texts.counts()
        if not matches(texts.distinct, r"\d").any():
            return "category" if present.any() else "number", bool(present.any())
        fitting: dict[Kind, Numbers] = {"number": numbers.fitting(texts)}
        if not fitting["number"][present].all():
            lasting = durations.fitting(texts, declared=bool(self.hints.durations))
            fitting = {"number": max(fitting["number"], lasting, key=np.count_nonzero)}
            fitting["date"] = dates.fitting(texts)
        for kind, fits in sorted(fitting.items(), key=lambda item: -counts[item[1]].sum()):
            sound, strays = counts[fits], counts[present & ~fits]
            if not len(strays):
                return kind, True
            recurring = strays.sum() > max(len(strays), 0.01 * counts.sum())
            levels = recurring and len(sound) <= min(numbers.FEW_LEVELS, sound.sum() / 2)
            few = len(strays) <= (MOST_STRAYS if 20 * strays.sum() <= counts.sum() else FEW_STRAYS)
            if few and not levels and (sound.sum() > strays.sum() or len(sound) > 2 * len(strays)):
                return kind, False
        return "category", not any(fits.any() for fits in fitting.values())

    def _column(self, name: str, given: str | None, target: Numbers | None) -> Column:
        if name in self.table.index and not given:
            return Column("ignored", "the index that was stored with the table")
        kind = next((kind for kind in KINDS if kind == given), None) or self.kind_of(name)
        if kind == "number" and not given and self._holds_serial_dates(name):
            kind = "date"
        if kind == "ignored":
            return Column(kind, "as asked" if given else "neither numbers, dates nor text")
        if kind == "category":
            return self._as_category(name, asked=bool(given))
        advice = "" if given else f" If the column holds no {kind}s, say so: {_declaring(name)}."
        values, column = self.read(name, ANY_DATE if kind == "date" else ANY_NUMBER, advice)
        missing = int(np.count_nonzero(np.isnan(values)))
        if missing == len(values):
            return Column("ignored", "empty")
        if not missing and values.min() == values.max():
            return Column("ignored", "constant")
        column = replace(column, filled=1 - missing / len(values))
        may_count = kind == "number" and not given
        if may_count and (reason := counters.reason_to_ignore(name, values, target)):
            return replace(column, kind="ignored", reason=reason)
        facts = ["as asked" if given else f"every cell is a {kind}", *column.format.facts()]
        facts += [f"but for {missing:,} missing"] * bool(missing)
        return replace(column, reason=", ".join(facts))

    def _holds_serial_dates(self, name: str) -> bool:
        """Whether these numbers are dates that have lost their format in a spreadsheet."""
        if not re.search(NAME_WITH_DATE, words_in(name)):
            return False
        texts = texts_of(self.cells(name)).tidied()
        serial = matches(texts.distinct, dates.SERIAL)
        if not (serial.any() and serial[texts.present()].all()):
            return False
        if re.fullmatch(DATE_NAME, words_in(name)):
            return True
        problem = f"could be a number or a spreadsheet's date: give {_declaring(name, 'date')}"
        raise self._refusal(name, CellError(texts.first_row(serial), problem))

    def _as_category(self, name: str, asked: bool) -> Column:
        texts = texts_of(cells := self.cells(name))
        counts, rows = texts.counts(), len(self.table)
        count, repeated = len(counts), counts[counts > 1]
        if len(repeated) > MOST_CATEGORIES:
            raise ValueError(
                f"The column {quote(name)} has {len(repeated):,} categories that recur, and the "
                f"limit is {MOST_CATEGORIES:,}. Ignore it, or group its values."
            )
        filled = float(counts[matches(texts.distinct, r"\S")].sum() / max(rows, 1))
        if count <= FEW_CATEGORIES:
            count = Vocabulary.of(texts, is_categorical(cells)).size()
        if count == 1:
            return Column("ignored", "constant" if filled else "empty")

        def mostly(pattern: str) -> bool:
            return bool(matches(texts.distinct[:1000], pattern).mean() > 0.5)

        ignoring = f"The column {quote(name)} is ignored, as its cells"
        example = f"such as {quote(texts.distinct[0])}"
        if not asked and count > max(rows / 2, FEW_CATEGORIES) and mostly(r"(\S+\s+){4}\S"):
            warn(f"{ignoring}, {example}, are free text.")
            return Column("ignored", "free text")
        if not asked and rows >= counters.FEWEST_ROWS and repeated.sum() < LEAST_REPEATED * rows:
            if mostly(MEASUREMENT) and not counters.IDENTIFYING.search(words_in(name)):
                unread = "are no numbers or dates that can be read"
                warn(f"{ignoring}, {example}, {unread}.")
            return Column("ignored", "an identifier: its values hardly ever recur")
        return Column("category", f"{'as asked, ' * asked}{count:,} distinct values", filled=filled)

    def _refusal(self, name: str, error: CellError, advice: str = "") -> ValueError:
        cell = self.table.text(name, error.row)
        if error.problem == durations.WHICH_UNIT and advice:
            advice = f" If they are times of day: {_declaring(name, 'date')}."
        elif not error.problem.startswith("is not a"):  # the problem names its own remedy
            advice = ""
        elif advice and (not error.row or cell == name):
            advice = f" If that row holds units or names, leave it out (--skip).{advice}"
        elif advice:
            advice = f" If that stands for no value: {option('missing', [cell[:20]])}.{advice}"
        where = f"Column {quote(name)}, {self.table.where(error.row)}"
        return ValueError(f"{where}: {quote(cell)} {error.problem}.{advice}")


def _declaring(name: str, kind: str = "category") -> str:
    python, flag = f"columns={{{quote(name)}: {kind!r}}}", f"--as {quote(f'{name}={kind}')}"
    return f"{python} in Python, {flag} on the command line"


def _are_codes(cells: Cells) -> bool:
    """Whether these are digits alone, and some have leading zeros."""
    if matches(spread_out(cells), r"\d[.,:]|-\d").any():
        return False
    return bool(matches(spread_out(cells, 16 * SAMPLE), LEADING_ZERO).any())
