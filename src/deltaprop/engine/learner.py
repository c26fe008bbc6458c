"""Changing a network: an optimizer's memory, and the program that applies it epoch by epoch."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

import numpy as np

from deltaprop.engine.examples import Examples
from deltaprop.engine.layout import Model, Numbers, Planes
from deltaprop.engine.program import Program
from deltaprop.engine.task import Task
from deltaprop.rules.optimizers import Optimizer


class Method(NamedTuple):
    """How steps are taken, besides the optimizer's rule."""

    batch_size: int
    shuffle: bool = False
    seed: int = 0
    dropout: tuple[float, ...] = ()  # for each hidden layer
    l2: float = 0.0
    clip: float | None = None
    threads: int | None = None
    weigh_by_batch: bool = False
    """scikit-learn's way: divide the gradient, L2 term included, by each batch's total weight.
    Otherwise the divisor is the batch's size times the mean weight of all examples."""


class Learner:
    """All that one run of training hands on to the next."""

    def __init__(self, model: Model, optimizer: Optimizer) -> None:
        self.model, self.optimizer = model, optimizer
        self.memory = Planes(model.sizes, model.dtype, optimizer.memory)
        self.steps = self.epochs = 0
        self._program: Program | None = None

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_program": None}

    def forget(self) -> None:
        """Start the optimizer afresh, and drop scratch space that may hold a NaN."""
        self.memory.flat[:] = 0
        self.steps, self._program = 0, None

    @contextmanager
    def studying(self, examples: Examples, method: Method) -> Iterator["Lesson"]:
        batch = min(method.batch_size, examples.size())
        task = Task(
            "learn",
            examples.source(self.model),
            batch,
            method.threads,
            examples.labelled(),
            optimizer=self.optimizer,
            dropout=method.dropout,
            l2=method.l2 > 0,
            clip=method.clip,
        )
        if self._program is None or self._program.task != task:
            self._program = None  # free the old workspace first
            self._program = Program(self.model, task, self.memory)
        program = self._program
        program.load(examples)
        program.set(
            batch_size=batch,
            shuffle=method.shuffle,
            seed=method.seed,
            l2=method.l2,
            mean_weight=0 if method.weigh_by_batch else examples.mean_weight(),
        )
        if method.shuffle:
            program.set(rows=examples.rows, order=np.zeros(examples.size(), np.int64))
        try:
            yield Lesson(self, program)
        finally:
            program.unload()


class Lesson(NamedTuple):
    """A learner, set up for some examples."""

    learner: Learner
    program: Program

    def epochs_in_a_slice(self) -> int:
        frame = self.program.frame
        rounds = -(
            -int(frame["examples"]) // min(int(frame["round_size"]), int(frame["batch_size"]))
        )
        return max(self.program.team.rounds_in_a_slice() // rounds, 1)

    def run(self, rates: Numbers, target_error: float, report: Callable[[float], None]) -> Numbers:
        """Train one epoch at each rate, or until an epoch's error is not finite or meets the target.

        Returns the mean error and the mean L2 penalty of each epoch. `report` hears how far a long
        epoch has come.
        """
        learner, program, frame = self.learner, self.program, self.program.frame
        learner.model.cut_absent_connections()
        errors = np.empty((len(rates), 2))
        program.set(rates=rates, errors=errors, target_error=target_error)
        program.set(past_epochs=learner.epochs, step=learner.steps)
        program.start(len(rates))
        for listed in program.work.connections.values():
            listed.fetch()
        try:
            while not program.team.advance():
                report(frame["epoch"] + frame["position"] / frame["examples"])
        finally:
            for listed in program.work.connections.values():
                listed.store()
            learner.steps = int(frame["step"])
            learner.epochs += int(frame["epoch"])
        return errors[: frame["epoch"]]
