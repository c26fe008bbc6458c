"""Changing a network: an optimizer's state, and the program that applies it epoch by epoch."""

import copy
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from deltaprop.cpu.examples import Examples
from deltaprop.cpu.plan.task import Task
from deltaprop.cpu.program import Program
from deltaprop.graph.model import Model
from deltaprop.rules.losses import Loss
from deltaprop.rules.optimizers import Optimizer
from deltaprop.support.arrays import Numbers, address, require_memory


class TrainingOptions(NamedTuple):
    """How steps are taken, besides the optimizer's rule."""

    batch_size: int
    shuffle: bool = False
    seed: int = 0
    dropout: tuple[float, ...] = ()  # for each hidden layer
    l2: float = 0.0
    clip: float | None = None
    threads: int | None = None
    bfloat16: bool = False
    weigh_by_batch: bool = False
    """scikit-learn's way: divide the gradient, L2 term included, by each batch's total weight.
    Otherwise the divisor is the batch's size times the mean weight of all examples."""


class Trainer:
    """All that one run of training hands on to the next."""

    def __init__(self, model: Model, optimizer: Optimizer) -> None:
        self.model, self.optimizer = model, optimizer
        copies = optimizer.state_size + 3  # also a gradient, and two sets of weights to go back to
        require_memory(copies * model.parameters.flat.nbytes, "Training this network")
        self.state = model.parameters.like(optimizer.state_size)
        self.scalars: dict[str, float] = {}  # the state that is not for each weight
        self.first_error: float | None = None
        self.steps = self.epochs = 0
        self._program: Program | None = None

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_program": None}

    def reset(self) -> None:
        """Start the optimizer afresh, and drop scratch space that may hold a NaN."""
        self.state.flat[:] = 0
        self.scalars.clear()
        self.steps, self.first_error, self._program = 0, None, None

    def move_to(self, model: Model) -> None:
        """Carry on with a rebuilt model. The state is kept if it still fits."""
        if (model.sizes, model.dtype) != (self.model.sizes, self.model.dtype):
            self.state = model.parameters.like(self.optimizer.state_size)
            self.steps = 0
        self.model, self._program = model, None
        if model.masks is not None:
            self.state.flat.view(model.masks.flat.dtype)[:] &= model.masks.flat

    def with_loss(self, loss: Loss) -> "Trainer":
        """Another, for the same weights and state."""
        other = copy.copy(self)
        other.model = self.model._replace(loss=loss)
        return other

    def program(self, task: Task) -> Program:
        if self._program is None or self._program.task != task:
            self._program = None  # free the old workspace first
            self._program = Program(self.model, task, self.state)
        return self._program


class TrainingJob(NamedTuple):
    trainer: Trainer
    examples: Examples
    options: TrainingOptions

    def task(self) -> Task:
        trainer, examples, options = self
        batch, _, _, dropout, l2, clip, threads, bfloat16, _ = options
        data = examples.input_format(trainer.model), min(batch, examples.size())
        labelled, optimizer = examples.labelled(), trainer.optimizer
        return Task(
            "train", *data, threads, labelled, 0, optimizer, dropout, l2 > 0, clip, bfloat16
        )


class Epochs:
    """A job, set up to run by itself."""

    def __init__(self, job: TrainingJob) -> None:
        trainer, examples, options = self._job = job
        self._program = program = trainer.program(job.task())
        program.load(examples)
        context = program.context
        context.batch_size = program.task.batch
        context.l2 = options.l2
        context.seed = options.seed
        context.mean_weight = 0 if options.weigh_by_batch else examples.mean_weight()
        context.shuffle = options.shuffle
        if options.shuffle:
            self._order = np.empty(context.examples, np.int64)
            context.rows = context.order
            context.order = address(self._order)
        self.expect, self.in_a_slice = program.expect, program.epochs_in_a_slice

    def run(
        self, rates: Numbers, target_error: float, report: Callable[[float], None]
    ) -> tuple[list[float], list[float]]:
        """Train an epoch at each rate, or until one's error is not finite or meets the target.

        Returns the epochs' mean errors and mean L2 penalties. `report` hears how many epochs are
        done after each slice but the last.
        """
        trainer, program = self._job.trainer, self._program
        context, listed = program.context, program.work.connections.values()
        errors = np.empty((len(rates), 2))
        context.rates = address(rates)
        context.errors = address(errors)
        context.target_error = target_error
        context.past_epochs, context.step = trainer.epochs, trainer.steps
        program.start(len(rates))
        for connections in listed:
            connections.fetch()
        try:
            while not program.advance():
                report(context.epoch + context.position / context.examples)
        finally:
            for connections in listed:
                connections.store()
            trainer.steps, done = context.step, context.epoch
            trainer.epochs += done
        return errors[:done, 0].tolist(), errors[:done, 1].tolist() if context.l2 else [0.0] * done
