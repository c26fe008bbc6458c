"""Running a network without changing it. Any number of threads may do so at once."""

import math
from collections import defaultdict
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from deltaprop.engine.examples import Examples
from deltaprop.engine.kernels.units import Units
from deltaprop.engine.layout import DType, Model, Numbers
from deltaprop.engine.program import Program
from deltaprop.engine.sharing import READING_COST, WAKING_COST, weight_vectors
from deltaprop.engine.task import Goal, Source, Task

SHORTCUT_ROWS = 128


class Derivatives(NamedTuple):
    """The mean error over some examples, and its gradient."""

    error: float
    weights: list[Numbers]
    biases: list[Numbers]


class Shortcut:
    """Prediction of a few rows. They are copied through arrays whose addresses the program knows
    already, since merely asking NumPy for an address takes longer than a small network does."""

    def __init__(self, model: Model, dtype: DType, layer: int, rows: int) -> None:
        self._inputs = np.zeros((rows, model.sizes[0]), dtype)
        self._results = np.zeros((rows, model.sizes[layer]), model.dtype)
        self._program = Program(model, Task("predict", Source(dtype), rows, 1, readout=layer))
        self._program.load(Examples(self._inputs), self._results)
        self._dash = self._program.team.dash

    def run(self, inputs: Numbers) -> Numbers | None:
        count = len(inputs)
        self._inputs[:count] = inputs
        return self._results[:count].copy() if self._dash(count) else None


class Reader:
    def __init__(self, model: Model) -> None:
        self.model = model
        self._idle: dict[Any, list[Any]] = defaultdict(list)  # pop and append are atomic
        self._few_rows = min(WAKING_COST // weight_vectors(model) - READING_COST, SHORTCUT_ROWS)

    def outputs(self, inputs: Any, layer: int, threads: int | None = None) -> Numbers | None:
        """A layer's activations, or None if an input is not finite."""
        count, model = inputs.shape[0], self.model
        if 0 < count <= self._few_rows and type(inputs) is np.ndarray:
            model.cut_absent_connections()
            idle = self._idle[inputs.dtype, layer, (count - 1).bit_length()]
            try:
                shortcut: Shortcut = idle.pop()
            except IndexError:
                shortcut = Shortcut(model, inputs.dtype, layer, _bucket(count))
            found = shortcut.run(inputs)
            idle.append(shortcut)
            return found
        results = np.empty((count, model.sizes[layer]), model.dtype)
        finite = not count or self._sweep("predict", Examples(inputs), threads, results, layer) == 0
        return results if finite else None

    def finite(self, inputs: Numbers, threads: int | None = None) -> bool:
        """Whether dense inputs are all finite, as fast as all threads can read them."""
        task = Task("predict", Source(inputs.dtype), _bucket(len(inputs)), threads)
        program = self._borrow(task)
        error = program.sweep(Examples(inputs))
        self._give_back(program, error)
        return error == 0

    def error(self, examples: Examples, threads: int | None = None) -> float:
        return self._sweep("evaluate", examples, threads)

    def input_deltas(self, examples: Examples, threads: int | None = None) -> Numbers:
        """−∂E/∂x of each example."""
        results = np.empty((examples.size(), self.model.sizes[0]), self.model.dtype)
        self._sweep("differentiate", examples, threads, results, readout=0)
        results *= examples.size()
        return results

    def derivatives(
        self, examples: Examples, threads: int | None = None, trace: list[Units] | None = None
    ) -> Derivatives:
        """Run both passes. `trace`, if given, receives the first example's numbers (with one thread)."""
        task = self._task("differentiate", examples, threads, None)
        program = self._borrow(task)
        error, masks, sizes = program.sweep(examples), self.model.masks, self.model.sizes
        gradients = [-program.work.descents[layer].sum(axis=0) for layer in range(len(sizes) - 1)]
        weights = [g[:a, :b] for g, (a, b) in zip(gradients, pairwise(sizes), strict=True)]
        biases = [g[-1, :size] for g, size in zip(gradients, sizes[1:], strict=True)]
        if masks is not None:
            weights = [np.where(m[0], w, 0) for w, m in zip(weights, masks.weights(), strict=True)]
        if trace is not None:
            for units, size in zip(program.work.layers[0][1:], self.model.sizes[1:], strict=True):
                trace.append(Units(*(array[0, :size].copy() for array in units)))
        self._give_back(program, error)
        return Derivatives(error, weights, biases)

    def _sweep(
        self,
        goal: Goal,
        examples: Examples,
        threads: int | None,
        results: Numbers | None = None,
        readout: int | None = None,
    ) -> float:
        program = self._borrow(self._task(goal, examples, threads, readout))
        error = program.sweep(examples, results)
        self._give_back(program, error)
        return error

    def _task(
        self, goal: Goal, examples: Examples, threads: int | None, readout: int | None
    ) -> Task:
        source, batch = examples.source(self.model), _bucket(examples.size())
        return Task(goal, source, batch, threads, examples.labelled(), readout)

    def _borrow(self, task: Task) -> Program:
        self.model.cut_absent_connections()
        try:
            program: Program = self._idle[task].pop()
        except IndexError:
            program = Program(self.model, task)
        return program

    def _give_back(self, program: Program, error: float) -> None:
        if math.isfinite(error):  # or else a NaN may linger in its padding
            self._idle[program.task].append(program)


def _bucket(count: int) -> int:
    """The next power of two, so that a few programs serve every number of rows."""
    return 1 << (count - 1).bit_length()
