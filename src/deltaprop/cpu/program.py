"""A program: one task on one network, planned once as a list of kernel calls and then replayed."""

import time
from itertools import chain

import numpy as np

from deltaprop.cpu.codegen import compiler
from deltaprop.cpu.codegen.context import NOT_FINITE
from deltaprop.cpu.codegen.kernel import Call
from deltaprop.cpu.examples import Examples
from deltaprop.cpu.plan.costs import step_cost
from deltaprop.cpu.plan.lowering import each_micro_batch
from deltaprop.cpu.plan.partition import BARRIER, Calls, Partition
from deltaprop.cpu.plan.precompile import precompile
from deltaprop.cpu.plan.strategy import choose_plan
from deltaprop.cpu.plan.task import Task
from deltaprop.cpu.plan.updates import end_step
from deltaprop.cpu.plan.workspace import Workspace
from deltaprop.cpu.runtime.runner import Runner
from deltaprop.graph.model import Model
from deltaprop.graph.parameters import ParameterBuffer
from deltaprop.support.arrays import Numbers, address

USES_AT_ONCE = 4096  # on a few rows, which are too quick to time each


class Program(Runner):
    def __init__(self, model: Model, task: Task, state: ParameterBuffer | None = None) -> None:
        plan, translations = choose_plan(model, task), compiler.translations
        self.task, self.work = task, Workspace(model, task, plan, state)
        parts = [Partition(self.work, rank) for rank in range(plan.partitions)]
        passes = [list(each_micro_batch(part)) for part in parts]
        calls = [
            _phases(chain(own, end_step(part))) for own, part in zip(passes, parts, strict=True)
        ]
        if compiler.translations > translations:
            precompile(model, task)
        super().__init__(
            calls,
            pass_phases=1 + passes[0].count(BARRIER),
            micro_batch=plan.micro_batch,
            shape=(plan, task.shape(model)),
            cost=step_cost(model, task) * min(plan.micro_batch / task.batch, 1),
            tallies=self.work.tallies,
            threads=plan.threads or plan.partitions,
            follows_blas=task.threads is None,
        )
        self._run_once, self._uses = self.pool.run_once, 0
        self._rates, self._errors = np.zeros(1), np.zeros(2)  # for a sweep's one epoch
        self.context.rates, self.context.errors = address(self._rates), address(self._errors)

    def run_once(self, inputs: Numbers, other: Numbers) -> int:
        """On a few rows, in one call. `other` takes the results, or holds the targets. Says whether
        the inputs were finite, if the task looks at that."""
        self._uses += 1
        if self._uses < USES_AT_ONCE:
            return self._run_once(inputs, other)
        began = time.perf_counter()
        finite = self._run_once(inputs, other)
        self.record(
            self._uses, self._uses * (time.perf_counter() - began)
        )  # as if all took as long
        self._uses = 0
        return finite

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
        context.weights = 0 if weights is None else address(weights)
        context.order = 0 if rows is None else address(rows)
        context.examples = examples.size()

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
        while not self.advance():
            self.expect(epochs=1 - context.position / context.examples)
        return float(self._errors[0] + self.work.tallies[:, NOT_FINITE].sum())


def _phases(calls: Calls) -> list[list[Call]]:
    phases: list[list[Call]] = [[]]
    for call in calls:
        if call is BARRIER:
            phases.append([])
        else:
            phases[-1].append(call)
    return phases
