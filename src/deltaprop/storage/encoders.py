"""A table model's columns and their encoding, in a model file."""

import dataclasses

import numpy as np

from deltaprop.rules.rule import FINITE, POSITIVE, whole_number
from deltaprop.storage.container import Document, require
from deltaprop.tables import dates
from deltaprop.tables.categories import Vocabulary
from deltaprop.tables.columns import Column, Hints
from deltaprop.tables.encoding import Encoder, Input, Polyline, Squash


def pack(encoder: Encoder) -> Document:
    return {
        "named": encoder.named,
        "columns": [{"name": n} | dataclasses.asdict(c) for n, c in encoder.columns.items()],
        "categories": {name: words.codes for name, words in encoder.vocabularies.items()},
        "inputs": [each._asdict() | {"curve": each.curve._asdict()} for each in encoder.inputs],
    }


def unpack(document: Document) -> Encoder:
    columns = {each.pop("name"): Column(**each) for each in document["columns"]}
    for name, column in columns.items():
        Hints({name: column.kind}, column.decimal, column.day_first)
        require(all(isinstance(text, str) for text in (name, column.unit or "")), "a bad column")
    vocabularies = {
        name: Vocabulary({text: whole_number("A code", code) for text, code in codes.items()})
        for name, codes in document["categories"].items()
    }
    categories = {name for name, column in columns.items() if column.kind == "category"}
    require(categories == set(vocabularies), "the categories do not fit the columns")
    inputs = tuple(
        Input(**each | {"curve": _curve(**each["curve"])}) for each in document["inputs"]
    )
    for each in inputs:
        sides = dates.calendar(np.zeros(0)) if columns[each.column].kind == "date" else [""]
        require(each.side in sides, "an input has an unknown side")
    return Encoder(columns, vocabularies, inputs, bool(document["named"]))


def _curve(**given: object) -> Squash | Polyline:
    if "centre" in given:
        return Squash(
            FINITE.check("centre", given["centre"]), POSITIVE.check("spread", given["spread"])
        )
    xs, ys = points = np.array([given["xs"], given["ys"]], float)
    require(points.ndim == 2 and points.size and np.isfinite(points).all(), "a curve has no points")
    require((xs[1:] > xs[:-1]).all(), "a curve's points are out of order")
    return Polyline(
        tuple(xs.tolist()), tuple(ys.tolist()), FINITE.check("missing", given["missing"])
    )
