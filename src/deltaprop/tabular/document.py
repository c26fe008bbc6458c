"""An encoder's part of a model's document."""

import numpy as np

from deltaprop.documents import Document, require
from deltaprop.rules.rule import FINITE, POSITIVE, whole_number
from deltaprop.tabular.categories import Vocabulary
from deltaprop.tabular.date_features import date_features
from deltaprop.tabular.dates import DateFormat
from deltaprop.tabular.encoder import Encoder, Input, Polyline, Squash
from deltaprop.tabular.hints import Hints, Kind
from deltaprop.tabular.numbers import NumberFormat
from deltaprop.tabular.schema import Column


def pack_encoder(encoder: Encoder) -> Document:
    return {
        "named": encoder.named,
        "columns": [{"name": name} | pack_column(c) for name, c in encoder.columns.items()],
        "categories": {name: vars(words) for name, words in encoder.vocabularies.items()},
        "inputs": [each._asdict() | {"curve": each.curve._asdict()} for each in encoder.inputs],
    }


def pack_column(column: Column) -> Document:
    return vars(column) | {"format": column.format._asdict()}


def unpack_column(kind: Kind, reason: str, format: Document, filled: float) -> Column:
    Hints({"": kind}, decimal=format.get("decimal"), date_order=format.get("order"))
    if kind != "date":
        number = NumberFormat(**format)
        require(isinstance(number.unit, str | None), "a bad unit")
        sizes = (size for size in (number.largest, number.median) if size is not None)
        require(all(size >= 0 for size in sizes), "a bad range")
        return Column(kind, reason, number, float(filled))
    date = DateFormat(**format)
    require({date.dated, date.zoned} <= {True, False, None}, "a bad sort of date")
    Hints(zones={name: 0 if h is None else h for name, h in (date.zones or {}).items()})
    if date.years is not None:
        first, last = (whole_number("A year", year) for year in date.years)
        require(first <= last < 10_100, "a bad century")
        date = date._replace(years=(first, last))
    return Column(kind, reason, date, float(filled))


def _vocabulary(**lookups: Document) -> Vocabulary:
    def checked(codes: Document) -> dict[str, int]:
        return {text: whole_number("A code", code, least=0) for text, code in codes.items()}

    return Vocabulary(checked(lookups["codes"]), checked(lookups["twins"]))


def unpack_encoder(document: Document) -> Encoder:
    columns = {each.pop("name"): unpack_column(**each) for each in map(dict, document["columns"])}
    require(all(isinstance(name, str) for name in columns), "a bad column")
    vocabularies = {name: _vocabulary(**each) for name, each in document["categories"].items()}
    categories = {name for name, column in columns.items() if column.kind == "category"}
    require(categories == set(vocabularies), "the categories do not fit the columns")
    inputs = tuple(
        Input(**each | {"curve": _curve(**each["curve"])}) for each in document["inputs"]
    )
    for each in inputs:
        features = date_features(np.zeros(0)) if columns[each.column].kind == "date" else [""]
        require(each.feature in features, "an input has an unknown feature")
    return Encoder(columns, vocabularies, inputs, bool(document["named"]))


def _curve(**given: object) -> Squash | Polyline:
    if "centre" in given:
        centre = FINITE.check("centre", given["centre"])
        return Squash(centre, POSITIVE.check("spread", given["spread"]))
    xs, ys = points = np.array([given["xs"], given["ys"]], float)
    require(points.ndim == 2 and points.size and np.isfinite(points).all(), "a curve has no points")
    require((xs[1:] > xs[:-1]).all(), "a curve's points are out of order")
    missing = FINITE.check("missing", given["missing"])
    return Polyline(tuple(xs.tolist()), tuple(ys.tolist()), missing)
