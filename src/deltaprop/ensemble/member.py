"""One network of an ensemble, while it is being trained."""

import numpy as np

from deltaprop import building, training
from deltaprop.engine.examples import Examples
from deltaprop.engine.layout import Model, Planes
from deltaprop.engine.learner import Learner, Method
from deltaprop.ensemble.recipe import Recipe


class Member(training.Supervisor):
    """It learns at a steady rate. What predicts is a running average of its weights, in which the
    steps' noise cancels, so that it is ready whenever training stops."""

    def __init__(self, recipe: Recipe, seed: int) -> None:
        random, live = np.random.default_rng(seed), recipe.model()
        building.randomise(live, random)
        self.recipe, self.seed = recipe, int(random.integers(2**63))
        self.learner = Learner(live, recipe.optimizer)
        self.average, self.best = recipe.model(), recipe.model()
        self.watches_each_epoch = bool(recipe.averaging)
        self.converged = False

    def start_from(self, model: Model) -> None:
        self.learner.model.parameters.flat[:] = model.parameters.flat

    def learn(self, examples: Examples, passes: int, threads: int) -> None:
        if not self.converged:
            method = Method(self.recipe.batch_size, shuffle=True, seed=self.seed, threads=threads)
            target = self.recipe.target_error
            self.converged = training.train(
                self.learner, examples, method, passes, self, target
            ).converged
        if self.converged:
            self.average.parameters.flat[:] = self.learner.model.parameters.flat

    def after(self, history: training.History) -> None:
        share = 1 / (1 + self.recipe.averaging * (self.learner.epochs - 1))
        average = self.average.parameters.flat
        average *= 1 - share
        average += share * self.learner.model.parameters.flat

    def keep(self) -> None:
        self.best.parameters.flat[:] = self.average.parameters.flat

    def planes(self) -> dict[str, Planes]:
        models = {"live": self.learner.model, "average": self.average, "best": self.best}
        return {"memory": self.learner.memory} | {k: m.parameters for k, m in models.items()}
