"""Running a network without changing it. Any number of threads may do so at once."""

import math
from collections import defaultdict
from itertools import accumulate, pairwise
from typing import Any, NamedTuple

import numpy as np

from deltaprop.cpu.examples import Examples, is_strided
from deltaprop.cpu.plan import strategy
from deltaprop.cpu.plan.costs import EXAMPLE_COST, READING_COST, WAKING_COST, weight_vectors
from deltaprop.cpu.plan.strategy import rounded_layers
from deltaprop.cpu.plan.task import Goal, InputFormat, Task
from deltaprop.cpu.program import Program
from deltaprop.graph import passes
from deltaprop.graph.model import Model
from deltaprop.graph.operations import Buffer
from deltaprop.support.arrays import Numbers


class Derivatives(NamedTuple):
    """The mean error over some examples, and its gradient."""

    error: float
    weights: list[Numbers]
    biases: list[Numbers]
    embeddings: Numbers
    units: dict[Buffer, Numbers]  # the sums, outputs and δs of a single example on one thread


class Predictor:
    def __init__(self, model: Model) -> None:
        self.model, self._sizes, self._dtype = model, model.sizes, model.dtype
        self._idle: dict[Any, list[Program]] = defaultdict(list)  # pop and append are atomic
        self._few_rows = WAKING_COST // (weight_vectors(model) + EXAMPLE_COST) - READING_COST

    def outputs(
        self, inputs: Any, layer: int, threads: int | None = None, bfloat16: bool = False
    ) -> Numbers | None:
        """A layer's activations, or None if an input is not finite."""
        count = inputs.shape[0]
        results = np.empty((count, self._sizes[layer]), self._dtype)
        if not count:
            return results
        few = count <= self._few_rows and type(inputs) is np.ndarray
        bfloat16 = bfloat16 and count >= strategy.FEWEST_ROUNDED_EXAMPLES
        if not few or (count > 1 and (bfloat16 or is_strided(inputs))):
            examples = Examples(inputs)
            task = self._task("predict", examples, threads, layer)._replace(bfloat16=bfloat16)
            error = self._sweep(task, examples, results)
            return results if error == 0 else None
        # So few rows take less time than a Task takes to make.
        idle = self._idle[inputs.itemsize, layer, (count - 1).bit_length()]
        try:
            program = idle.pop()
        except IndexError:
            task = Task("predict", InputFormat(inputs.dtype), _bucket(count), 1, layer=layer)
            program = Program(self.model, task)
        if not program.run_once(inputs, results):
            return None
        idle.append(program)
        return results

    def rounded_layers(self, batch: int) -> tuple[int, ...]:
        """Those whose products are in bfloat16, if that is asked for, from dense inputs."""
        task = Task("evaluate", InputFormat(self._dtype), batch, bfloat16=True)
        return rounded_layers(self.model, task)

    def finite(self, inputs: Numbers, threads: int | None = None) -> bool:
        """Whether dense inputs are all finite, as fast as all threads can read them."""
        given = InputFormat(inputs.dtype, strided=is_strided(inputs))  # no use in listing nonzeros
        task = Task("scan", given, _bucket(len(inputs)), threads)
        return self._sweep(task, Examples(inputs)) == 0

    def error(self, examples: Examples, threads: int | None = None) -> float:
        return self._sweep(self._task("evaluate", examples, threads), examples)

    def jacobian(self, inputs: Any, threads: int | None = None) -> Numbers:
        """∂y/∂x, as [example, output, input]. The inputs are finite, and none is embedded."""
        sizes, examples = self.model.sizes, Examples(inputs)
        results = np.empty((examples.size(), sizes[-1], sizes[0]), self.model.dtype)
        self._sweep(self._task("jacobian", examples, threads), examples, results)
        return results

    def hidden_outputs(
        self, inputs: Any, threads: int | None = None, bfloat16: bool = False
    ) -> list[Numbers] | None:
        """Each hidden layer's, from one pass; or None if an input is not finite."""
        sizes, examples = self.model.sizes[1:-1], Examples(inputs)
        results = np.empty((examples.size(), sum(sizes)), self._dtype)
        task = self._task("hidden", examples, threads, len(sizes))._replace(bfloat16=bfloat16)
        if self._sweep(task, examples, results) != 0:
            return None
        return [results[:, start:stop] for start, stop in pairwise(accumulate(sizes, initial=0))]

    def sensitivities(
        self, inputs: Numbers, threads: int | None = None
    ) -> tuple[list[Numbers], list[list[Numbers]]]:
        """Each layer's y; and for each output, each layer's δ, of which the first layer's is empty
        unless it has embeddings. All are [unit, example]. The inputs are dense and finite."""
        sizes, count = list(self._sizes), len(self._sizes)
        widths = sizes + [sizes[0] * bool(self.model.embedded), *sizes[1:]] * sizes[-1]
        results = np.empty((len(inputs), sum(widths)), self._dtype)
        given = InputFormat(inputs.dtype, strided=is_strided(inputs))
        self._sweep(
            Task("sensitivities", given, _bucket(len(inputs)), threads), Examples(inputs), results
        )
        by_unit = results.T.copy()
        parts = [by_unit[start:stop] for start, stop in pairwise(accumulate(widths, initial=0))]
        return parts[:count], [
            parts[first : first + count] for first in range(count, len(parts), count)
        ]

    def derivatives(self, examples: Examples, threads: int | None = None) -> Derivatives:
        program = self._borrow(self._task("gradients", examples, threads))
        error = program.sweep(examples)
        model, work = self.model, program.work
        embeddings = work.descents.get(passes.embedding_descent, np.zeros((1, 1, 0)))
        found = Derivatives(
            error, [], [], -embeddings.sum(axis=0)[0, : model.parameters.embedded], {}
        )
        for layer, (fan_in, fan_out) in enumerate(pairwise(model.sizes)):
            gradient = -work.descents[passes.descent(layer)].sum(axis=0)[:, :fan_out]
            weights = gradient[:fan_in]
            found.weights.append(
                np.where(model.present(layer), weights, 0) if model.masks else weights
            )
            found.biases.append(gradient[-1])
        for buffer, (array, *_) in work.arrays.items() if examples.size() == 1 else ():
            found.units[buffer] = array[0, : model.sizes[buffer.layer]].copy()
        self._give_back(program, error)
        return found

    def _sweep(self, task: Task, examples: Examples, results: Numbers | None = None) -> float:
        if not examples.size():
            return 0.0
        program = self._borrow(task)
        error = program.sweep(examples, results)
        self._give_back(program, error)
        return error

    def _task(self, goal: Goal, examples: Examples, threads: int | None, layer: int = 0) -> Task:
        given = examples.input_format(self.model)
        batch = _bucket(examples.size())
        return Task(goal, given, batch, threads, examples.labelled(), layer)

    def _borrow(self, task: Task) -> Program:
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
