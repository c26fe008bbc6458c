"""Backpropagation, as a list of operations. docs/algorithm.md derives it.

Nothing here touches a number. A back end runs such a list, and an exporter writes it out.
"""

from collections.abc import Iterable, Iterator, Sequence
from functools import partial

from deltaprop.graph import operations as op
from deltaprop.graph.model import Model
from deltaprop.graph.operations import Buffer, Operation
from deltaprop.rules.optimizers import Optimizer

type Operations = Iterator[Operation]

inputs, embeddings = Buffer("inputs"), Buffer("embeddings")
embedding_descent = Buffer("embedding_descent")
sums, outputs = partial(Buffer, "sums"), partial(Buffer, "outputs")
slopes, deltas = partial(Buffer, "slopes"), partial(Buffer, "deltas")
weights, descent = partial(Buffer, "weights"), partial(Buffer, "descent")


def training_step(
    model: Model,
    optimizer: Optimizer,
    dropout: Sequence[float] = (),
    l2: bool = False,
    clip: float | None = None,
) -> Operations:
    yield from gradients(model, dropout)
    layers = range(len(model.activations))
    descents, parameters = tuple(map(descent, layers)), tuple(map(weights, layers))
    if model.embedded:
        descents, parameters = (*descents, embedding_descent), (*parameters, embeddings)
    yield op.Update(optimizer, l2, clip, descents, parameters)  # 4. Change every weight.


def gradients(model: Model, dropout: Sequence[float] = ()) -> Operations:
    yield from evaluation(model, dropout)
    for layer in reversed(range(len(model.activations))):
        if layer or model.embedded:
            yield _backward(layer)  # 3. Each hidden unit's δ, by the weights as they were.
        yield op.Gradient(outputs(layer), deltas(layer + 1), descent(layer))
    if model.embedded:
        yield op.EmbeddingGradient(inputs, deltas(0), embedding_descent)


def evaluation(model: Model, dropout: Sequence[float] = ()) -> Operations:
    last = len(model.activations)
    yield from forward(model, last, dropout, with_slopes=True)  # 1. Run the examples forward.
    units = sums(last), outputs(last), slopes(last), deltas(last)
    yield op.OutputError(model.loss, model.activations[-1], *units)  # 2. Each output unit's δ.


def prediction(model: Model, layer: int) -> Operations:
    yield from forward(model, layer)
    yield op.Store(outputs(layer))


def hidden_outputs(model: Model) -> Operations:
    hidden = range(1, len(model.activations))
    return _side_by_side(
        model, [*forward(model, len(hidden)), *map(op.Store, map(outputs, hidden))]
    )


def jacobian(model: Model) -> Operations:
    """Each output's derivative by each input: one forward pass, and a backward pass for each."""
    return _side_by_side(model, _derivatives(model, [], [deltas(0)]))


def sensitivities(model: Model) -> Operations:
    """Every y, and for each output every δ: the factors of its derivatives by the weights."""
    layers = range(len(model.sizes))
    stored = layers if model.embedded else layers[1:]
    return _side_by_side(
        model, _derivatives(model, [*map(outputs, layers)], [*map(deltas, stored)])
    )


def _derivatives(model: Model, once: list[Buffer], for_each: list[Buffer]) -> Operations:
    last = len(model.activations)
    yield from forward(model, last, with_slopes=True)
    yield from map(op.Store, once)
    for unit in range(model.sizes[-1]):
        units = outputs(last), slopes(last), deltas(last)
        yield op.OutputDerivative(unit, model.activations[-1], *units)
        yield from map(_backward, reversed(range(for_each[0].layer, last)))
        yield from map(op.Store, for_each)


def _side_by_side(model: Model, operations: Iterable[Operation]) -> Operations:
    """Give each Store the columns after the last one's."""
    column = 0
    for each in operations:
        if isinstance(each, op.Store):
            each, column = op.Store(each.values, column), column + model.sizes[each.values.layer]
        yield each


def forward(
    model: Model, last: int, dropout: Sequence[float] = (), with_slopes: bool = False
) -> Operations:
    """As far as layer `last`. `dropout` has a rate for each hidden layer."""
    yield op.Load(inputs, embeddings if model.embedded else None, outputs(0))
    for layer, activation in enumerate(model.activations[:last], start=1):
        yield op.Linear(outputs(layer - 1), weights(layer - 1), sums(layer))
        kept = slopes(layer) if with_slopes else None
        yield op.Activate(activation, sums(layer), outputs(layer), kept)
        if layer <= len(dropout) and dropout[layer - 1]:
            yield op.Dropout(dropout[layer - 1], outputs(layer), slopes(layer))


def _backward(layer: int) -> op.Backward:
    own = slopes(layer) if layer else None
    return op.Backward(deltas(layer + 1), weights(layer), own, deltas(layer))
