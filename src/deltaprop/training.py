"""The one epoch loop: rates, stopping, divergence, interruption and progress."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Literal

import numpy as np

from deltaprop.engine.examples import Examples
from deltaprop.engine.layout import Model, Numbers, all_finite
from deltaprop.engine.learner import Learner, Lesson, Method
from deltaprop.engine.reader import Reader
from deltaprop.progress import ProgressBar
from deltaprop.rules.rule import NOT_NEGATIVE


class DivergenceError(FloatingPointError, ValueError):
    """Training ran away. The network has been put back to weights from before that."""


@dataclass
class History:
    """What happened in one call of `train`."""

    errors: list[float] = field(default_factory=list)
    """For each epoch, the mean error of its examples, each measured as its step began."""
    penalties: list[float] = field(default_factory=list)
    """Likewise the L2 penalty, which `errors` leaves out."""
    validation_errors: list[float] = field(default_factory=list)
    best_epoch: int | None = None
    """The index of the lowest validation error."""
    stopped_by: Literal["epochs", "target_error", "validation", "callback"] = "epochs"

    @property
    def converged(self) -> bool:
        """Whether the final weights have an error below `target_error`."""
        return self.stopped_by == "target_error"

    def __repr__(self) -> str:
        last = f", last error {self.errors[-1]:.4g}" if self.errors else ""
        return f"<History of {len(self.errors)} epochs{last}, stopped by {self.stopped_by}>"


class Snapshot:
    """A copy of a model's weights, to go back to."""

    def __init__(self, model: Model) -> None:
        model.cut_absent_connections()
        self.model, self._live = model, model.parameters.flat
        self._saved = self._live.copy()

    def take(self) -> None:
        self._saved[:] = self._live

    def restore(self) -> None:
        self._live[:] = self._saved

    def error(self, examples: Examples) -> float:
        parameters = self.model.parameters.like(1)
        parameters.flat[:] = self._saved
        return Reader(self.model._replace(parameters=parameters)).error(examples)


class Supervisor:
    """The decisions around each epoch. By default, follow the optimizer's schedule to the end."""

    watches_each_epoch = False  # if not, many short epochs may run in one compiled call
    runaway = 1e9  # an error this many times the first (or 1) has diverged, though still finite

    def before(self, learner: Learner, epochs: int) -> Numbers:
        """The rate of each of the next epochs."""
        optimizer, done = learner.optimizer, learner.epochs
        if optimizer.schedule is None:
            return np.full(epochs, optimizer.rate)
        factors = map(optimizer.schedule, range(done, done + epochs))
        checked = [NOT_NEGATIVE.check("The schedule's factor", factor) for factor in factors]
        return np.array([optimizer.rate * factor for factor in checked])

    def after(self, history: History) -> None:
        """Set `history.stopped_by` to stop."""

    def finish(self, history: History) -> None:
        """Called however training ends."""


class Watcher(Supervisor):
    """Measures the validation error, keeps the best weights, and calls the user back."""

    def __init__(
        self,
        reader: Reader,
        validation: Examples | None,
        patience: int | None,
        callback: Callable[[History], object] | None,
        threads: int | None,
    ) -> None:
        self.reader = reader
        self.validation = validation
        self.patience = patience
        self.callback, self.threads = callback, threads
        self.watches_each_epoch = validation is not None or callback is not None
        self.best = Snapshot(reader.model) if validation and patience else None

    def after(self, history: History) -> None:
        if self.validation is not None:
            errors = history.validation_errors
            errors.append(self.reader.error(self.validation, self.threads))
            best = history.best_epoch
            if errors[-1] < (math.inf if best is None else errors[best]):
                history.best_epoch = len(errors) - 1
                if self.best:
                    self.best.take()
            elif best is not None and self.patience and len(errors) - best > self.patience:
                history.stopped_by = "validation"
        if self.callback is not None and self.callback(history):
            history.stopped_by = "callback"

    def finish(self, history: History) -> None:
        if self.best and history.best_epoch is not None and not history.converged:
            self.best.restore()


def train(
    learner: Learner,
    examples: Examples,
    method: Method,
    epochs: int,
    supervisor: Supervisor,
    target_error: float = -math.inf,
    progress: bool = False,
) -> History:
    history = History()
    model = learner.model
    lesson = Lesson(learner, examples, method)
    errors, reader = history.errors, None
    bar = ProgressBar(epochs, progress)
    sound = Snapshot(model)

    def report(further_epochs: float = 0) -> None:
        bar.show(len(errors) + further_epochs, errors)

    try:
        while len(errors) < epochs and history.stopped_by == "epochs":
            at_once = 1 if supervisor.watches_each_epoch else lesson.epochs_in_a_slice()
            rates = supervisor.before(learner, min(at_once, epochs - len(errors)))
            new = lesson.run(rates, target_error, report)
            errors += new[:, 0].tolist()
            history.penalties += new[:, 1].tolist() if method.l2 else [0.0] * len(new)
            if learner.first_error is None:
                blown_up = not errors[0] < supervisor.runaway  # or else the data's scale is large
                learner.first_error = sound.error(examples) if blown_up else errors[0]
            limit = supervisor.runaway * max(learner.first_error, 1)
            if not (errors[-1] < limit and _all_finite(model)):
                raise DivergenceError(
                    f"Training diverged in epoch {len(errors)}, with an error of {errors[-1]:.3g}. "
                    f"Lower the rate (now {learner.optimizer.rate:g}), scale the inputs and "
                    "targets to about ±1, or clip the gradient. The weights are back at earlier, "
                    "finite values."
                )
            if errors[-1] < errors[0]:
                sound.take()
            supervisor.after(history)
            if errors[-1] < target_error:  # measured while the weights moved, so measure again
                reader = reader or Reader(model)
                if reader.error(examples, method.threads) < target_error:
                    history.stopped_by = "target_error"
            report()
    except BaseException as error:  # Ctrl-C too must leave a usable network
        if isinstance(error, DivergenceError) or not _all_finite(model):
            sound.restore()
            learner.forget()
            if not _all_finite(model):
                raise ValueError("The network's weights or biases hold NaN or infinity") from None
        raise
    finally:
        bar.close()
        supervisor.finish(history)
    return history


def _all_finite(model: Model) -> bool:
    return all_finite(model.parameters.flat)
