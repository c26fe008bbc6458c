"""scikit-learn's rules for shuffling, the rate and stopping, as a callback on the one loop."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from deltaprop.cpu import Trainer
from deltaprop.estimators.mlp.validation import Validator
from deltaprop.network.callbacks import Callback, Plateau, Snapshot
from deltaprop.network.history import History
from deltaprop.support.arrays import Numbers

RECORDS = (
    "loss_curve_",
    "best_loss_",
    "validation_scores_",
    "validation_loss_curve_",
    "best_validation_score_",
)


@dataclass
class Solver:
    """What one fit hands on to a `partial_fit`."""

    trainer: Trainer
    rate: float
    schedule: str


@dataclass
class EpochRules(Callback):
    """It also keeps the estimator's records, which carry on from those of earlier fits."""

    mlp: Any
    solver: Solver
    order: Numbers  # the rows to train on
    random: np.random.RandomState | None  # shuffles them
    validator: Validator | None
    best: Snapshot | None = None

    def rates(self, trainer: Trainer, epochs: int) -> Numbers:
        if self.random is not None and self.mlp.shuffle and self.mlp.solver != "lm":
            self.random.shuffle(self.order)
        return np.array([self.solver.rate])

    def after(self, history: History) -> None:
        mlp, solver = self.mlp, self.solver
        mlp.n_iter_ += 1
        mlp.t_ += len(self.order)
        mlp.loss_ = history.errors[-1] / mlp._loss_divisor() + history.penalties[-1]
        mlp.loss_curve_.append(mlp.loss_)
        if mlp.verbose:
            print(f"Iteration {mlp.n_iter_}, loss = {mlp.loss_:.8f}")
        plateau = self._validate(self.validator) if self.validator else None
        if not (plateau and mlp.early_stopping):
            # Levenberg–Marquardt is for errors far below any fixed tolerance.
            tolerance = mlp.tol * (mlp.loss_ if mlp.solver == "lm" else 1)
            plateau = Plateau(tolerance, mlp.best_loss_, mlp._stale_epochs)
            plateau.add(mlp.loss_)
            mlp.best_loss_ = plateau.lowest
        mlp._stale_epochs = plateau.length
        if solver.schedule == "invscaling":
            solver.rate = solver.trainer.optimizer.rate / (mlp.t_ + 1) ** mlp.power_t
        if plateau.length > mlp.n_iter_no_change:
            self._slow_down_or_stop(history)

    def finish(self, history: History, error: BaseException | None) -> None:
        if self.best is not None:
            self.best.restore()

    def _validate(self, validator: Validator) -> Plateau:
        mlp, (loss, score) = self.mlp, validator.measure()
        mlp.validation_loss_curve_.append(loss)
        mlp.validation_scores_.append(score)
        if mlp.verbose:
            print(f"Validation score: {score:f}")
        plateau = Plateau(mlp.tol, -mlp.best_validation_score_, mlp._stale_epochs)
        if plateau.add(-score) and mlp.early_stopping:
            self.best = Snapshot(self.solver.trainer.model)
        mlp.best_validation_score_ = -plateau.lowest
        return plateau

    def _slow_down_or_stop(self, history: History) -> None:
        mlp, solver = self.mlp, self.solver
        if solver.schedule == "adaptive" and solver.rate > 1e-6:
            solver.rate /= 5
            mlp._stale_epochs = 0
            decision = f"Setting learning rate to {solver.rate:f}"
        else:
            history.stopped_by = "callback"
            decision = "Learning rate too small. " * (solver.schedule == "adaptive") + "Stopping."
        if mlp.verbose:
            print(
                f"{'Validation score' if mlp.early_stopping else 'Training loss'} did not improve "
                f"more than tol={mlp.tol:f} for {mlp.n_iter_no_change} consecutive epochs.",
                decision,
            )
