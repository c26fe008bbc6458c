"""The one training loop, and a network's training on it."""

import math
from collections.abc import Callable, Sequence

from deltaprop.cpu import Examples, Predictor, Trainer, TrainingJob, TrainingOptions
from deltaprop.network.callbacks import (
    RUNAWAY,
    Callback,
    DivergenceGuard,
    TargetError,
    scheduled_rates,
)
from deltaprop.network.history import History
from deltaprop.network.progress import ProgressBar
from deltaprop.support.arrays import Numbers


def loop(
    advance: Callable[[History], None],
    length: float,
    callbacks: Sequence[Callback],
    history: History | None = None,
) -> History:
    """Until the history has `length` errors, or a callback stops it. `advance` trains for a while,
    and adds at least one."""
    history, failure = history or History(), None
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


def train(
    trainer: Trainer,
    examples: Examples,
    options: TrainingOptions,
    epochs: int,
    callbacks: Sequence[Callback] = (),
    target_error: float = -math.inf,
    progress: bool = False,
    rates: Callable[[Trainer, int], Numbers] = scheduled_rates,
    runaway: float = RUNAWAY,
) -> History:
    job, bar = TrainingJob(trainer, examples, options), ProgressBar(epochs, progress)
    one_by_one = any(callback.each_epoch for callback in callbacks)
    callbacks = [DivergenceGuard(trainer, examples, runaway), *callbacks]
    if target_error > -math.inf:
        predictor = Predictor(trainer.model)
        callbacks.append(
            TargetError(target_error, lambda: predictor.error(examples, options.threads))
        )

    def advance(history: History) -> None:
        done = len(history.errors)
        at_once = 1 if one_by_one else min(job.epochs_in_a_slice(), epochs - done)
        bar.show(done, history.errors)
        errors, penalties = job.run(
            rates(trainer, at_once),
            target_error,
            lambda more: bar.show(done + more, history.errors),
        )
        history.errors += errors
        history.penalties += penalties

    try:
        return loop(advance, epochs, callbacks)
    finally:
        bar.close()
