"""Changing a network: an optimizer's memory, and the program that applies it epoch by epoch."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from deltaprop.engine import host
from deltaprop.engine.examples import Examples
from deltaprop.engine.layout import Model, Numbers, address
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
        copies = optimizer.memory + 3  # also a gradient, and two sets of weights to go back to
        host.require_memory(copies * model.parameters.flat.nbytes, "Training this network")
        self.memory = model.parameters.like(optimizer.memory)
        self.first_error: float | None = None
        self.steps = self.epochs = 0
        self._program: Program | None = None

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_program": None}

    def forget(self) -> None:
        """Start the optimizer afresh, and drop scratch space that may hold a NaN."""
        self.memory.flat[:] = 0
        self.steps, self.first_error, self._program = 0, None, None

    def move_to(self, model: Model) -> None:
        """Carry on with a rebuilt model. The memory is kept if it still fits."""
        if (model.sizes, model.dtype) != (self.model.sizes, self.model.dtype):
            self.memory = model.parameters.like(self.optimizer.memory)
            self.steps = 0
        self.model, self._program = model, None
        if model.masks is not None:
            self.memory.flat.view(model.masks.flat.dtype)[:] &= model.masks.flat

    def program(self, examples: Examples, method: Method) -> Program:
        task = Task(
            "learn",
            examples.source(self.model),
            min(method.batch_size, examples.size()),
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
        return self._program


class Lesson:
    """A learner, set up for some examples."""

    def __init__(self, learner: Learner, examples: Examples, method: Method) -> None:
        self.learner, self._examples = learner, examples
        self._program = learner.program(examples, method)
        self._program.load(examples)
        frame = self._program.frame
        frame.batch_size = self._program.task.batch
        frame.l2 = method.l2
        frame.seed = method.seed
        frame.mean_weight = 0 if method.weigh_by_batch else examples.mean_weight()
        frame.shuffle = method.shuffle
        if method.shuffle:
            self._order = np.zeros(frame.examples, np.int64)
            frame.rows = frame.order
            frame.order = address(self._order)

    def epochs_in_a_slice(self) -> int:
        frame = self._program.frame
        rounds: int = -(-frame.examples // min(frame.round_size, frame.batch_size))
        return self._program.team.pacer.rounds_in_a_slice() // rounds or 1

    def run(self, rates: Numbers, target_error: float, report: Callable[[float], None]) -> Numbers:
        """Train an epoch at each rate, or until one's error is not finite or meets the target.

        Returns each epoch's mean error and mean L2 penalty. `report` hears how many epochs are done
        after each slice but the last.
        """
        learner = self.learner
        program = self._program
        frame = self._program.frame
        errors = np.empty((len(rates), 2))
        listed = program.work.connections.values()
        frame.rates = address(rates)
        frame.errors = address(errors)
        frame.target_error = target_error
        frame.past_epochs, frame.step = learner.epochs, learner.steps
        program.start(len(rates))
        learner.model.cut_absent_connections()
        for connections in listed:
            connections.fetch()
        try:
            while not program.team.advance():
                report(frame.epoch + frame.position / frame.examples)
        finally:
            for connections in listed:
                connections.store()
            learner.steps = frame.step
            learner.epochs = learner.epochs + frame.epoch
        return errors[: frame.epoch]
