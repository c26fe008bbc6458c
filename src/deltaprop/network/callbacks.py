"""What happens around each epoch: its rate, validation, and the rules for stopping."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from deltaprop.cpu import Examples, Predictor, Trainer
from deltaprop.graph.model import Model
from deltaprop.network.history import History
from deltaprop.rules.rule import NOT_NEGATIVE
from deltaprop.support.arrays import Numbers, all_finite

RUNAWAY = 1e9  # an error this many times the first (or 1) has diverged, though still finite


class DivergenceError(FloatingPointError, ValueError):
    """Training ran away. The network has been put back to weights from before that."""


class Callback:
    each_epoch = True  # if no callback needs each, many short epochs run in one compiled call
    earliest_stop: float = 0  # the fewest epochs after which it may stop training

    def after(self, history: History) -> None:
        """Set `history.stopped_by` to stop."""

    def finish(self, history: History, error: BaseException | None) -> None:
        """Called however training ends."""


class Snapshot:
    """A copy of a model's weights, to go back to."""

    def __init__(self, model: Model) -> None:
        self.model, self._live = model, model.parameters.flat
        self._saved = self._live.copy()

    def take(self) -> None:
        self._saved[:] = self._live

    def restore(self) -> None:
        self._live[:] = self._saved

    def as_model(self) -> Model:
        model = self.model.copy()
        model.parameters.flat[:] = self._saved
        return model


@dataclass(slots=True)
class Plateau:
    """The rule of early stopping: a count of epochs in which a value has not fallen."""

    tolerance: float | None = None
    """The least fall that ends the plateau. With None, any does."""
    lowest: float = math.inf
    length: int = 0

    def add(self, value: float) -> bool:
        """Whether it is the lowest yet."""
        is_lowest = value < self.lowest
        level = not is_lowest if self.tolerance is None else value > self.lowest - self.tolerance
        self.length = self.length + 1 if level else 0
        self.lowest = value if is_lowest else self.lowest
        return is_lowest


class Validation(Callback):
    """Measures the validation error. With `patience`, it stops early and keeps the best weights."""

    def __init__(self, model: Model, measure: Callable[[], float], patience: int | None) -> None:
        self._measure, self._patience = measure, patience
        self._plateau, self.earliest_stop = Plateau(), patience or math.inf
        self._best = Snapshot(model) if patience else None

    def after(self, history: History) -> None:
        errors = history.validation_errors
        errors.append(self._measure())
        if self._plateau.add(errors[-1]):
            history.best_epoch = len(errors) - 1
            if self._best:
                self._best.take()
        elif history.best_epoch is not None and self._plateau.length == self._patience:
            history.stopped_by = "validation"

    def finish(self, history: History, error: BaseException | None) -> None:
        if self._best and history.best_epoch is not None and not history.converged:
            self._best.restore()


class Function(Callback):
    """A user's function of the history. A true result stops training."""

    def __init__(self, model: Model, function: Callable[[History], object]) -> None:
        self._model, self._function = model, function

    def after(self, history: History) -> None:
        if self._function(history):
            history.stopped_by = "callback"
        self._model.apply_masks()


class TargetError(Callback):
    """An epoch's error is measured while the weights move, so this measures it again."""

    each_epoch = False

    def __init__(self, target: float, measure: Callable[[], float]) -> None:
        self._target, self._measure = target, measure

    def after(self, history: History) -> None:
        if history.errors[-1] < self._target and self._measure() < self._target:
            history.stopped_by = "target_error"


class DivergenceGuard(Callback):
    """Ends a run whose error runs away, and leaves finite weights however it ends."""

    each_epoch = False
    earliest_stop = math.inf

    def __init__(self, trainer: Trainer, examples: Examples, runaway: float) -> None:
        self._trainer, self._examples, self._runaway = trainer, examples, runaway
        self.sound = Snapshot(trainer.model)

    def after(self, history: History) -> None:
        trainer, errors = self._trainer, history.errors
        if trainer.first_error is None:
            blown_up = not errors[0] < self._runaway  # or else the data's scale is large
            trainer.first_error = (
                Predictor(self.sound.as_model()).error(self._examples) if blown_up else errors[0]
            )
        if not (errors[-1] < self._runaway * max(trainer.first_error, 1) and self._is_finite()):
            raise DivergenceError(
                f"Training diverged in epoch {len(errors)}, with an error of {errors[-1]:.3g}. "
                f"Lower the rate (now {trainer.optimizer.rate:g}), scale the inputs and "
                "targets to about ±1, or clip the gradient. The weights are back at earlier, "
                "finite values."
            )
        if errors[-1] < errors[0]:
            self.sound.take()

    def finish(self, history: History, error: BaseException | None) -> None:
        if error and (isinstance(error, DivergenceError) or not self._is_finite()):
            self.sound.restore()
            self._trainer.reset()
            if not self._is_finite():
                raise ValueError("The network's weights or biases hold NaN or infinity") from None

    def _is_finite(self) -> bool:
        return all_finite(self._trainer.model.parameters.flat)


def scheduled_rates(trainer: Trainer, epochs: int) -> Numbers:
    """The rate of each of the next epochs."""
    optimizer, done = trainer.optimizer, trainer.epochs
    if optimizer.schedule is None:
        return np.full(epochs, optimizer.rate)
    factors = map(optimizer.schedule, range(done, done + epochs))
    checked = [NOT_NEGATIVE.check("The schedule's factor", factor) for factor in factors]
    return np.array([optimizer.rate * factor for factor in checked])
