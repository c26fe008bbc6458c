"""From typed columns to a network's inputs. All that it knows, it learns from the training rows."""

import logging
import warnings
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from itertools import chain
from typing import NamedTuple

import numpy as np

from deltaprop.rules.rule import Real
from deltaprop.support.arrays import Numbers
from deltaprop.tabular.calendar import calendar
from deltaprop.tabular.categories import FEW_CATEGORIES, UNKNOWN, Vocabulary
from deltaprop.tabular.rows import sample_size
from deltaprop.tabular.schema import Column, Hints, Interpreter
from deltaprop.tabular.table import Table, some_rows
from deltaprop.tabular.text import as_text
from deltaprop.tabular.words import quote

log = logging.getLogger(__name__)

MOST_KNOTS = 257  # quantiles of a number, between which its learned features are straight
MOST_LEARNED = 100  # with more numeric columns than this, none gets learned features
CELLS_AT_ONCE = 2**21
TELLING_ROWS = 20  # so many strange ones are no chance


class Squash(NamedTuple):
    """Scales a number by its quartiles, and bends it to stay within ±6. A missing one becomes 0."""

    centre: float
    spread: float

    def formula(self, x: Real) -> Real:
        z = np.minimum(np.maximum((x - self.centre) / self.spread, -1e9), 1e9)
        return np.where(x == x, 2 * z / np.sqrt(1 + z * z / 9), 0.0)

    def __call__(self, x: Numbers) -> Numbers:
        with np.errstate(over="ignore"):
            return np.asarray(self.formula(x))


class Polyline(NamedTuple):
    """Straight from each point to the next, and level beyond the ends."""

    xs: tuple[float, ...]
    ys: tuple[float, ...]
    missing: float = 0.0

    def __call__(self, x: Numbers) -> Numbers:
        return np.where(np.isnan(x), self.missing, np.interp(x, self.xs, self.ys))


IS_MISSING = Polyline((0.0,), (0.0,), missing=2.0)


class Input(NamedTuple):
    column: str
    side: str  # of a date, such as its day of the week; otherwise ""
    curve: Squash | Polyline
    cells: int = 0  # if it is looked up, the highest place that the curve gives


@dataclass(frozen=True)
class Encoder:
    columns: dict[str, Column]
    vocabularies: dict[str, Vocabulary]
    inputs: tuple[Input, ...]  # those that are looked up come last
    named: bool

    @classmethod
    def learn(
        cls, table: Table, hints: Hints, target: Numbers, weights: Numbers | None
    ) -> "Encoder":
        interpreter = Interpreter(table, hints)
        columns = interpreter.decide(target)
        categorical = [name for name, column in columns.items() if column.kind == "category"]
        vocabularies = {name: Vocabulary.learn(table.cells(name)) for name in categorical}
        numeric = sum(column.kind == "number" for column in columns.values())
        rows: Numbers | slice = slice(None)
        if len(table) > (most := sample_size(table)):
            rows = some_rows(len(table), most)

        def inputs_from(name: str) -> list[Input]:
            if name in vocabularies:
                return _category_inputs(name, vocabularies[name].size())
            values = interpreter.read(name, columns[name])[0]
            found: list[Input] = []
            for side, numbers in (sides := _sides(columns[name], values)).items():
                learned = numeric <= MOST_LEARNED or bool(side)
                found += _Distribution(numbers, weights, rows).inputs(name, side, learned)
            if np.isnan(values).any():
                found.append(Input(name, next(iter(sides)), IS_MISSING))
            return found

        used = [name for name, column in columns.items() if column.kind != "ignored"]
        inputs = list(chain.from_iterable(table.each(inputs_from, used)))
        if not inputs:
            reasons = "; ".join(f"{name!r} is {c.reason}" for name, c in list(columns.items())[:5])
            raise ValueError(f"No column is left to learn from: {reasons}.")
        inputs.sort(key=lambda each: each.cells > 0)
        return cls(columns, vocabularies, tuple(inputs), table.named)

    def used(self) -> list[str]:
        places = self.places()
        return [name for name in self.columns if name in places]

    def places(self) -> dict[str, list[int]]:
        """Which inputs each column gives."""
        places: dict[str, list[int]] = {}
        for place, each in enumerate(self.inputs):
            places.setdefault(each.column, []).append(place)
        return places

    def encode(self, table: Table, hints: Hints) -> Numbers:
        encoded = np.empty((len(table), len(self.inputs)), np.float32)
        first = 0
        for part in self.encode_parts(table, hints):
            encoded[first : first + len(part)] = part
            first += len(part)
        return encoded

    def encode_parts(self, table: Table, hints: Hints) -> Iterator[Numbers]:
        """The inputs of some rows at a time."""
        places = self.places()
        if self.named and table.named:
            found = {name: table.find(name) for name in places}
        else:
            found = dict(zip(self.columns, table.columns, strict=True))
        for part in table.parts(CELLS_AT_ONCE):
            encoded = np.empty((len(self.inputs), len(part)), np.float32)
            fill = partial(self._fill, encoded, Interpreter(part, hints), found)
            part.each(fill, places.items())
            yield encoded.T

    def _fill(
        self,
        encoded: Numbers,
        interpreter: Interpreter,
        found: dict[str, str],
        job: tuple[str, list[int]],
    ) -> None:
        name, places = job
        if name in self.vocabularies:
            values = self.vocabularies[name].encode(interpreter.table.cells(found[name]))
            if self.vocabularies[name].size() <= FEW_CATEGORIES:
                _note_unseen(interpreter.table, found[name], values == UNKNOWN)
        else:
            values = interpreter.read(found[name], self.columns[name])[0]
            _warn_of_scale(name, values, self.columns[name].largest)
        sides = _sides(self.columns[name], values)
        for place in places:
            encoded[place] = self.inputs[place].curve(sides[self.inputs[place].side])


def _warn_of_scale(name: str, values: Numbers, largest: float | None) -> None:
    if largest and len(values) >= TELLING_ROWS and np.mean(np.abs(values) > 10 * largest) > 0.5:
        warnings.warn(
            f"Most numbers in {quote(name)} are over ten times the largest that the model learned "
            f"from, {largest:g}. Are they in the same unit?",
            stacklevel=1,
        )


def _note_unseen(table: Table, name: str, unseen: Numbers) -> None:
    if not unseen.any():
        return
    row = int(unseen.argmax())
    cell = as_text(table.cells(name)[row : row + 1])[0].as_py() or ""
    example = f"such as {quote(cell)} ({table.where(row)})"
    if unseen.all() and len(unseen) >= TELLING_ROWS and cell:
        warnings.warn(
            f"The model knows none of the categories in {quote(name)}, {example}.", stacklevel=1
        )
    else:
        log.info(
            f"The column {quote(name)} has categories that the model does not know, {example}.",
            extra={"once": name},
        )


def _sides(column: Column, values: Numbers) -> dict[str, Numbers]:
    return calendar(values) if column.kind == "date" else {"": values}


def _category_inputs(name: str, size: int) -> list[Input]:
    if size > 2:
        return [Input(name, "", Polyline((0.0, float(size)), (0.0, float(size))), size)]
    return [Input(name, "", Polyline((0.0, 1.0, 2.0), (0.0, 1.0, -1.0)))] if size else []


class _Distribution:
    """Of a column of numbers, judged from some of its rows unless these are all alike."""

    def __init__(self, values: Numbers, weights: Numbers | None, rows: Numbers | slice) -> None:
        if not np.fmin.reduce(values[rows]) < np.fmax.reduce(values[rows]):
            rows = slice(None)
        sample = values[rows]
        present = ~np.isnan(sample)
        if weights is None:
            self.values, self.weights = np.unique(sample[present], return_counts=True)
        else:
            self.values, places = np.unique(sample[present], return_inverse=True)
            self.weights = np.bincount(places, weights[rows][present])

    def inputs(self, name: str, side: str, learned: bool) -> Iterator[Input]:
        values = self.values
        if len(values) < 2:
            return
        low, centre, high = self._quantiles(np.array([0.25, 0.5, 0.75])).tolist()
        spread = high - low or float(np.median(np.abs(values[values != centre] - centre)))
        yield Input(name, side, Squash(centre, min(spread, np.finfo(float).max.item())))
        if len(values) > MOST_KNOTS:
            values = np.unique(self._quantiles(np.linspace(0, 1, MOST_KNOTS)))
        if learned and len(values) > 2:
            places = np.arange(len(values), dtype=float)
            middle = float(np.interp(centre, values, places))
            curve = Polyline(tuple(values.tolist()), tuple(places.tolist()), middle)
            yield Input(name, side, curve, len(values) - 1)

    def _quantiles(self, shares: Numbers) -> Numbers:
        totals = np.cumsum(self.weights)
        quantiles: Numbers = self.values[np.searchsorted(totals, shares * totals[-1])]
        return quantiles
