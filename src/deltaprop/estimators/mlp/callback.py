"""scikit-learn's rules for shuffling, the rate and stopping, as a supervisor of the one loop."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from deltaprop.engine.layout import Numbers
from deltaprop.engine.learner import Learner
from deltaprop.estimators.mlp.validation import Validator
from deltaprop.training import History, Snapshot, Supervisor

RECORDS = (
    "loss_curve_",
    "best_loss_",
    "validation_scores_",
    "validation_loss_curve_",
    "best_validation_score_",
)


@dataclass
class Progress:
    """What one fit hands on to a `partial_fit`."""

    learner: Learner
    rate: float
    schedule: str


class Referee(Supervisor):
    """Writes each epoch into the estimator's fitted attributes."""

    watches_each_epoch = True
    runaway = math.inf

    def __init__(
        self,
        estimator: Any,
        progress: Progress,
        order: Numbers,
        random: np.random.RandomState | None,
        validator: Validator | None,
    ) -> None:
        """`random` shuffles `order`, the rows to train on."""
        self.estimator = estimator
        self.progress = progress
        self.validator = validator
        self.order, self.random = order, random
        self.best: Snapshot | None = None
        records = estimator.__dict__  # those of earlier fits carry on
        if "loss_curve_" not in records:
            records.update(dict.fromkeys(RECORDS), loss_curve_=[], _stale_epochs=0)
        scored = records["validation_scores_"] is not None
        if validator and not (scored and records["_scored_by"] == estimator.scoring):
            records.update(validation_scores_=[], validation_loss_curve_=[], _stale_epochs=0)
            records.update(best_validation_score_=-np.inf, _scored_by=estimator.scoring)
        if not estimator.early_stopping and records["best_loss_"] is None:
            records.update(best_loss_=np.inf)

    def before(self, learner: Learner, epochs: int) -> Numbers:
        if self.random is not None and self.estimator.shuffle:
            self.random.shuffle(self.order)
        return np.array([self.progress.rate])

    def after(self, history: History) -> None:
        mlp, progress = self.estimator, self.progress
        mlp.n_iter_ += 1
        mlp.t_ += len(self.order)
        mlp.loss_ = history.errors[-1] / mlp._loss_divisor() + history.penalties[-1]
        mlp.loss_curve_.append(mlp.loss_)
        if mlp.verbose:
            print(f"Iteration {mlp.n_iter_}, loss = {mlp.loss_:.8f}")
        mlp._stale_epochs = 0 if self._improved() else mlp._stale_epochs + 1
        if progress.schedule == "invscaling":
            progress.rate = progress.learner.optimizer.rate / (mlp.t_ + 1) ** mlp.power_t
        if mlp._stale_epochs <= mlp.n_iter_no_change:
            return

        reason = (
            f"{'Validation score' if mlp.early_stopping else 'Training loss'} did not improve more "
            f"than tol={mlp.tol:f} for {mlp.n_iter_no_change} consecutive epochs."
        )
        if progress.schedule == "adaptive" and progress.rate > 1e-6:
            progress.rate /= 5
            mlp._stale_epochs = 0
            self._say(f"{reason} Setting learning rate to {progress.rate:f}")
            return
        exhausted = " Learning rate too small." if progress.schedule == "adaptive" else ""
        self._say(f"{reason}{exhausted} Stopping.")
        history.stopped_by = "callback"

    def finish(self, history: History) -> None:
        if self.best is not None:
            self.best.restore()

    def _improved(self) -> bool:
        """Record any new best, and say whether it beat the old by `tol`."""
        mlp = self.estimator
        if self.validator is not None:
            loss, score = self.validator.measure()
            mlp.validation_loss_curve_.append(loss)
            mlp.validation_scores_.append(score)
            self._say(f"Validation score: {score:f}")
            before = mlp.best_validation_score_
            if score > before:
                mlp.best_validation_score_ = score
                self.best = Snapshot(self.progress.learner.model) if mlp.early_stopping else None
            if mlp.early_stopping:
                return not score < before + mlp.tol
        before = mlp.best_loss_
        mlp.best_loss_ = min(mlp.best_loss_, mlp.loss_)
        return not mlp.loss_ > before - mlp.tol

    def _say(self, message: str) -> None:
        if self.estimator.verbose:
            print(message)
