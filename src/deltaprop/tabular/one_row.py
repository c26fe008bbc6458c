"""One row from a dict, without the cost of making a table of it.

It takes only cells that the parser would leave as they are, and say nothing about: a number of a
usual size, a missing one, and a category as it was spelled in training. Any other row is left to
the parser, so the rules and the errors are those for a frame.
"""

import math
from typing import Any

import numpy as np

from deltaprop.support.arrays import Numbers
from deltaprop.tabular import drift
from deltaprop.tabular.encoder import Encoder, Polyline, Squash
from deltaprop.tabular.numbers import NumberFormat

NUMBERS = frozenset({int, float, np.float64, np.int64})


class RowReader:
    def __init__(self, encoder: Encoder) -> None:
        self._width = len(encoder.inputs)
        self._categories: list[tuple[str, int, dict[str, float]]] = []
        self._numbers: list[tuple[str, float]] = []  # each with its largest usual size
        self._lines: list[tuple[int, int, Numbers, Numbers, float]] = []
        squashes: list[tuple[int, int, float, float]] = []
        for name, indices in encoder.inputs_by_column().items():
            curves = {index: encoder.inputs[index].curve for index in indices}
            if words := encoder.vocabularies.get(name):
                values = curves[indices[0]](np.array(list(words.codes.values()), float)).tolist()
                self._categories.append(
                    (name, indices[0], dict(zip(words.codes, values, strict=True)))
                )
                continue
            format, cell = encoder.columns[name].format, len(self._numbers)
            largest = -1.0  # a date, or a number whose unit needs thought
            if isinstance(format, NumberFormat) and format.unit != "%":
                largest = min(drift.largest_usual(format), 2.0**53)
            self._numbers.append((name, largest))
            for index, curve in curves.items():
                if isinstance(curve, Polyline):
                    self._lines.append(
                        (index, cell, np.array(curve.xs), np.array(curve.ys), curve.missing)
                    )
                else:
                    squashes.append((index, cell, *curve))
        places, cells, centres, spreads = np.array(squashes).reshape(-1, 4).T.copy()
        self._squashed, self._cells = places.astype(int), cells.astype(int)
        self._squash = Squash(centres, spreads)

    def read(self, row: dict[Any, Any]) -> Numbers | None:
        """[1, input], or None if the row needs the parser."""
        inputs, numbers = [0.0] * self._width, []
        for name, index, values in self._categories:
            cell = row.get(name)
            text = str(cell) if type(cell) is int else cell
            if type(text) is not str or (value := values.get(text)) is None:
                return None
            inputs[index] = value
        for name, largest in self._numbers:
            cell = row.get(name, "")
            cell = math.nan if cell is None else cell
            if type(cell) not in NUMBERS or abs(cell) > largest:
                return None
            numbers.append(float(cell))
        for index, cell, xs, ys, missing in self._lines:
            inputs[index] = np.interp(x, xs, ys) if (x := numbers[cell]) == x else missing
        encoded = np.array(inputs, np.float32)
        encoded[self._squashed] = self._squash.formula(np.array(numbers)[self._cells])
        return encoded[np.newaxis]
