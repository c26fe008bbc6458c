"""An ensemble's training: rounds on the one training loop, with early stopping as a callback."""

import math
from collections.abc import Sequence

import numpy as np

from deltaprop.cpu import Examples, Predictor
from deltaprop.graph.model import Model
from deltaprop.network.callbacks import Callback
from deltaprop.network.history import History
from deltaprop.network.progress import ProgressBar
from deltaprop.network.training import loop
from deltaprop.rules.losses import CrossEntropy, Loss
from deltaprop.support.arrays import Numbers
from deltaprop.tabular.ensemble.calibration import calibrate
from deltaprop.tabular.ensemble.member import Member
from deltaprop.tabular.ensemble.model import Curves
from deltaprop.tabular.ensemble.parts import PART_ROWS, Parts
from deltaprop.tabular.ensemble.recipe import Recipe
from deltaprop.tabular.ensemble.regression import mean_loss

TOLERANCE = 0.01  # later weights that are this near the best are preferred: averaging suits them
PATIENCE = 2  # stop at this many times the length that gave the lowest error
EARLIEST_STOP = 200  # steps
COMPARED_ROWS = 2_000


class Run:
    """Each member is judged on its own of the `folds`, if there are any. A number's loss is counted
    in `baseline`s."""

    def __init__(
        self,
        recipe: Recipe,
        parts: Parts,
        members: list[Member],
        folds: list[Examples],
        baseline: float,
    ) -> None:
        self.recipe, self.parts, self.members, self.folds = recipe, parts, members, folds
        self.curves = Curves()
        self.turns_in_an_epoch, turns_in_a_round = parts.turns(len(members))
        self._passes = [1] * math.ceil(recipe.epochs * self.turns_in_an_epoch / turns_in_a_round)
        if self.turns_in_an_epoch == 1:
            self._passes = _growing_rounds(recipe.epochs, max(PART_ROWS // parts.rows, 1))
        self._known = parts[0].without(members[0].fold).subset(slice(COMPARED_ROWS))
        self.baseline = baseline
        self._predictors = [Predictor(member.average) for member in members]

    @property
    def turns(self) -> int:
        return max(member.trainer.epochs for member in self.members)

    def is_finished(self) -> bool:
        return self.curves.stopped_by != "epochs" or len(self.curves.errors) == len(self._passes)

    def train(self, callbacks: Sequence[Callback], verbose: bool) -> list[Model]:
        """To the end. Gives the members at their best."""
        callbacks = [EarlyStopping(self), *callbacks, _Progress(self, verbose)]
        loop(lambda _: self.advance(), len(self._passes), callbacks, self.curves)
        models = [member.best for member in self.members]
        if self.folds and self.folds[0].labelled():
            calibrate(models, list(map(_outputs, map(Predictor, models), self.folds)), self.folds)
        return models

    def advance(self) -> None:
        """One round."""
        curves, passes = self.curves, self._passes[len(self.curves.errors)]
        self.parts.train(self.members, self.turns, passes, self.recipe.threads)
        curves.epochs.append(self.turns / self.turns_in_an_epoch)
        curves.errors.append(self.error(0, self._known))
        if all(member.converged for member in self.members):
            curves.stopped_by = "target_error"

    def error(self, rank: int, examples: Examples) -> float:
        predictor, loss = self._predictors[rank], self.recipe.loss
        outputs = _outputs(predictor, examples)
        if isinstance(loss, CrossEntropy):
            floor = loss.smoothing / outputs.shape[1]
            outputs = np.clip((outputs - floor) / (1 - loss.smoothing), 0, 1)
        return held_back_error(loss, examples, outputs) / self.baseline


def held_back_error(loss: Loss, examples: Examples, outputs: Numbers) -> float:
    """For classes the squared error of the probabilities, which no one row can dominate."""
    if not isinstance(loss, CrossEntropy):
        return mean_loss(loss, examples, outputs)
    right = outputs[np.arange(len(outputs)), examples.targets].astype(float)
    squares = np.einsum("ij,ij->i", outputs, outputs, dtype=float) - 2 * right + 1
    return float(np.average(squares, weights=examples.weights))


class EarlyStopping(Callback):
    """The members are judged together, and all keep the weights of the same round."""

    def __init__(self, run: Run) -> None:
        self._run = run

    def after(self, history: History) -> None:
        run, errors, epochs = self._run, history.validation_errors, self._run.curves.epochs
        if run.folds:
            errors.append(float(np.mean([run.error(*each) for each in enumerate(run.folds)])))
            history.best_epoch = int(np.argmin(errors))
        if history.converged or not errors or errors[-1] <= (1 + TOLERANCE) * min(errors):
            run.curves.best = len(epochs) - 1
            for member in run.members:
                member.keep()
        may_stop = run.members[0].trainer.steps >= EARLIEST_STOP and run.recipe.target_error < 0
        if may_stop and history.best_epoch is not None:
            enough = PATIENCE * epochs[history.best_epoch] + 3 / run.turns_in_an_epoch
            if epochs[-1] > max(enough, 1):
                history.stopped_by = "validation"


class _Progress(Callback):
    def __init__(self, run: Run, shown: bool) -> None:
        self._curves, self._bar = run.curves, ProgressBar(run.recipe.epochs, shown)

    def after(self, history: History) -> None:
        self._bar.show(self._curves.epochs[-1], history.validation_errors or history.errors)

    def finish(self, history: History, error: BaseException | None) -> None:
        self._bar.close()


def _growing_rounds(epochs: int, longest: int) -> list[int]:
    """Each round's epochs. On a small table they grow, to spend less time between rounds."""
    rounds, done = [], 0
    while done < epochs:
        rounds.append(min(1 + done // 8, longest, epochs - done))
        done += rounds[-1]
    return rounds


def _outputs(predictor: Predictor, examples: Examples) -> Numbers:
    outputs = predictor.outputs(examples.inputs, len(predictor.model.activations))
    assert outputs is not None
    return outputs
