"""A model as an ONNX graph."""

import json
from collections.abc import Callable, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from deltaprop.exporters.formulas import OPERATIONS, Term, steps
from deltaprop.graph import embedding, passes
from deltaprop.graph import operations as op
from deltaprop.graph.model import Model
from deltaprop.network.description import Description
from deltaprop.rules.activations import Softmax
from deltaprop.support.arrays import Numbers
from deltaprop.support.extras import require_extra

with require_extra("onnx"):
    from onnx import helper, numpy_helper

if TYPE_CHECKING:
    from deltaprop.tabular.encoder import Encoder, Polyline
    from deltaprop.tabular.ensemble.model import TableModel

OPSETS, IR_VERSION = {"": 17, "ai.onnx.ml": 2}, 8
LARGEST = 2**31 - 2**20  # bytes: protobuf's limit
DOUBLE = np.dtype(np.float64)


class Graph:
    """Each method adds nodes, and gives the name of their result."""

    def __init__(self, taken: Sequence[str]) -> None:
        """`taken` are the inputs' names, which a user chose."""
        self.nodes: list[Any] = []
        self.constants: list[Any] = []
        self.inputs: list[Any] = []
        self.outputs: list[Any] = []
        self._taken = set(taken)
        self._scalars = dict[tuple[float, str], str]()

    def name(self, wish: str) -> str:
        while wish in self._taken:
            wish += "_"
        self._taken.add(wish)
        return wish

    def add(self, operator: str, *inputs: str | Numbers, **attributes: Any) -> str:
        names = [each if isinstance(each, str) else self.constant(each) for each in inputs]
        result = self.name(f"{operator}_{len(self.nodes)}")
        self.nodes.append(helper.make_node(operator, names, [result], **attributes))
        return result

    def constant(self, array: Numbers) -> str:
        name = self.name(f"constant_{len(self.constants)}")
        self.constants.append(numpy_helper.from_array(np.asarray(array, order="C"), name))
        return name

    def cast(self, value: str, dtype: Any) -> str:
        return self.add("Cast", value, to=helper.np_dtype_to_tensor_dtype(np.dtype(dtype)))

    def apply(self, formula: Callable[..., Any], dtype: Any, *values: str | Numbers) -> Any:
        """If the formula gives a tuple, so does this."""
        given = [Term(each if isinstance(each, str) else self.constant(each)) for each in values]
        result, names = formula(*given), {id(term): term.operation for term in given}
        for term in steps(result):
            operands = [names.get(id(each)) or self._scalar(each, dtype) for each in term.operands]
            if term.operation == "erf":  # which runtimes have only for floats
                names[id(term)] = self.cast(self.add("Erf", self.cast(operands[0], "f")), dtype)
            else:
                names[id(term)] = self.add(OPERATIONS[term.operation].onnx, *operands)
        return [names[id(each)] for each in result] if type(result) is tuple else names[id(result)]

    def give(self, wish: str, value: str, dtype: Any, *shape: int) -> None:
        self.nodes.append(helper.make_node("Identity", [value], [name := self.name(wish)]))
        self.outputs.append(_described(name, dtype, shape))

    def _scalar(self, number: float, dtype: Any) -> str:
        if (key := (number, np.dtype(dtype).name)) not in self._scalars:
            self._scalars[key] = self.constant(np.array(number, dtype))
        return self._scalars[key]


def as_onnx(description: Description) -> bytes:
    models = [network.model for network in description.networks]
    first, encoder = models[0], description.table and description.table.encoder
    if sum(model.parameters.flat.nbytes for model in models) > LARGEST:
        raise ValueError("The model is over 2 GB, which is the most that one ONNX file holds.")
    graph = Graph(encoder.used() if encoder else ["X"])
    if encoder:
        inputs = _encode(graph, encoder)
    else:
        graph.inputs.append(_described(inputs := "X", first.dtype, first.sizes[:1]))
    _answer(
        graph,
        description,
        _mix(graph, description.table, inputs) if encoder else _forward(graph, first, inputs),
    )
    whole = helper.make_graph(
        graph.nodes, description.kind, graph.inputs, graph.outputs, graph.constants
    )
    domains = {node.domain for node in graph.nodes}
    opsets = [helper.make_opsetid(name, OPSETS[name]) for name in OPSETS if name in domains]
    model = helper.make_model(
        whole, opset_imports=opsets, ir_version=IR_VERSION, producer_name="deltaprop"
    )
    if description.classes is not None:
        helper.set_model_props(
            model, {"classes": json.dumps([str(c) for c in description.classes])}
        )
    return bytes(model.SerializeToString())


def _described(name: str, dtype: Any, shape: Sequence[int]) -> Any:
    kind = helper.np_dtype_to_tensor_dtype(np.dtype(dtype))
    return helper.make_tensor_value_info(name, kind, ["rows", *shape])


def _encode(graph: Graph, encoder: "Encoder") -> str:
    from deltaprop.exporters.inputs import meaning
    from deltaprop.tabular.date_features import date_feature
    from deltaprop.tabular.encoder import Squash

    values = {}
    for name in encoder.used():
        if not name:
            raise ValueError("An ONNX input needs a name, but one of the columns has none.")
        words = encoder.vocabularies.get(name)
        graph.inputs.append(_described(name, object if words else DOUBLE, ()))
        graph.inputs[-1].doc_string = meaning(encoder.columns[name])
        value = name
        if words:
            texts, codes = zip(*words.spellings().items(), strict=True)
            table = {"keys_strings": texts, "values_int64s": codes, "default_int64": 0}
            found = graph.add("LabelEncoder", name, domain="ai.onnx.ml", **table)
            value = graph.cast(found, DOUBLE)
        values[name] = graph.add("Unsqueeze", value, np.array([1]))
    inputs = []
    for name, feature, curve, _ in encoder.inputs:
        x = (
            graph.apply(partial(date_feature, feature=feature), DOUBLE, values[name])
            if feature
            else values[name]
        )
        if isinstance(curve, Squash):
            inputs.append(graph.apply(curve.formula, DOUBLE, x))
        else:
            inputs.append(_interpolate(graph, curve, x))
    return graph.cast(graph.add("Concat", *inputs, axis=1), np.float32)


def _interpolate(graph: Graph, curve: "Polyline", x: str) -> str:
    """The first point's height, and as much of each stretch's rise as x has passed."""
    xs, ys = np.array(curve.xs), np.array(curve.ys)
    y = graph.constant(np.array(ys[0]))
    if len(xs) > 1:
        shares = graph.apply(curve.passed, DOUBLE, x, xs[:-1], xs[1:])
        y = graph.add("Add", graph.add("MatMul", shares, np.diff(ys)[:, np.newaxis]), y)
    return graph.add("Where", graph.add("Equal", x, x), y, np.array(curve.missing))


def _look_up(graph: Graph, model: Model, inputs: str) -> str:
    """The first layer: the plain inputs, and then the embeddings."""
    grids = embedding.directory(model.embedded, model.dtype)
    plain = model.plain_inputs()
    owners = grids.owners()
    table = graph.constant(model.parameters.parts()["table"].reshape(-1, embedding.WIDTH))
    values = graph.add("Gather", inputs, plain + owners, axis=1)
    grid = grids.stretches, grids.cells, grids.gains
    cells, *shares = graph.apply(embedding.interpolate, model.dtype, values, *grid)
    cells, firsts = graph.cast(cells, np.int64), grids.offsets[:-1] // embedding.WIDTH
    ends = [graph.add("Gather", table, graph.add("Add", cells, firsts + n)) for n in (0, 1)]
    shares = [graph.add("Unsqueeze", share, np.array([2])) for share in shares]
    found = graph.add("Add", *map(partial(graph.add, "Mul"), ends, shares))
    owned = (owners == np.arange(len(model.embedded))[:, np.newaxis]).astype(model.dtype)
    embedded = graph.add(
        "Flatten", graph.add("Einsum", found, owned, equation="rgw,ig->riw"), axis=1
    )
    if not plain:
        return embedded
    as_they_stand = graph.add("Gather", inputs, np.arange(plain), axis=1)
    return graph.add("Concat", as_they_stand, embedded, axis=1)


def _forward(graph: Graph, model: Model, inputs: str) -> str:
    names = {passes.inputs: inputs}
    for operation in passes.forward(model, len(model.activations)):
        match operation:
            case op.Load(given, embeddings, outputs):
                names[outputs] = (
                    _look_up(graph, model, names[given]) if embeddings else names[given]
                )
            case op.Linear(below, (_, layer), sums):
                parameters = model.weights()[layer], model.biases()[layer]
                names[sums] = graph.add("Gemm", names[below], *parameters)
            case op.Activate(Softmax(), sums, outputs):
                names[outputs] = graph.add("Softmax", names[sums], axis=1)
            case op.Activate(activation, sums, outputs):
                names[outputs] = graph.apply(activation.value, model.dtype, names[sums])
    return names[outputs]


def _mix(graph: Graph, table: "TableModel", inputs: str) -> str:
    parts = []
    for network, share in zip(table.networks, table.shares(), strict=True):
        own = graph.add("Gather", inputs, np.arange(network.model.inputs()), axis=1)
        parts.append(graph.add("Mul", _forward(graph, network.model, own), np.array(share, "f")))
    return graph.add("Sum", *parts)


def _answer(graph: Graph, description: Description, y: str) -> None:
    dtype = description.networks[0].dtype
    width = description.networks[0].sizes[-1]
    classes = description.classes
    if scale := description.table and description.table.scale:
        y = graph.apply(scale.restore, DOUBLE, graph.cast(y, DOUBLE))
        graph.give("value", graph.add("Squeeze", y, np.array([1])), DOUBLE)
    elif description.multilabel:
        marked = graph.apply(lambda y: y > 0.5, dtype, y)
        graph.give("label", graph.cast(marked, np.int64), np.int64, width)
        graph.give("probabilities", y, dtype, width)
    elif classes is not None:
        if description.is_binary():
            y = graph.add("Concat", graph.apply(lambda y: 1 - y, dtype, y), y, axis=1)
        numeric = classes.dtype.kind in "biuf"
        labels = classes if numeric else np.array(list(map(str, classes)), object)
        best = graph.add("ArgMax", y, axis=1, keepdims=0)
        if threshold := description.table and description.table.threshold():
            of, least = threshold
            chance = graph.add("Gather", y, np.array(of), axis=1)
            reached = graph.apply(lambda chance: chance >= least, dtype, chance)
            best = graph.add("Where", reached, np.array(of), np.array(1 - of))
        graph.give("label", graph.add("Gather", labels, best), labels.dtype)
        graph.give("probabilities", y, dtype, len(labels))
    else:
        graph.give("output" if description.kind == "Network" else "value", y, dtype, width)
