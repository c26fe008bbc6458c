"""A program: one task on one network, planned once as a list of kernel calls and then replayed."""

from itertools import accumulate, chain
from typing import Any

import numpy as np

from deltaprop.engine.examples import Examples
from deltaprop.engine.frame import NOT_FINITE
from deltaprop.engine.kernel import Call
from deltaprop.engine.layout import Model, Numbers, Planes
from deltaprop.engine.passes import MEET, Calls, Member
from deltaprop.engine.sharing import share, step_cost
from deltaprop.engine.task import Task
from deltaprop.engine.team import Team
from deltaprop.engine.workspace import Workspace


class Program:
    """It holds scratch space and its place in a job, so it serves one caller at a time."""

    def __init__(self, model: Model, task: Task, memory: Planes | None = None) -> None:
        sharing = share(model, task)
        self.task, self.work = task, Workspace(model, task, sharing, memory)
        members = [Member(model, task, sharing, self.work, rank) for rank in range(sharing.members)]
        scripts = [_phases(chain(member.each_round(), member.each_step())) for member in members]
        closing_phases = sum(call is MEET for call in members[0].each_step())
        self._script = [calls for phase in zip(*scripts, strict=True) for calls in phase]

        calls = list(chain.from_iterable(self._script))
        words = np.array([word for call in calls for word in call.words], np.int64)
        places = accumulate((8 * len(call.words) for call in calls), initial=words.ctypes.data)
        table = np.array(
            [(call.address, place) for call, place in zip(calls, places, strict=False)]
        )
        starts = np.array(list(accumulate(map(len, self._script), initial=0)))

        round_cost = step_cost(model, task) * min(sharing.round_size / task.batch, 1)
        self.team = Team(sharing.members, round_cost)
        self.frame = self.team.frames[0]
        self._held: dict[str, Any] = {"words": words}
        self.set(
            calls=table,
            starts=starts,
            members=sharing.members,
            pass_phases=len(scripts[0]) - closing_phases,
            phases=len(scripts[0]),
            round_size=sharing.round_size,
            tallies=self.work.tallies,
            rates=np.zeros(1),
            errors=np.zeros((1, 2)),
            mean_weight=1.0,
            target_error=-np.inf,
        )

    def set(self, **fields: Any) -> None:
        """Set fields of the frame. An array stands for its address, and is kept alive."""
        for name, value in fields.items():
            if value is None or isinstance(value, np.ndarray):
                self._held[name] = value
                value = 0 if value is None else value.ctypes.data
            self.frame[name] = value

    def load(self, examples: Examples, results: Numbers | None = None) -> None:
        inputs, targets = examples.inputs, examples.targets
        if isinstance(inputs, np.ndarray):
            self.set(inputs=inputs, input_stride=inputs.strides[0])
        else:
            self.set(inputs=inputs.data, columns=inputs.indices, row_starts=inputs.indptr)
        self.set(
            targets=targets,
            target_stride=0 if targets is None else targets.strides[0],
            weights=examples.weights,
            order=examples.rows,
            examples=examples.size(),
            results=results,
            result_stride=0 if results is None else results.strides[0],
        )

    def unload(self) -> None:
        """Let go of the caller's data."""
        for name in (
            "inputs",
            "columns",
            "row_starts",
            "targets",
            "weights",
            "order",
            "rows",
            "results",
        ):
            self._held.pop(name, None)

    def start(self, epochs: int) -> None:
        self.work.tallies.fill(0)
        self.set(epoch=0, epochs=epochs, position=0)

    def sweep(self, examples: Examples, results: Numbers | None = None) -> float:
        """Pass over the examples as one batch. Returns the mean error; NaN if an input is not finite."""
        self.load(examples, results)
        self.set(batch_size=examples.size(), mean_weight=examples.mean_weight())
        self.start(epochs=1)
        while not self.team.advance():
            pass
        self.unload()
        return float(self._held["errors"][0, 0] + self.work.tallies[:, NOT_FINITE].sum())


def _phases(calls: Calls) -> list[list[Call]]:
    phases: list[list[Call]] = [[]]
    for call in calls:
        if call is MEET:
            phases.append([])
        else:
            phases[-1].append(call)
    return phases
