"""The one training loop, and a network's run on it."""

import math
from collections.abc import Callable, Sequence
from functools import partial

from deltaprop.cpu import Epochs, Predictor, Trainer, TrainingJob
from deltaprop.network.callbacks import (
    RUNAWAY,
    Callback,
    DivergenceGuard,
    TargetError,
    scheduled_rates,
)
from deltaprop.network.history import History
from deltaprop.rules.optimizers import LevenbergMarquardt
from deltaprop.support.arrays import Numbers


def loop(
    advance: Callable[[History], None],
    length: float,
    callbacks: Sequence[Callback],
    history: History | None = None,
) -> History:
    """Until the history has `length` errors, or a callback stops it. `advance` trains for a while,
    and adds at least one."""
    history, failure = History() if history is None else history, None
    try:
        while len(history.errors) < length and history.stopped_by == "epochs":
            advance(history)
            for callback in callbacks:
                callback.after(history)
    except BaseException as error:  # Ctrl-C too must leave a usable network
        failure = error
        raise
    finally:
        for callback in callbacks:
            callback.finish(history, failure)
    return history


class NetworkRun:
    """One network's training: what it learns from, when it stops, and its history."""

    def __init__(
        self,
        job: TrainingJob,
        epochs: int,
        callbacks: Sequence[Callback] = (),
        target_error: float = -math.inf,
        runaway: float = RUNAWAY,
    ) -> None:
        trainer, examples, options = self.job = job
        self.epochs, self.target_error, self.history = epochs, target_error, History()
        self.guard = DivergenceGuard(trainer, examples, runaway)
        self._callbacks = [self.guard, *callbacks]
        self._iterations = None
        if isinstance(trainer.optimizer, LevenbergMarquardt):
            from deltaprop.network.levenberg_marquardt import Iterations  # SciPy is slow to import

            self._iterations = Iterations(job)
            self._callbacks.insert(0, self._iterations)
        if target_error > -math.inf:
            measure = partial(Predictor(trainer.model).error, examples, options.threads)
            self._callbacks.append(TargetError(target_error, measure))

    def train(
        self,
        report: Callable[[float], None] = lambda _: None,
        rates: Callable[[Trainer, int], Numbers] = scheduled_rates,
    ) -> History:
        """`report` hears how many epochs are done, at each time slice."""
        epochs = self._iterations or Epochs(self.job)
        errors = self.history.errors

        def after_slice(further: float = 0) -> None:
            report(len(errors) + further)
            epochs.expect(self.certain_epochs() - len(errors) - further)

        def advance(history: History) -> None:
            if errors:
                after_slice()
            at_once = self.epochs_at_once(epochs.in_a_slice()) if self.epochs > 1 else 1
            new, penalties = epochs.run(
                rates(self.job.trainer, at_once), self.target_error, after_slice
            )
            history.errors += new
            history.penalties += penalties

        return loop(advance, self.epochs, self._callbacks, self.history)

    def epochs_left(self) -> int:
        return self.epochs - len(self.history.errors) if self.history.stopped_by == "epochs" else 0

    def epochs_at_once(self, most: int) -> int:
        one_by_one = any(callback.each_epoch for callback in self._callbacks)
        return 1 if one_by_one else min(most, self.epochs_left())

    def certain_epochs(self) -> float:
        """How many will be run, unless training diverges."""
        return min(self.epochs, *(callback.earliest_stop for callback in self._callbacks))

    def record(self, errors: list[float], penalties: list[float]) -> None:
        """With `finish`, this is for epochs that were run in a group."""
        self.history.errors += errors
        self.history.penalties += penalties
        for callback in self._callbacks:
            callback.after(self.history)

    def finish(self, error: BaseException | None) -> None:
        for callback in self._callbacks:
            callback.finish(self.history, error)
