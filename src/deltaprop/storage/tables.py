"""A table model's part of a model file."""

import math

import numpy as np

from deltaprop.documents import Document, require
from deltaprop.documents.first_tables import migrate
from deltaprop.documents.values import Packer, Unpacker
from deltaprop.network import Network
from deltaprop.rules.rule import FINITE, POSITIVE, whole_number
from deltaprop.tabular.categories import Vocabulary
from deltaprop.tabular.date_features import date_features
from deltaprop.tabular.dates import DateFormat
from deltaprop.tabular.encoder import Encoder, Input, Polyline, Squash
from deltaprop.tabular.ensemble.model import Curves, TableModel
from deltaprop.tabular.ensemble.regression import Scale
from deltaprop.tabular.ensemble.settings import Settings
from deltaprop.tabular.hints import Hints, Kind
from deltaprop.tabular.numbers import NumberFormat
from deltaprop.tabular.schema import Column


def pack_table_model(model: TableModel, packer: Packer) -> Document:
    members = enumerate(model.networks)
    return {
        "kind": model.kind,
        "parameters": packer.pack_each(vars(model.settings)),
        "target": model.target_name,
        "classes": packer.pack(model.classes),
        "scale": model.scale and packer.pack_each(model.scale._asdict()),
        "target_column": _pack_column(model.target_column),
        "unlabelled": model.unlabelled,
        "encoder": _pack_encoder(model.encoder),
        "networks": [network.pack(packer, f"member.{n}.") for n, network in members],
        "curves": packer.pack_each(model.curves.stored()),
    }


def unpack_table_model(document: Document, unpacker: Unpacker) -> TableModel:
    document = migrate(document) if unpacker.version == 1 else document
    members = enumerate(document["networks"])
    scale = document["scale"]
    model = TableModel(
        Settings(**unpacker.unpack_each(document["parameters"])),
        _unpack_encoder(document["encoder"]),
        document["target"],
        unpacker.unpack(document["classes"]),
        None if scale is None else _scale(**unpacker.unpack_each(scale)),
        _column(**document["target_column"]),
        [Network.unpack(each, unpacker, f"member.{n}.") for n, each in members],
        Curves.of(**unpacker.unpack_each(document["curves"])),
        whole_number("unlabelled", document["unlabelled"], least=0),
    )
    require(model.target_column.kind == "number", "the target's column is not of numbers")
    require(model.kind == document["kind"], "the target does not fit the kind")
    require(model.classes is None or model.classes.ndim == 1, "the classes are not a list")
    require(model.networks and (model.classes is None) != (scale is None), "a part is missing")
    model.settings.hints()  # each refuses what prediction could not use
    model.settings.threads()
    cells = [each.cells for each in model.encoder.inputs]
    for member in (network.model for network in model.networks):
        grids = [0] * member.plain_inputs() + [grids[0].cells for grids in member.embedded]
        require(grids == cells, "the columns do not fit the networks")
        require(member.sizes[-1] == model.outputs(), "the outputs do not fit the target")
    return model


def _scale(mean: float, spread: float, signed: bool) -> Scale:
    require(math.isfinite(mean + spread), "the target's scale is not finite")
    return Scale(float(mean), float(spread), bool(signed))


def _pack_encoder(encoder: Encoder) -> Document:
    return {
        "named": encoder.named,
        "columns": [{"name": name} | _pack_column(c) for name, c in encoder.columns.items()],
        "categories": {name: vars(words) for name, words in encoder.vocabularies.items()},
        "inputs": [each._asdict() | {"curve": each.curve._asdict()} for each in encoder.inputs],
    }


def _pack_column(column: Column) -> Document:
    return vars(column) | {"format": column.format._asdict()}


def _column(kind: Kind, reason: str, format: Document, filled: float) -> Column:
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


def _unpack_encoder(document: Document) -> Encoder:
    columns = {each.pop("name"): _column(**each) for each in map(dict, document["columns"])}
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
