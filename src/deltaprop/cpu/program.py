"""A program: one task on one network, planned once as a list of kernel calls and then replayed."""

from itertools import accumulate, chain

import numpy as np

from deltaprop.cpu.codegen import compiler
from deltaprop.cpu.codegen.context import NOT_FINITE
from deltaprop.cpu.codegen.kernel import Call
from deltaprop.cpu.examples import Examples
from deltaprop.cpu.plan.lowering import each_micro_batch
from deltaprop.cpu.plan.partition import BARRIER, Calls, Partition
from deltaprop.cpu.plan.precompile import precompile
from deltaprop.cpu.plan.strategy import choose_plan, step_cost
from deltaprop.cpu.plan.task import Task
from deltaprop.cpu.plan.updates import end_step
from deltaprop.cpu.plan.workspace import Workspace
from deltaprop.cpu.runtime.pool import ThreadPool
from deltaprop.graph.model import Model
from deltaprop.graph.parameters import ParameterBuffer
from deltaprop.support.arrays import Numbers, address


class Program:
    """It holds scratch space and its progress, so it serves one caller at a time.

    The context holds only addresses. Whoever sets one keeps its array alive until the run is done.
    """

    def __init__(self, model: Model, task: Task, state: ParameterBuffer | None = None) -> None:
        plan = choose_plan(model, task)
        translations = compiler.translations
        self.task = task
        self.work = Workspace(model, task, plan, state)
        parts = [Partition(self.work, rank) for rank in range(plan.partitions)]
        scripts = [_phases(chain(each_micro_batch(part), end_step(part))) for part in parts]
        self._script = [calls for phase in zip(*scripts, strict=True) for calls in phase]
        if compiler.translations > translations:
            precompile(model, task)

        calls = list(chain.from_iterable(self._script))
        self._words = np.array([word for call in calls for word in call.words], np.int64)
        places = accumulate((8 * len(call.words) for call in calls), initial=address(self._words))
        self._table = np.array(list(zip((call.address for call in calls), places, strict=False)))
        self._starts = np.array(list(accumulate(map(len, self._script), initial=0)))
        self._rates, self._errors = np.zeros(1), np.zeros(2)  # for a sweep's one epoch

        micro_batch_cost = step_cost(model, task) * min(plan.micro_batch / task.batch, 1)
        self.pool = ThreadPool(plan.partitions, micro_batch_cost, follows_blas=task.threads is None)
        self.context = context = self.pool.context
        context.calls = address(self._table)
        context.starts = address(self._starts)
        context.partitions, context.micro_batch = plan.partitions, plan.micro_batch
        context.phases = len(scripts[0])
        context.pass_phases = context.phases - sum(call is BARRIER for call in end_step(parts[0]))
        context.tallies = address(self.work.tallies)
        context.rates = address(self._rates)
        context.errors = address(self._errors)
        context.mean_weight, context.target_error = 1.0, -np.inf

    def load(self, examples: Examples) -> None:
        context = self.context
        inputs, targets, weights, rows = examples
        if isinstance(inputs, np.ndarray):
            context.inputs = address(inputs)
            context.input_stride, context.column_stride = inputs.strides
        else:
            context.inputs = address(inputs.data)
            context.columns = address(inputs.indices)
            context.row_starts = address(inputs.indptr)
        if targets is not None:
            context.targets = address(targets)
            context.target_stride = targets.strides[0]
        context.weights = address(weights)
        context.order = address(rows)
        context.examples = examples.size()

    def start(self, epochs: int) -> None:
        self.work.tallies.fill(0)
        self.context.epoch = 0
        self.context.epochs = epochs
        self.context.position = 0

    def sweep(self, examples: Examples, results: Numbers | None = None) -> float:
        """Pass over the examples as one batch. Gives their mean error, or NaN for a bad input."""
        context = self.context
        self.load(examples)
        if results is not None:
            context.results = address(results)
            context.result_stride = results.strides[0]
        context.batch_size = context.examples
        context.mean_weight = examples.mean_weight()
        self.start(epochs=1)
        while not self.pool.advance():
            pass
        return float(self._errors[0] + self.work.tallies[:, NOT_FINITE].sum())


def _phases(calls: Calls) -> list[list[Call]]:
    phases: list[list[Call]] = [[]]
    for call in calls:
        if call is BARRIER:
            phases.append([])
        else:
            phases[-1].append(call)
    return phases
