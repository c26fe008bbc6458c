"""What both table estimators do: type the columns, encode them, and train an ensemble on them."""

import warnings
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import fields
from tempfile import TemporaryFile
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.utils import check_random_state
from sklearn.utils.validation import check_is_fitted

from deltaprop.engine import host
from deltaprop.engine.examples import LARGEST_COPY, Examples
from deltaprop.engine.layout import Numbers
from deltaprop.ensemble.course import Course, InMemory, Parts, subset
from deltaprop.ensemble.recipe import Wishes, plan
from deltaprop.ensemble.run import Run
from deltaprop.ensemble.spill import Spill
from deltaprop.estimators import settings
from deltaprop.network import Network
from deltaprop.progress import ProgressBar
from deltaprop.tables.columns import Column, Hints
from deltaprop.tables.encoding import Encoder
from deltaprop.tables.rows import Rows
from deltaprop.tables.table import Table, as_table


class BaseTable(BaseEstimator, ABC):  # type: ignore[misc]
    """A fit has stages, so that other doors can bring their own parts, or keep checkpoints:
    `_learn_columns`, then `_examples` for each part, `_begin` to plan a run, and `_complete`."""

    encoder_: Encoder
    networks_: list[Network]

    def _learn_classes(self, y: Numbers) -> None:
        """A regressor has none."""

    @abstractmethod
    def _read_target(self, rows: Rows) -> tuple[Numbers, Numbers]:
        """Each row's class, by its place, or its value; and whether it has one."""

    @abstractmethod
    def _learn_target(self, target: Numbers, weights: Numbers | None, fresh: bool) -> None: ...

    @abstractmethod
    def _output_units(self) -> int: ...

    @abstractmethod
    def _interpret(self, outputs: Numbers) -> Numbers:
        """From the networks' mean outputs to probabilities, or to the target's own units."""

    @abstractmethod
    def _for_engine(
        self, target: Numbers, weights: Numbers | None
    ) -> tuple[Numbers, Numbers | None]: ...

    @property
    def columns_(self) -> dict[str, Column]:
        return dict(self.encoder_.columns)

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Rows without a target are left out, with a warning that counts them."""
        with self._all_or_nothing(), ExitStack() as stack:
            rows, parts = Rows.of(X, y, sample_weight), None
            if isinstance(X, np.memmap) and X.nbytes > LARGEST_COPY:
                self._learn_columns(rows.sample())
                spill = stack.enter_context(TemporaryFile())
                parts = Spill(spill, map(self._examples, rows.parts()), len(rows.table), self._seed)
            else:
                self._learn_columns(rows)
            self._complete(self._begin(self._in_memory(rows) if parts is None else parts))
        return self

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.string = True
        return tags

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "networks_")

    @contextmanager
    def _all_or_nothing(self) -> Iterator[None]:
        before = dict(self.__dict__)
        try:
            yield
        except BaseException:  # keep the last model, not its weights with this table's columns
            self.__dict__ = before
            raise

    def _learn_columns(self, rows: Rows) -> None:
        """From all the rows, or from a sample that holds every class."""
        self._wishes()
        self._seed = int(check_random_state(self.random_state).randint(2**31))
        self.n_unlabelled_ = 0
        if len(rows.table) < 2:
            raise ValueError(
                f"Learning takes 2 rows or more, but X has {len(rows.table)} sample(s)."
            )
        if fresh := not self._carries_on():
            self.target_name_ = rows.target_name
            self._learn_classes(rows.y)
        table, target, weights, _ = self._usable(rows)
        if not len(table):
            raise ValueError("No row has a target: y holds nothing but NaN or blanks.")
        self._learn_target(target, weights, fresh)
        if fresh:
            self.encoder_ = Encoder.learn(table, self._hints(table), target, weights)
            self._note_names()

    def _usable(self, rows: Rows) -> tuple[Table, Numbers, Numbers | None, int]:
        """The rows that have a target and a weight, and the number that have no target."""
        target, labelled = self._read_target(rows)
        kept = labelled if rows.weights is None else labelled & (rows.weights > 0)
        if not kept.all():
            rows, target = rows.take(np.flatnonzero(kept)), target[kept]
        return rows.table, target, rows.weights, len(labelled) - int(np.count_nonzero(labelled))

    def _examples(self, rows: Rows) -> Examples:
        table, target, weights, unlabelled = self._usable(rows)
        self.n_unlabelled_ += unlabelled
        examples = Examples(self._encode(table), *self._for_engine(target, weights))
        if examples.weights is None or examples.weights.all():
            return examples
        return subset(examples, examples.weights > 0)

    def _note_names(self) -> None:
        self.n_features_in_ = len(self.encoder_.columns)
        self.__dict__.pop("feature_names_in_", None)
        if self.encoder_.named:
            self.feature_names_in_ = np.array(list(self.encoder_.columns), object)

    def _in_memory(self, rows: Rows) -> Parts:
        return InMemory(self._examples(rows), self._seed, whole=self.optimizer is not None)

    def _begin(self, parts: Parts, kind: Callable[..., Course] = Course) -> Run:
        if self.n_unlabelled_:
            warnings.warn(f"Left out {self.n_unlabelled_:,} row(s) with no target.", stacklevel=3)
        wishes = self._wishes()
        course = kind(parts, wishes.members(), self._threads(), validated=self.optimizer is None)
        recipe = plan(wishes, self.encoder_, self._output_units(), parts.rows, bool(course.folds))
        run = Run(recipe, course, self._seed)
        if self._carries_on():
            shapes = [network.sizes for network in self.networks_]
            if shapes != [recipe.sizes] * recipe.members:
                raise ValueError(
                    "warm_start needs the same effort, optimizer and layers as before."
                )
            for member, network in zip(run.members, self.networks_, strict=True):
                member.start_from(network._model)
        return run

    def _complete(self, run: Run, after_round: Callable[[], None] = lambda: None) -> None:
        curves = run.curves
        bar = ProgressBar(run.recipe.epochs, self.verbose)
        try:
            while not run.finished():
                run.advance()
                after_round()
                bar.show(curves.epochs[-1], curves.validation_errors or curves.errors)
        finally:
            bar.close()
        self.networks_ = [Network.from_model(model) for model in run.models()]
        self.curves_ = curves

    def _carries_on(self) -> bool:
        return bool(self.warm_start) and self.__sklearn_is_fitted__()

    def _wishes(self) -> Wishes:
        return Wishes(**{field.name: getattr(self, field.name) for field in fields(Wishes)})

    def _hints(self, table: Table | None = None) -> Hints:
        """A column may be given by its position, if the table is at hand."""
        if not isinstance(self.columns, dict | None):
            raise TypeError(
                f"columns must be a dict such as {{'zip': 'category'}}, not {self.columns!r}"
            )
        names = dict(enumerate(table.columns if table else ()))
        kinds = {
            str(name) if str(name) in names.values() else names.get(name, str(name)): kind
            for name, kind in (self.columns or {}).items()
        }
        return Hints(kinds, self.decimal, self.day_first)

    def _threads(self) -> int:
        return settings.threads(self) or host.cores()

    def _matching(self, X: Any) -> Table:
        table = as_table(X)
        if not (table.named and self.encoder_.named) and len(table.columns) != self.n_features_in_:
            raise ValueError(
                f"X has {len(table.columns)} features, but {type(self).__name__} is expecting "
                f"{self.n_features_in_} features as input."
            )
        return table

    def _encode(self, X: Any) -> Numbers:
        return self.encoder_.encode(self._matching(X), self._hints())

    def _answers(self, inputs: Numbers) -> Numbers:
        rows, total = np.ascontiguousarray(inputs), np.zeros((len(inputs), self._output_units()))
        for network in self.networks_:
            total += network.predict(rows, settings.threads(self))
        return self._interpret(total / len(self.networks_))

    def _predict(self, X: Any) -> Numbers:
        check_is_fitted(self)
        parts = self.encoder_.encode_parts(self._matching(X), self._hints())
        return np.concatenate([np.empty((0, self._output_units())), *map(self._answers, parts)])
