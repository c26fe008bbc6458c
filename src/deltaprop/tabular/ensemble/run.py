"""An ensemble's training from start to end: rounds of learning, each judged on held-out rows."""

import math

import numpy as np

from deltaprop.cpu import Examples, Predictor
from deltaprop.graph.model import Model
from deltaprop.rules.losses import CrossEntropy
from deltaprop.support.arrays import Numbers
from deltaprop.tabular.ensemble.calibration import calibrate
from deltaprop.tabular.ensemble.course import PART_ROWS, Course, subset
from deltaprop.tabular.ensemble.member import Member
from deltaprop.tabular.ensemble.model import Curves
from deltaprop.tabular.ensemble.recipe import Recipe
from deltaprop.tabular.ensemble.regression import mean_loss

TOLERANCE = 0.01  # later weights that are this near the best are preferred: averaging suits them
PATIENCE = 2  # stop at this many times the length that gave the lowest error
COMPARED_ROWS = 2_000
EARLIEST_STOP = 200  # steps


class Run:
    def __init__(
        self,
        recipe: Recipe,
        course: Course,
        members: list[Member],
        folds: list[Examples],
        baseline: float,
    ) -> None:
        """Each member is judged on its own of the `folds`, if there are any. A number's loss is
        counted in `baseline`s."""
        self.recipe = recipe
        self.course = course
        self.curves = Curves()
        self.members, self.folds, self._baseline = members, folds, baseline
        self._known = subset(course.parts[0].without(members[0].fold), slice(COMPARED_ROWS))
        self.turns = 0  # each takes the members once through one part
        self._predictors = [Predictor(member.average) for member in self.members]

    def finished(self) -> bool:
        epochs, errors = self.curves.epochs, self.curves.validation_errors
        turns_in_an_epoch = self.course.turns_in_an_epoch
        if self.curves.converged or self.turns >= self.recipe.epochs * turns_in_an_epoch:
            return True
        steps = self.members[0].trainer.steps
        if not errors or steps < EARLIEST_STOP or self.recipe.target_error > -math.inf:
            return False
        best = epochs[np.argmin(errors)]
        return epochs[-1] > max(PATIENCE * best + 3 / turns_in_an_epoch, 1)

    def advance(self) -> None:
        """One round. On a small table rounds grow longer, to spend less time between them."""
        course, curves = self.course, self.curves
        left = self.recipe.epochs * course.turns_in_an_epoch - self.turns
        passes = max(min(1 + self.turns // 8, PART_ROWS // course.parts.rows, left), 1)
        course.teach(self.members, self.turns, passes if course.turns_in_an_epoch == 1 else 1)
        self.turns = max(member.trainer.epochs for member in self.members)
        curves.epochs.append(self.turns / course.turns_in_an_epoch)
        curves.errors.append(self._error(0, self._known))
        curves.converged = all(member.converged for member in self.members)
        errors = curves.validation_errors
        if self.folds:
            errors.append(float(np.mean([self._error(*each) for each in enumerate(self.folds)])))
        if curves.converged or not errors or errors[-1] <= (1 + TOLERANCE) * min(errors):
            curves.best = len(curves.epochs) - 1
            for member in self.members:
                member.keep()

    def models(self) -> list[Model]:
        """End the run, and give the members at their best."""
        models = [member.best for member in self.members]
        folds = self.folds
        if folds and folds[0].labelled():
            pairs = zip(models, folds, strict=True)
            calibrate(models, [_outputs(Predictor(model), fold) for model, fold in pairs], folds)
        return models

    def _error(self, rank: int, examples: Examples) -> float:
        reader, loss = self._predictors[rank], self.recipe.loss
        outputs = _outputs(reader, examples)
        if isinstance(loss, CrossEntropy):
            misses = np.clip(
                (outputs - loss.smoothing / outputs.shape[1]) / (1 - loss.smoothing), 0, 1
            )
            misses[np.arange(len(misses)), examples.targets] -= 1
            return float(
                np.average(np.einsum("ij,ij->i", misses, misses), weights=examples.weights)
            )
        return mean_loss(loss, examples, outputs) / self._baseline


def _outputs(reader: Predictor, examples: Examples) -> Numbers:
    outputs = reader.outputs(examples.inputs, len(reader.model.activations))
    assert outputs is not None
    return outputs
