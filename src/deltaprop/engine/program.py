"""A program: one task on one network, planned once as a list of kernel calls and then replayed."""

from itertools import accumulate, chain

import numpy as np

from deltaprop.engine import compiler
from deltaprop.engine.changes import close_step
from deltaprop.engine.examples import Examples
from deltaprop.engine.frame import NOT_FINITE
from deltaprop.engine.kernel import Call
from deltaprop.engine.layout import Model, Numbers, Planes, address
from deltaprop.engine.member import MEET, Calls, Member
from deltaprop.engine.passes import each_round
from deltaprop.engine.rehearsal import rehearse
from deltaprop.engine.sharing import share, step_cost
from deltaprop.engine.task import Task
from deltaprop.engine.team import Team
from deltaprop.engine.workspace import Workspace


class Program:
    """It holds scratch space and its place in a job, so it serves one caller at a time.

    The frame holds only addresses. Whoever sets one keeps its array alive until the job is done.
    """

    def __init__(self, model: Model, task: Task, memory: Planes | None = None) -> None:
        sharing = share(model, task)
        translations = compiler.translations
        self.task = task
        self.work = Workspace(model, task, sharing, memory)
        members = [Member(model, task, sharing, self.work, rank) for rank in range(sharing.members)]
        scripts = [_phases(chain(each_round(member), close_step(member))) for member in members]
        self._script = [calls for phase in zip(*scripts, strict=True) for calls in phase]
        if compiler.translations > translations:
            rehearse(model, task)

        calls = list(chain.from_iterable(self._script))
        self._words = np.array([word for call in calls for word in call.words], np.int64)
        places = accumulate((8 * len(call.words) for call in calls), initial=address(self._words))
        self._table = np.array(list(zip((call.address for call in calls), places, strict=False)))
        self._starts = np.array(list(accumulate(map(len, self._script), initial=0)))
        self._rates, self._errors = np.zeros(1), np.zeros(2)  # for a sweep's one epoch

        round_cost = step_cost(model, task) * min(sharing.round_size / task.batch, 1)
        self.team = Team(sharing.members, round_cost, follows_blas=task.threads is None)
        self.frame = frame = self.team.frame
        frame.calls = address(self._table)
        frame.starts = address(self._starts)
        frame.members, frame.round_size = sharing.members, sharing.round_size
        frame.phases = len(scripts[0])
        frame.pass_phases = frame.phases - sum(call is MEET for call in close_step(members[0]))
        frame.tallies = address(self.work.tallies)
        frame.rates = address(self._rates)
        frame.errors = address(self._errors)
        frame.mean_weight, frame.target_error = 1.0, -np.inf

    def load(self, examples: Examples) -> None:
        frame = self.frame
        inputs, targets, weights, rows = examples
        if isinstance(inputs, np.ndarray):
            frame.inputs = address(inputs)
            frame.input_stride, frame.column_stride = inputs.strides
        else:
            frame.inputs = address(inputs.data)
            frame.columns = address(inputs.indices)
            frame.row_starts = address(inputs.indptr)
        if targets is not None:
            frame.targets = address(targets)
            frame.target_stride = targets.strides[0]
        frame.weights = address(weights)
        frame.order = address(rows)
        frame.examples = examples.size()

    def start(self, epochs: int) -> None:
        self.work.tallies.fill(0)
        self.frame.epoch = 0
        self.frame.epochs = epochs
        self.frame.position = 0

    def sweep(self, examples: Examples, results: Numbers | None = None) -> float:
        """Pass over the examples as one batch. Gives their mean error, or NaN for a bad input."""
        frame = self.frame
        self.load(examples)
        if results is not None:
            frame.results = address(results)
            frame.result_stride = results.strides[0]
        frame.batch_size = frame.examples
        frame.mean_weight = examples.mean_weight()
        self.start(epochs=1)
        while not self.team.advance():
            pass
        return float(self._errors[0] + self.work.tallies[:, NOT_FINITE].sum())


def _phases(calls: Calls) -> list[list[Call]]:
    phases: list[list[Call]] = [[]]
    for call in calls:
        if call is MEET:
            phases.append([])
        else:
            phases[-1].append(call)
    return phases
