"""From typed columns to a network's inputs. All that it knows, it learns from the training rows."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from itertools import chain
from typing import NamedTuple

import numpy as np

from deltaprop.rules.rule import Real
from deltaprop.support.arrays import Numbers
from deltaprop.tabular import drift
from deltaprop.tabular.categories import Vocabulary
from deltaprop.tabular.date_features import date_features
from deltaprop.tabular.hints import Hints
from deltaprop.tabular.schema import Column, Parser, Schema
from deltaprop.tabular.survey import sample_size
from deltaprop.tabular.table import Table, some_rows

MOST_KNOTS = 257  # quantiles of a number, between which its embeddings are straight
MOST_EMBEDDED = 100  # with more numeric columns than this, none gets embeddings
CELLS_AT_ONCE = 2**21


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

    @staticmethod
    def passed(x: Real, start: Real, stop: Real) -> Real:
        """The share of a stretch that x has passed. The exporters interpolate by this."""
        return np.minimum(np.maximum((x - start) / (stop - start), 0), 1)

    def __call__(self, x: Numbers) -> Numbers:
        return np.where(np.isnan(x), self.missing, np.interp(x, self.xs, self.ys))


IS_MISSING = Polyline((0.0,), (0.0,), missing=2.0)


class Input(NamedTuple):
    column: str
    feature: str  # of a date, such as its day of the week; otherwise ""
    curve: Squash | Polyline
    cells: int = 0  # if it is looked up, the highest position that the curve gives


@dataclass(frozen=True)
class Encoder:
    columns: Schema
    vocabularies: dict[str, Vocabulary]
    inputs: tuple[Input, ...]  # the plain ones, then categories' embeddings, then numbers'
    named: bool

    @classmethod
    def learn(
        cls, parser: Parser, columns: Schema, weights: Numbers | None, embed_numbers: bool = True
    ) -> "Encoder":
        table = parser.table
        categorical = [name for name, column in columns.items() if column.kind == "category"]
        vocabularies = {name: Vocabulary.learn(parser.cells(name)) for name in categorical}
        numeric = sum(column.kind == "number" for column in columns.values())
        rows: Numbers | slice = slice(None)
        if len(table) > (most := sample_size(table)):
            rows = some_rows(len(table), most)

        def inputs_from(name: str) -> list[Input]:
            if name in vocabularies:
                return _category_inputs(name, vocabularies[name].size())
            values = parser.read(name, columns[name])[0]
            found: list[Input] = []
            for feature, numbers in (features := _features(columns[name], values)).items():
                embedded = embed_numbers and (numeric <= MOST_EMBEDDED or bool(feature))
                found += _Distribution(numbers, weights, rows).inputs(name, feature, embedded)
            if np.isnan(values).any():
                found.append(Input(name, next(iter(features)), IS_MISSING))
            return found

        used = [name for name, column in columns.items() if column.kind != "ignored"]
        inputs = list(chain.from_iterable(table.each(inputs_from, used)))
        if not inputs:
            reasons = "; ".join(f"{name!r} is {c.reason}" for name, c in list(columns.items())[:5])
            raise ValueError(f"No column is left to learn from: {reasons}.")
        inputs.sort(key=lambda each: each.cells and 1 + (each.column not in vocabularies))
        return cls(columns, vocabularies, tuple(inputs), table.named)

    def used(self) -> list[str]:
        positions = self.inputs_by_column()
        return [name for name in self.columns if name in positions]

    def inputs_by_column(self) -> dict[str, list[int]]:
        """Which inputs each column gives."""
        positions: dict[str, list[int]] = {}
        for position, each in enumerate(self.inputs):
            positions.setdefault(each.column, []).append(position)
        return positions

    def typical_inputs(self) -> Numbers:
        """Each number at its median, and no category in particular."""
        curves = [each.curve for each in self.inputs]
        flags = [curve == IS_MISSING for curve in curves]
        return np.where(flags, 0, [curve(np.array(np.nan)) for curve in curves]).astype(np.float32)

    def encode(self, table: Table, hints: Hints, training: bool = False) -> Numbers:
        encoded = np.empty((len(table), len(self.inputs)), np.float32)
        first = 0
        for part in self.encode_parts(table, hints, training):
            encoded[first : first + len(part)] = part
            first += len(part)
        return encoded

    def encode_parts(self, table: Table, hints: Hints, training: bool = False) -> Iterator[Numbers]:
        """The inputs of some rows at a time. Unless they are `training` rows, drift is said."""
        positions = self.inputs_by_column()

        def fill(encoded: Numbers, parser: Parser, name: str) -> None:
            column = self.columns[name]
            if name in self.vocabularies:
                values = self.vocabularies[name].encode(parser.cells(name))
            else:
                values = parser.read(name, column)[0]
            if not training:
                drift.check(parser.table, name, values, column)
            features = _features(column, values)
            for index in positions[name]:
                encoded[index] = self.inputs[index].curve(features[self.inputs[index].feature])

        for part in table.parts(CELLS_AT_ONCE):
            encoded = np.empty((len(self.inputs), len(part)), np.float32)
            part.each(partial(fill, encoded, Parser(part, hints)), positions)
            yield encoded.T


def _features(column: Column, values: Numbers) -> dict[str, Numbers]:
    return date_features(values) if column.kind == "date" else {"": values}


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
        self.weights: Numbers
        if weights is None:
            self.values, self.weights = np.unique(sample[present], return_counts=True)
        else:
            self.values, positions = np.unique(sample[present], return_inverse=True)
            self.weights = np.bincount(positions, weights[rows][present])

    def inputs(self, name: str, feature: str, embedded: bool) -> Iterator[Input]:
        values = self.values
        if len(values) < 2:
            return
        low, centre, high = self._quantiles(np.array([0.25, 0.5, 0.75])).tolist()
        spread = high - low or float(np.median(np.abs(values[values != centre] - centre)))
        yield Input(name, feature, Squash(centre, min(spread, np.finfo(float).max.item())))
        if len(values) > MOST_KNOTS:
            values = np.unique(self._quantiles(np.linspace(0, 1, MOST_KNOTS)))
        if embedded and len(values) > 2:
            positions = np.arange(len(values), dtype=float)
            middle = float(np.interp(centre, values, positions))
            curve = Polyline(tuple(values.tolist()), tuple(positions.tolist()), middle)
            yield Input(name, feature, curve, len(values) - 1)

    def _quantiles(self, shares: Numbers) -> Numbers:
        totals = np.cumsum(self.weights)
        quantiles: Numbers = self.values[np.searchsorted(totals, shares * totals[-1])]
        return quantiles
