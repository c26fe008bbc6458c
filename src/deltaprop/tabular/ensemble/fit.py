"""Making a table model, in stages, so that each door can bring its own rows or keep checkpoints."""

import warnings
from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import partial
from typing import IO, Any

import numpy as np

from deltaprop import cpu
from deltaprop.cpu import Examples
from deltaprop.network import Network
from deltaprop.network.progress import ProgressBar
from deltaprop.support.arrays import Numbers
from deltaprop.tabular import outliers, targets
from deltaprop.tabular.encoder import Encoder
from deltaprop.tabular.ensemble.course import InMemory, Parts, subset
from deltaprop.tabular.ensemble.model import TableModel
from deltaprop.tabular.ensemble.recipe import member_count, plan
from deltaprop.tabular.ensemble.run import Run
from deltaprop.tabular.ensemble.settings import Settings
from deltaprop.tabular.ensemble.spill import Spill
from deltaprop.tabular.rows import Rows
from deltaprop.tabular.schema import ANY_NUMBER
from deltaprop.tabular.words import listing, quote


class Fit:
    """Making one learns the columns and the target. `in_memory` or `spilled` then turns rows into
    parts, `begin` plans a run on them, and `complete` gives the model. No other model is changed.
    """

    def __init__(
        self,
        settings: Settings,
        rows: Rows,
        classify: bool,
        random: np.random.RandomState,
        earlier: TableModel | None = None,
    ) -> None:
        """`rows` are all, or a sample with every class. A warm start has an `earlier` model."""
        settings.check()
        if len(rows.y) < 2:
            raise ValueError(f"Learning takes 2 rows or more, but X has {len(rows.y)} sample(s).")
        self.settings = settings
        self.seed = int(random.randint(2**31))
        self.unlabelled = 0  # among the rows that have been made examples
        if earlier:
            self._classes, self._spelling = earlier.classes, earlier.spelling
        elif classify:
            self._classes, self._spelling = targets.find_classes(rows.y), ANY_NUMBER
        else:
            self._classes, self._spelling = None, targets.read_values(rows, settings.hints())[1]
        rows, truth, _ = self._usable(rows)
        if not len(truth):
            raise ValueError("No row has a target: y holds nothing but NaN or blanks.")
        self._class_factors = self._weigh_classes(truth, rows.weights)
        self.model = replace(earlier, settings=settings) if earlier else self._learn(rows, truth)
        if self.model.scale:
            _warn_of_outliers(truth, self.model.scale)

    def examples(self, rows: Rows) -> Examples:
        rows, truth, unlabelled = self._usable(rows)
        self.unlabelled += unlabelled
        weights = rows.weights
        if self._class_factors is not None:
            weights = self._class_factors[truth] * (1.0 if weights is None else weights)
        examples = Examples(self.model.encode(rows.table), self.model.targets(truth), weights)
        return examples if weights is None or weights.all() else subset(examples, weights > 0)

    def in_memory(self, rows: Rows) -> Parts:
        return InMemory(self.examples(rows), self.seed, whole=bool(self.settings.textbook()))

    def spilled(self, stretches: Iterable[Rows], most_rows: int, file: IO[bytes]) -> Parts:
        return Spill(file, map(self.examples, stretches), most_rows, self.seed)

    def begin(self, parts: Parts) -> Run:
        if self.unlabelled:
            warnings.warn(
                f"Left out {self.unlabelled:,} row(s) with no target: blank, ?, NA or the like.",
                stacklevel=3,
            )
        settings, model = self.settings, self.model
        threads = settings.threads() or cpu.default_threads()
        course = parts.course(member_count(settings), threads, not settings.textbook())
        recipe = plan(settings, model.encoder, model.outputs(), parts.rows, bool(course.folds))
        run = Run(recipe, course, self.seed)
        if model.networks:
            if [network.sizes for network in model.networks] != [recipe.sizes] * recipe.members:
                raise ValueError(
                    "warm_start needs the same effort, optimizer and layers as before."
                )
            for member, network in zip(run.members, model.networks, strict=True):
                member.start_from(network.model)
        return run

    def complete(self, run: Run, after_round: Callable[[], None] = lambda: None) -> TableModel:
        curves = run.curves
        bar = ProgressBar(run.recipe.epochs, self.settings.verbose)
        try:
            while not run.finished():
                run.advance()
                after_round()
                bar.show(curves.epochs[-1], curves.validation_errors or curves.errors)
        finally:
            bar.close()
        networks = [Network.from_model(model) for model in run.models()]
        return replace(self.model, networks=networks, curves=curves, unlabelled=self.unlabelled)

    def _usable(self, rows: Rows) -> tuple[Rows, Numbers, int]:
        """The rows that have a target and a weight, their truth, and how many have no target."""
        hints = self.settings.hints()
        truth, labelled = targets.read_truth(rows, self._classes, hints, self._spelling)
        if self._classes is not None and (unknown := labelled & (truth < 0)).any():
            raise ValueError(f"The model has no class {quote(rows.y[unknown.argmax()])}.")
        kept = labelled if rows.weights is None else labelled & (rows.weights > 0)
        if not kept.all():
            rows = rows.take(np.flatnonzero(kept))
            truth = truth[kept]
        return rows, truth, len(labelled) - int(np.count_nonzero(labelled))

    def _learn(self, rows: Rows, truth: Numbers) -> TableModel:
        hints = self.settings.hints(rows.table)
        encoder = Encoder.learn(rows.table, hints, truth, rows.weights)
        scale = None
        if self._classes is None:
            scale = outliers.learn_scale(truth, rows, partial(encoder.encode, hints=hints))
        return TableModel(
            self.settings, encoder, rows.target_name, self._classes, scale, self._spelling
        )

    def _weigh_classes(self, truth: Numbers, weights: Numbers | None) -> Numbers | None:
        classes, choice = self._classes, self.settings.class_weight
        if classes is not None and len(classes) < 2:
            raise ValueError(f"The target has only one class, {quote(classes[0])}.")
        if classes is None or choice is None:
            return None
        totals = np.bincount(truth, weights, len(classes))
        if choice == "balanced":
            return np.asarray(totals.mean() / np.where(totals > 0, totals, np.inf))
        factors = _by_class(choice, classes.tolist())
        if not ((np.isfinite(factors) & (factors >= 0)).all() and factors @ totals):
            raise ValueError(f"class_weight must be finite, at least 0 and not all 0: {choice}.")
        return factors


def _by_class(class_weight: Any, labels: list[Any]) -> Numbers:
    if not isinstance(class_weight, dict):
        raise ValueError(f"class_weight must be a dict, 'balanced' or None, not {class_weight!r}.")
    strangers = set(class_weight) - set(labels)
    if strangers and set(labels) - set(class_weight):  # with only those, a fold may lack a class
        raise ValueError(
            f"class_weight has {listing(strangers)}, but the classes are {listing(labels)}."
        )
    return np.array([class_weight.get(label, 1) for label in labels], float)


def _warn_of_outliers(values: Numbers, scale: targets.Scale) -> None:
    if far := np.count_nonzero((values < scale.lowest) | (values > scale.highest)):
        warnings.warn(
            f"{far:,} of the targets lie so far from the rest, for no reason that a column shows, "
            f"that they would drown them. They are taken to be between {scale.lowest:g} and "
            f"{scale.highest:g}.",
            stacklevel=5,
        )
