"""What both table estimators do: type the columns, encode them, and train an ensemble on them."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import fields
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.utils import check_random_state
from sklearn.utils.validation import check_is_fitted

from deltaprop import checks
from deltaprop.engine import host
from deltaprop.engine.examples import Examples
from deltaprop.engine.layout import Numbers
from deltaprop.ensemble.course import Course, InMemory, subset
from deltaprop.ensemble.recipe import Wishes, plan
from deltaprop.ensemble.run import Run
from deltaprop.estimators import settings
from deltaprop.network import Network
from deltaprop.progress import ProgressBar
from deltaprop.tables import targets
from deltaprop.tables.columns import Column, Hints
from deltaprop.tables.encoding import Encoder
from deltaprop.tables.table import Table, as_table


class BaseTable(BaseEstimator, ABC):  # type: ignore[misc]
    """A fit has three stages, so that other doors can bring their own course, or keep checkpoints:
    `_prepare` learns the columns, `_begin` plans a run, and `_complete` sees it through."""

    encoder_: Encoder
    networks_: list[Network]

    def _keep(self, arguments: dict[str, Any]) -> None:
        self.__dict__.update({name: value for name, value in arguments.items() if name != "self"})

    @abstractmethod
    def _read_target(self, y: Numbers, table: Table, learning: bool) -> tuple[Numbers, Numbers]:
        """Each row's class, by its place, or its value; and whether it has one."""

    @abstractmethod
    def _learn_target(self, target: Numbers, weights: Numbers | None) -> None: ...

    @abstractmethod
    def _output_units(self) -> int: ...

    @abstractmethod
    def _for_engine(self, target: Numbers) -> Numbers: ...

    def _weigh(self, target: Numbers, weights: Numbers | None) -> Numbers | None:
        return weights

    @property
    def columns_(self) -> dict[str, Column]:
        return dict(self.encoder_.columns)

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Rows without a target are left out, with a warning that counts them."""
        with self._all_or_nothing():
            self._complete(self._begin(self._in_memory(self._prepare(X, y, sample_weight))))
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

    def _prepare(self, X: Any, y: Any, sample_weight: Any) -> Examples:
        self._wishes()
        self._seed = int(check_random_state(self.random_state).randint(2**31))
        table, fresh = as_table(X), not self._carries_on()
        if len(table) < 2:
            raise ValueError(f"Learning takes at least 2 rows, but X has {len(table)} sample(s).")
        target, kept = self._read_target(targets.as_vector(y, table), table, learning=fresh)
        self.n_unlabelled_ = targets.count_unlabelled(kept)
        weights = None
        if sample_weight is not None:
            checks.as_weights(sample_weight, len(table))
            weights = np.asarray(sample_weight, np.float64)
            kept &= weights > 0
        if not kept.all():
            rows = np.flatnonzero(kept)
            table, target = table.take(rows), target[rows]
            weights = None if weights is None else weights[rows]
        if fresh:
            self._learn_target(target, weights)
            self.encoder_ = Encoder.learn(table, self._hints(table), target, weights)
            self.target_name_ = None if getattr(y, "name", None) is None else str(y.name)
            self._note_names()
        examples = Examples(
            self._encode(table), self._for_engine(target), self._weigh(target, weights)
        )
        return _without_weightless(examples)

    def _note_names(self) -> None:
        self.n_features_in_ = len(self.encoder_.columns)
        self.__dict__.pop("feature_names_in_", None)
        if self.encoder_.named:
            self.feature_names_in_ = np.array(list(self.encoder_.columns), object)

    def _in_memory(self, examples: Examples) -> Course:
        members = len(self.networks_) if self._carries_on() else self._wishes().members()
        return InMemory(examples, members, self._seed, self._threads(), self.optimizer is not None)

    def _begin(self, course: Course) -> Run:
        recipe = plan(
            self._wishes(), self.encoder_, self._output_units(), course.rows, bool(course.folds)
        )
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

    def _complete(self, run: Run, after_round: Callable[[Run], None] = lambda run: None) -> None:
        curves = run.curves
        bar = ProgressBar(run.recipe.epochs, self.verbose)
        try:
            while not run.finished():
                run.advance()
                after_round(run)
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
        names = dict(enumerate(table.columns if table and not table.named else ()))
        kinds = {names.get(name, str(name)): kind for name, kind in (self.columns or {}).items()}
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

    def _mean_outputs(self, inputs: Numbers) -> Numbers:
        rows, total = np.ascontiguousarray(inputs), np.zeros((len(inputs), self._output_units()))
        for network in self.networks_:
            total += network.predict(rows, settings.threads(self))
        return total / len(self.networks_)

    def _outputs(self, X: Any) -> Numbers:
        check_is_fitted(self)
        parts = self.encoder_.encode_parts(self._matching(X), self._hints())
        return np.concatenate(
            [np.empty((0, self._output_units())), *map(self._mean_outputs, parts)]
        )


def _without_weightless(examples: Examples) -> Examples:
    if examples.weights is None or examples.weights.all():
        return examples
    if not examples.weights.any():
        raise ValueError("Every row that has a target has a weight of zero.")
    return subset(examples, examples.weights > 0)
