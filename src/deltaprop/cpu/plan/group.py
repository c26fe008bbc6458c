"""A training step's operations as kernel calls for several networks at once, one in each lane."""

from collections.abc import Iterator, Sequence
from itertools import accumulate, pairwise

import numpy as np

from deltaprop.cpu import host
from deltaprop.cpu.codegen.kernel import Call, PerNetwork, compiled_settings
from deltaprop.cpu.codegen.walks import Columns
from deltaprop.cpu.kernels import networks, units
from deltaprop.cpu.kernels.update import MOST_CONSTANTS, ParameterBlock
from deltaprop.cpu.plan.costs import step_cost
from deltaprop.cpu.plan.lowering import activate, output_error
from deltaprop.cpu.plan.task import Task
from deltaprop.graph import operations as op
from deltaprop.graph.model import Model
from deltaprop.rules.activations import Custom
from deltaprop.rules.optimizers import Optimizer
from deltaprop.support.arrays import DType, Numbers, zeros

MOST_EPOCHS = 8192  # in one run
LARGEST_BATCH = 256
MOST_BYTES = 2**19  # of weights and optimizer state, to stay in a core's cache
DOUBLE = np.dtype(np.float64)


def lanes_pay(model: Model, task: Task, count: float) -> bool:
    """Whether so many networks are trained sooner together than in turn."""
    assert task.optimizer
    weights = sum((a + 1) * b for a, b in pairwise(model.sizes))
    size = weights * (1 + task.optimizer.state_size) * host.vectors.size
    plain = not (task.clip or any(task.dropout) or task.inputs.index_dtype or model.embedded)
    compiled = not any(isinstance(rule, Custom) for rule in model.activations)
    if not (plain and compiled and size <= MOST_BYTES and task.batch <= LARGEST_BATCH):
        return False
    together = task.batch * (3 * weights + 25 * sum(model.sizes) + 200) + 8 * weights
    return together < count * (step_cost(model, task) + 300)


class GroupPlan:
    """The arrays and the calls. Whoever runs them fills in each network's lane."""

    def __init__(self, model: Model, task: Task, differing: Sequence[str], shuffle: bool) -> None:
        """`differing` names the optimizer's settings that are not the same for all networks."""
        assert task.optimizer
        self.model, self.task, dtype = model, task, model.dtype
        self.count = lanes = host.lanes(dtype)
        sizes = [(a + 1) * b for a, b in pairwise(model.sizes)]
        self._starts = list(accumulate(sizes, initial=0))
        # Each layer's weights and then its biases, layer after layer.
        self.parameters = _array(dtype, 1 + task.optimizer.state_size, sum(sizes), lanes)
        self.masks = _array(model.masks.flat.dtype, 1, sum(sizes), lanes) if model.masks else None
        self.settings = {name: _array(DOUBLE, lanes) for name in differing}
        self.shuffling = _array(np.dtype(np.int64), 3, lanes)
        self.rates = _array(DOUBLE, MOST_EPOCHS, lanes)
        self.errors = _array(DOUBLE, MOST_EPOCHS, 2, lanes)
        self.tallies = _array(DOUBLE, 4, lanes)
        self.record_width = model.sizes[0] + (1 if task.labelled else model.sizes[-1]) + 1
        self._constants = _array(DOUBLE, MOST_CONSTANTS, lanes)
        self._arrays: dict[op.Buffer, Numbers] = {}
        self._shuffle, self._examples = shuffle, range(task.batch)
        self._optimizer = self._per_network(task.optimizer)

    def __getitem__(self, buffer: op.Buffer) -> Numbers:
        if buffer.name == "weights":
            return self._layer(self.parameters[0], buffer.layer)
        buffer = buffer._replace(name="slopes") if buffer.name == "deltas" else buffer
        if buffer not in self._arrays:
            self._arrays[buffer] = self._units(self.model.sizes[buffer.layer])
        return self._arrays[buffer]

    def calls(self) -> Iterator[Call]:
        dtype, examples, fan_in = self.model.dtype, self._examples, self.model.sizes[0]
        walk, records = Columns(examples, dtype, networks=True), self._units(self.record_width)
        if self._shuffle:
            yield networks.shuffle(dtype, self.shuffling, _array(np.dtype(np.int32), 2, self.count))
        if self._optimizer.has_own_constants():
            yield networks.set_constants(dtype, self.rates, self._optimizer, self._constants)
        for each in self.task.operations(self.model):
            match each:
                case op.Load(outputs=outputs):
                    self._arrays[outputs] = records[:fan_in]
                    yield networks.gather(examples, records)
                case op.Linear(inputs, weights, sums):
                    yield networks.linear(examples, self[inputs], self[weights], self[sums])
                case op.Activate():
                    yield activate(each, walk, self.__getitem__)
                case op.OutputError():
                    targets = units.Targets(records[fan_in:-1], self.task.labelled, records[-1:])
                    yield output_error(each, walk, self.__getitem__, targets, self.tallies)
                case op.Backward(above, weights, _, deltas):
                    yield networks.backward(examples, self[above], self[weights], self[deltas])
                case op.Gradient():
                    yield from self._gradient_and_update(each)
        yield networks.end_epoch(dtype, self.tallies, self.errors)

    def _gradient_and_update(self, gradient: op.Gradient) -> Iterator[Call]:
        ones = self._units(1)
        ones[:] = 1
        parts = [(self[gradient.inputs], slice(-1)), (ones, slice(-1, None))]
        constants = tuple(PerNetwork(row, self.model.dtype) for row in self._constants)
        for inputs, rows in parts if self.model.bias else parts[:1]:
            layer = gradient.descent.layer
            weights, *state = (self._layer(each, layer)[rows] for each in self.parameters)
            block = ParameterBlock(
                weights,
                tuple(state),
                None if self.masks is None else self._layer(self.masks[0], layer)[rows],
                self._optimizer,
                constants if self._optimizer.has_own_constants() else None,
                float(inputs is not ones),
                self.tallies if self.task.l2 else None,
            )
            deltas = self[gradient.deltas]
            yield networks.gradient_and_update(self._examples, inputs, deltas, block, self.rates)

    def _per_network(self, optimizer: Optimizer) -> Optimizer:
        mixed = object.__new__(type(optimizer))  # its checks would fail on arrays
        vars(mixed).update({n: getattr(optimizer, n) for n in compiled_settings(type(optimizer))})
        vars(mixed).update({n: PerNetwork(v, self.model.dtype) for n, v in self.settings.items()})
        return mixed

    def _layer(self, parameters: Numbers, layer: int) -> Numbers:
        own = parameters[self._starts[layer] : self._starts[layer + 1]]
        return own.reshape(self.model.sizes[layer] + 1, -1)

    def _units(self, count: int) -> Numbers:
        odd = self.task.batch | 1  # so that a walk down a column uses every set of the cache
        return _array(self.model.dtype, count, odd * self.count)[:, : self.task.batch * self.count]


def _array(dtype: DType, *shape: int) -> Numbers:
    return zeros(int(np.prod(shape)), dtype).reshape(shape)
