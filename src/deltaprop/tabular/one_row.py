"""One row from a dict, without the cost of making a table of it.

It takes only cells that have one reading, and that the parser would say nothing about: a number
of a usual size, an ISO date, a missing one of either, and a category as it was spelled in training.
Any other row is left to the parser, so the rules and the errors are those for a frame.
"""

import math
import re
from collections.abc import Callable
from contextlib import suppress
from datetime import date, datetime
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from deltaprop.support.arrays import Numbers
from deltaprop.tabular import drift
from deltaprop.tabular.date_features import date_features
from deltaprop.tabular.dates import DateFormat
from deltaprop.tabular.encoder import Encoder, Polyline, Squash
from deltaprop.tabular.numbers import NumberFormat

NUMBERS, DATES = frozenset({int, float, np.float64, np.int64}), (datetime, date, pd.Timestamp)
WHOLE, DECIMAL = re.compile(r"-?[0-9]{1,15}"), re.compile(r"-?[0-9]{1,15}(\.[0-9]+)?")
ISO = re.compile(r"\d{4}-\d\d-\d\d([T ]([01]\d|2[0-3]):\d\d(:\d\d)?)?", re.ASCII)
EPOCH = datetime(1970, 1, 1)


def _number(format: NumberFormat, cell: Any) -> float | None:
    pattern = DECIMAL if format.decimal == "." else WHOLE
    if type(cell) is str and not format.unit and pattern.fullmatch(cell):
        cell = float(cell)
    if type(cell) not in NUMBERS or format.unit == "%":
        return None
    return None if abs(cell) > min(drift.largest_usual(format), 2.0**53) else float(cell)


def _seconds(format: DateFormat, cell: Any) -> float | None:
    if type(cell) is date or (type(cell) is str and ISO.fullmatch(cell)):
        with suppress(ValueError):
            cell = datetime.fromisoformat(str(cell))
    if type(cell) not in DATES or cell.tzinfo or format.zoned or not format.dated:
        return None
    return float((cell - EPOCH).total_seconds())


class RowReader:
    def __init__(self, encoder: Encoder) -> None:
        self._width = len(encoder.inputs)
        self._categories: list[tuple[str, int, dict[str, float]]] = []
        self._numbers: list[tuple[str, Callable[[Any], float | None], list[str]]] = []
        self._lines: list[tuple[int, int, Numbers, Numbers, float]] = []
        squashes: list[tuple[int, int, float, float]] = []
        cells: dict[tuple[str, str], int] = {}  # each column's or date feature's place in `numbers`
        for name, indices in encoder.inputs_by_column().items():
            curves = {index: encoder.inputs[index].curve for index in indices}
            if words := encoder.vocabularies.get(name):
                values = curves[indices[0]](np.array(list(words.codes.values()), float)).tolist()
                self._categories.append(
                    (name, indices[0], dict(zip(words.codes, values, strict=True)))
                )
                continue
            format = encoder.columns[name].format
            features = list(dict.fromkeys(encoder.inputs[index].feature for index in indices))
            if isinstance(format, NumberFormat):
                self._numbers.append((name, partial(_number, format), []))
            else:
                self._numbers.append((name, partial(_seconds, format), features))
            for index, curve in curves.items():
                cell = cells.setdefault((name, encoder.inputs[index].feature), len(cells))
                if isinstance(curve, Polyline):
                    self._lines.append(
                        (index, cell, np.array(curve.xs), np.array(curve.ys), curve.missing)
                    )
                else:
                    squashes.append((index, cell, *curve))
        places, sources, centres, spreads = np.array(squashes).reshape(-1, 4).T.copy()
        self._squashed, self._cells = places.astype(int), sources.astype(int)
        self._squash = Squash(centres, spreads)

    def read(self, row: dict[Any, Any]) -> Numbers | None:
        """[1, input], or None if the row needs the parser."""
        inputs, numbers = [0.0] * self._width, list[Any]()
        for name, index, values in self._categories:
            cell = row.get(name)
            text = str(cell).lower() if type(cell) in (int, bool) else cell
            if type(text) is not str or (value := values.get(text)) is None:
                return None
            inputs[index] = value
        for name, read, features in self._numbers:
            if (value := math.nan if (cell := row.get(name, "")) is None else read(cell)) is None:
                return None
            numbers += map(date_features(value).get, features) if features else [value]
        for index, cell, xs, ys, missing in self._lines:
            inputs[index] = np.interp(x, xs, ys) if (x := numbers[cell]) == x else missing
        encoded = np.array(inputs, np.float32)
        encoded[self._squashed] = self._squash.formula(np.array(numbers)[self._cells])
        return encoded[np.newaxis]
