"""Any of the five kinds of model, as scores, figures and the command line see it."""

from abc import ABC, abstractmethod
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from sklearn.utils.validation import check_is_fitted

from deltaprop import checks
from deltaprop.engine.embedding import WIDTH
from deltaprop.engine.layout import Numbers
from deltaprop.estimators.fitted import FittedMLP
from deltaprop.estimators.tabular import BaseTable
from deltaprop.network import Network
from deltaprop.rules.activations import Softmax, Threshold
from deltaprop.rules.losses import CrossEntropy
from deltaprop.tables import targets
from deltaprop.tables.columns import Column, Hints, Interpreter
from deltaprop.tables.encoding import IS_MISSING
from deltaprop.tables.rows import Rows
from deltaprop.tables.table import Table, as_table, quote


class Cases(NamedTuple):
    """Rows that have a target."""

    inputs: Numbers
    truth: Numbers  # each class's place, −1 for one that the model lacks; or [row, output]
    unlabelled: int = 0  # how many others there were

    def take(self, rows: Numbers | slice) -> "Cases":
        return Cases(self.inputs[rows], self.truth[rows])


class Subject(ABC):
    networks: list[Network]
    classes: Numbers | None
    names: list[str]  # of the columns that it was given
    named: bool
    places: dict[str, list[int]]  # the inputs of each column that it uses
    hints: Hints
    target_name: str | None = None

    def __init__(self, model: Any) -> None:
        self.model = model

    @property
    def network(self) -> Network:
        return self.networks[0]

    @abstractmethod
    def encode(self, table: Table) -> Numbers: ...

    @abstractmethod
    def answers(self, inputs: Numbers) -> Numbers:
        """[row, class] probabilities, or [row, output] values."""

    @abstractmethod
    def targets(self, truth: Numbers) -> Numbers:
        """As the network takes them."""

    @abstractmethod
    def unit_names(self) -> list[str]:
        """Of the network's first layer."""

    def textbook_rate(self) -> float | None:
        """The rate that a table model was given for SGD."""
        return self.model.rate if getattr(self.model, "optimizer", None) == "sgd" else None

    def outputs(self) -> int:
        """How many columns hold the truth."""
        return self.network.sizes[-1] if self.classes is None else 1

    def cases(self, X: Any, y: Any) -> Cases:
        table, columns = as_table(X), [y] if self.outputs() == 1 else np.asarray(y).T
        if self.classes is not None and np.ndim(y) == 2 and np.shape(y)[1] == len(self.classes):
            columns = [self.classes[np.argmax(y, axis=1)]]
        if len(columns) != self.outputs():
            raise ValueError(
                f"The model has {self.outputs()} outputs, but y has shape {np.shape(y)}."
            )
        given = [
            Rows.of(table, np.ravel(each) if np.ndim(each) == 2 else each).y for each in columns
        ]
        if self.classes is None:
            name = self.target_name or "y"
            truth = np.column_stack(
                [targets.read_values(v, name, table, self.hints) for v in given]
            )
            known = ~np.isnan(truth).any(axis=1)
        else:
            truth, known = targets.places_among(self.classes, given[0])
        return Cases(self.encode(table)[known], truth[known], int(np.count_nonzero(~known)))


def as_subject(model: Any, **hints: Any) -> Subject:
    if isinstance(model, BaseTable):
        return TableSubject(model, **hints)
    if isinstance(model, Network | FittedMLP):
        return PlainSubject(model, **hints)
    raise TypeError(f"This needs one of deltaprop's models, not a {type(model).__name__}.")


class TableSubject(Subject):
    def __init__(self, model: BaseTable, **hints: Any) -> None:
        super().__init__(model)
        check_is_fitted(model)
        self.networks, self.classes = model.networks_, getattr(model, "classes_", None)
        self.names, self.named = list(model.columns_), model.encoder_.named
        self.hints, self.target_name = replace(model._hints(), **hints), model.target_name_
        self.places = model.encoder_.places()

    def encode(self, table: Table) -> Numbers:
        return np.asarray(self.model.encoder_.encode(self.model._matching(table), self.hints))

    def answers(self, inputs: Numbers) -> Numbers:
        return np.asarray(self.model._answers(inputs))

    def targets(self, truth: Numbers) -> Numbers:
        return truth if self.classes is not None else self.model.scale_.standardise(truth)

    def unit_names(self) -> list[str]:
        names: list[str] = []
        for column, side, _, cells in self.model.encoder_.inputs:
            name = f"{column}, {side}" if side else column
            names += [f"{name} ({n + 1})" for n in range(WIDTH)] if cells else [name]
        return names

    def typical_inputs(self) -> Numbers:
        """Each number at its median, and no category in particular."""
        curves = [each.curve for each in self.model.encoder_.inputs]
        flags = [curve == IS_MISSING for curve in curves]
        return np.where(flags, 0, [curve(np.array(np.nan)) for curve in curves]).astype(np.float32)


class PlainSubject(Subject):
    """A `Network` or an MLP estimator: its columns are numbers, and go in as they are."""

    def __init__(self, model: Any, **hints: Any) -> None:
        super().__init__(model)
        network = model if isinstance(model, Network) else model.network_
        self.networks, self.classes = [network], getattr(model, "classes_", None)
        if network.activations[-1] == Softmax() and self.classes is None:
            self.classes = np.arange(network.sizes[-1])
        elif network.activations[-1] != Softmax() and network.sizes[-1] > 1:
            self.classes = None  # several labels at once, each scored like a value
        elif self.classes is None and (
            isinstance(network.loss, CrossEntropy) or isinstance(network.activations[-1], Threshold)
        ):
            self.classes = np.arange(2)
        self.named, self.hints = hasattr(model, "feature_names_in_"), Hints(**hints)
        width = network._model.inputs()
        self.names = (
            list(model.feature_names_in_) if self.named else [f"i{n + 1}" for n in range(width)]
        )
        self.places = {name: [place] for place, name in enumerate(self.names)}

    def encode(self, table: Table) -> Numbers:
        names = list(map(table.find, self.names) if self.named and table.named else table.columns)
        interpreter, columns = Interpreter(table, self.hints), []
        for name in names:
            columns.append(interpreter.read(name, Column("number", ""))[0])
            for row in np.flatnonzero(np.isnan(columns[-1]))[:1]:
                raise ValueError(
                    f"Column {quote(name)}, {table.where(row)}: this model needs a number."
                )
        return np.asarray(checks.as_inputs(self.network._model, np.column_stack(columns)))

    def answers(self, inputs: Numbers) -> Numbers:
        outputs = self.network.predict(inputs)
        binary = self.classes is not None and outputs.shape[1] == 1
        return np.hstack([1 - outputs, outputs]) if binary else outputs

    def targets(self, truth: Numbers) -> Numbers:
        return truth.reshape(len(truth), -1) if self.network.sizes[-1] == 1 else truth

    def unit_names(self) -> list[str]:
        return self.names if not self.network._model.embedded else []
