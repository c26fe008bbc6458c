"""One network of an ensemble, while it is being trained."""

from collections.abc import Sequence

import numpy as np

from deltaprop.cpu import Examples, Trainer, TrainingJob, TrainingOptions
from deltaprop.graph.model import Model
from deltaprop.network import building
from deltaprop.network.callbacks import Callback
from deltaprop.network.history import History
from deltaprop.network.training import NetworkRun
from deltaprop.tabular.ensemble.recipe import Recipe


class Member(Callback):
    """It learns at a steady rate. What predicts is a running average of its weights, in which the
    steps' noise cancels, so that it is ready whenever training stops."""

    def __init__(self, recipe: Recipe, seed: int, fold: int | None) -> None:
        random = np.random.default_rng(seed)
        live = recipe.model()
        building.randomise(live, random)
        self.recipe = recipe
        self.fold = fold  # whose rows it does not learn from
        self.seed = int(random.integers(2**62))
        self.trainer = Trainer(live, recipe.optimizer)
        self.converged = self.warm = False
        self.average, self.best = recipe.model(), recipe.model()
        self.each_epoch = bool(recipe.averaging)

    def start_from(self, model: Model) -> None:
        self.trainer.model.parameters.flat[:] = model.parameters.flat
        self.warm = True

    def train(self, examples: Examples, passes: int, threads: int) -> None:
        if not self.converged:
            options = TrainingOptions(
                self.recipe.batch_size, shuffle=True, seed=self.seed, threads=threads
            )
            job = TrainingJob(self.trainer, examples, options)
            run = NetworkRun(job, passes, [self], self.recipe.target_error)
            self.converged = run.train().converged
        if self.converged:  # and these are the weights that did
            self._blend(1)

    def after(self, history: History) -> None:
        self._blend(1 / (1 + self.recipe.averaging * (self.trainer.epochs - 1)))

    def combine(self, copies: Sequence["Member"]) -> None:
        """Become the mean of copies of this member that have learned apart."""
        own, first = self.trainer, copies[0].trainer
        every = [
            (m.trainer.model.parameters, m.trainer.state, m.average.parameters)
            for m in (self, *copies)
        ]
        for own_buffer, *theirs in zip(*every, strict=True):
            own_buffer.flat[:] = np.mean([each.flat for each in theirs], axis=0)
        own.steps = first.steps
        own.epochs = first.epochs
        own.first_error = first.first_error
        self.converged = all(each.converged for each in copies)

    def keep(self) -> None:
        self.best.parameters.flat[:] = self.average.parameters.flat

    def models(self) -> dict[str, Model]:
        return {"live": self.trainer.model, "average": self.average, "best": self.best}

    def _blend(self, share: float) -> None:
        average = self.average.parameters.flat
        average *= 1 - share
        average += share * self.trainer.model.parameters.flat
