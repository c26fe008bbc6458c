"""One network of an ensemble, while it is being trained."""

from collections.abc import Sequence

import numpy as np

from deltaprop import building, training
from deltaprop.engine.examples import Examples
from deltaprop.engine.layout import Model
from deltaprop.engine.learner import Learner, Method
from deltaprop.ensemble.recipe import Recipe


class Pupil(training.Supervisor):
    """As much of a member as learning takes, and so all that a cluster's worker is sent."""

    def __init__(self, recipe: Recipe, learner: Learner, seed: int) -> None:
        self.learner, self.seed, self.converged = learner, seed, False
        self._batch_size, self._target_error = recipe.batch_size, recipe.target_error

    def learn(self, examples: Examples, passes: int, threads: int) -> None:
        method = Method(self._batch_size, shuffle=True, seed=self.seed, threads=threads)
        history = training.train(self.learner, examples, method, passes, self, self._target_error)
        self.converged = history.converged


class Member(Pupil):
    """It learns at a steady rate. What predicts is a running average of its weights, in which the
    steps' noise cancels, so that it is ready whenever training stops."""

    def __init__(self, recipe: Recipe, seed: int) -> None:
        random, live = np.random.default_rng(seed), recipe.model()
        building.randomise(live, random)
        super().__init__(recipe, Learner(live, recipe.optimizer), int(random.integers(2**62)))
        self.recipe, self.average, self.best = recipe, recipe.model(), recipe.model()
        self.watches_each_epoch = bool(recipe.averaging)

    def start_from(self, model: Model) -> None:
        self.learner.model.parameters.flat[:] = model.parameters.flat

    def learn(self, examples: Examples, passes: int, threads: int) -> None:
        if not self.converged:
            super().learn(examples, passes, threads)
        if self.converged:  # and these are the weights that did
            self._blend(1)

    def after(self, history: training.History) -> None:
        self._blend(1 / (1 + self.recipe.averaging * (self.learner.epochs - 1)))

    def pupil(self, lane: int) -> Pupil:
        return Pupil(self.recipe, self.learner, self.seed + lane)

    def combine(self, pupils: Sequence[Pupil]) -> None:
        """Take the mean of what pupils learned apart."""
        own, learners = self.learner, [pupil.learner for pupil in pupils]
        own.model.parameters.flat[:] = np.mean([each.model.parameters.flat for each in learners], 0)
        own.memory.flat[:] = np.mean([each.memory.flat for each in learners], 0)
        own.steps, own.epochs = learners[0].steps, learners[0].epochs
        own.first_error, self.converged = learners[0].first_error, all(p.converged for p in pupils)
        self.after(training.History())

    def keep(self) -> None:
        self.best.parameters.flat[:] = self.average.parameters.flat

    def models(self) -> dict[str, Model]:
        return {"live": self.learner.model, "average": self.average, "best": self.best}

    def _blend(self, share: float) -> None:
        average = self.average.parameters.flat
        average *= 1 - share
        average += share * self.learner.model.parameters.flat
