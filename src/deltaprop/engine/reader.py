"""Running a network without changing it. Any number of threads may do so at once."""

import math
from collections import defaultdict
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from deltaprop.engine.examples import Examples, is_strided
from deltaprop.engine.kernels.units import Units
from deltaprop.engine.layout import Model, Numbers
from deltaprop.engine.program import Program
from deltaprop.engine.sharing import EXAMPLE_COST, READING_COST, WAKING_COST, weight_vectors
from deltaprop.engine.task import Goal, Source, Task


class Derivatives(NamedTuple):
    """The mean error over some examples, and its gradient."""

    error: float
    weights: list[Numbers]
    biases: list[Numbers]


class Reader:
    def __init__(self, model: Model) -> None:
        self.model = model
        self._idle: dict[Any, list[Program]] = defaultdict(list)  # pop and append are atomic
        self._few_rows = WAKING_COST // (weight_vectors(model) + EXAMPLE_COST) - READING_COST

    def outputs(self, inputs: Any, layer: int, threads: int | None = None) -> Numbers | None:
        """A layer's activations, or None if an input is not finite."""
        count, model = inputs.shape[0], self.model
        results = np.empty((count, model.sizes[layer]), model.dtype)
        if not count:
            return results
        few = count <= self._few_rows and type(inputs) is np.ndarray
        if not few or (count > 1 and is_strided(inputs)):
            examples = Examples(inputs)
            error = self._sweep(self._task("predict", examples, threads, layer), examples, results)
            return results if error == 0 else None
        # So few rows take less time than a Task takes to make.
        if model.masks:
            model.cut_absent_connections()
        idle = self._idle[inputs.itemsize, layer, (count - 1).bit_length()]
        try:
            program = idle.pop()
        except IndexError:
            task = Task("predict", Source(inputs.dtype), _bucket(count), 1, readout=layer)
            program = Program(model, task)
        if not program.team.drive(id(inputs), id(results)):
            return None
        idle.append(program)
        return results

    def finite(self, inputs: Numbers, threads: int | None = None) -> bool:
        """Whether dense inputs are all finite, as fast as all threads can read them."""
        source = Source(inputs.dtype, strided=is_strided(inputs))  # no use in listing nonzeros
        task = Task("predict", source, _bucket(len(inputs)), threads)
        return self._sweep(task, Examples(inputs)) == 0

    def error(self, examples: Examples, threads: int | None = None) -> float:
        return self._sweep(self._task("evaluate", examples, threads, None), examples)

    def input_deltas(self, examples: Examples, threads: int | None = None) -> Numbers:
        """−∂E/∂x of each example."""
        results = np.empty((examples.size(), self.model.sizes[0]), self.model.dtype)
        self._sweep(self._task("differentiate", examples, threads, readout=0), examples, results)
        results *= examples.size()
        return results

    def derivatives(
        self, examples: Examples, threads: int | None = None, trace: list[Units] | None = None
    ) -> Derivatives:
        """Run both passes. With one thread, `trace` can receive the first example's numbers."""
        task = self._task("differentiate", examples, threads, None)
        program = self._borrow(task)
        error = program.sweep(examples)
        sizes = self.model.sizes
        gradients = [-program.work.descents[layer].sum(axis=0) for layer in range(len(sizes) - 1)]
        weights = [g[:a, :b] for g, (a, b) in zip(gradients, pairwise(sizes), strict=True)]
        biases = [g[-1, :size] for g, size in zip(gradients, sizes[1:], strict=True)]
        if self.model.masks is not None:
            weights = [np.where(self.model.present(n), w, 0) for n, w in enumerate(weights)]
        if trace is not None:
            for units, size in zip(program.work.layers[0][1:], self.model.sizes[1:], strict=True):
                trace.append(Units(*(array[0, :size].copy() for array in units)))
        self._give_back(program, error)
        return Derivatives(error, weights, biases)

    def _sweep(self, task: Task, examples: Examples, results: Numbers | None = None) -> float:
        program = self._borrow(task)
        error = program.sweep(examples, results)
        self._give_back(program, error)
        return error

    def _task(
        self, goal: Goal, examples: Examples, threads: int | None, readout: int | None
    ) -> Task:
        source = examples.source(self.model)
        batch = _bucket(examples.size())
        return Task(goal, source, batch, threads, examples.labelled(), readout)

    def _borrow(self, task: Task) -> Program:
        self.model.cut_absent_connections()
        try:
            return self._idle[task].pop()
        except IndexError:
            return Program(self.model, task)

    def _give_back(self, program: Program, error: float) -> None:
        if math.isfinite(error):  # or else a NaN may linger in its padding
            self._idle[program.task].append(program)


def _bucket(count: int) -> int:
    """The next power of two, so that a few programs serve every number of rows."""
    return 1 << (count - 1).bit_length()
