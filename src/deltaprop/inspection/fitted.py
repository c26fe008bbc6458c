"""Any of the five kinds of model, as scores, figures and the command line see it."""

from abc import ABC, abstractmethod
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from deltaprop.estimators.describing import describe_any
from deltaprop.graph.embedding import WIDTH
from deltaprop.network import Network, checks
from deltaprop.network.description import Description
from deltaprop.rules.activations import Softmax, Threshold
from deltaprop.rules.losses import CrossEntropy
from deltaprop.support.arrays import Numbers
from deltaprop.tabular.ensemble.model import TableModel
from deltaprop.tabular.frames import as_table
from deltaprop.tabular.hints import Hints
from deltaprop.tabular.rows import Rows
from deltaprop.tabular.schema import ANY_NUMBER, Parser
from deltaprop.tabular.table import Table
from deltaprop.tabular.targets import read_truth
from deltaprop.tabular.words import quote


class Cases(NamedTuple):
    """Rows that have a target."""

    inputs: Numbers
    truth: Numbers  # each class's index, −1 for one that the model lacks; or [row, output]
    unlabelled: int = 0  # how many others there were

    def take(self, rows: Numbers | slice) -> "Cases":
        return Cases(self.inputs[rows], self.truth[rows])


class FittedModel(ABC):
    networks: list[Network]
    output_units: int
    classes: Numbers | None
    names: list[str]  # of the columns that it was given
    named: bool
    inputs_by_column: dict[str, list[int]]  # the inputs of each column that it uses
    hints: Hints
    target_name: str | None = None
    target_column = ANY_NUMBER  # of the target
    record: Any = None  # of its training, if it keeps one: what `learning_curves` takes

    @property
    def network(self) -> Network:
        return self.networks[0]

    @abstractmethod
    def encode(self, table: Table) -> Numbers: ...

    @abstractmethod
    def answers(self, inputs: Numbers) -> Numbers:
        """[row, class] probabilities, or [row, output] values."""

    @abstractmethod
    def combine(self, outputs: list[Numbers]) -> Numbers:
        """The answers, from each network's outputs."""

    @abstractmethod
    def targets(self, truth: Numbers) -> Numbers:
        """As the network takes them."""

    @abstractmethod
    def unit_names(self) -> list[str]:
        """Of the network's first layer."""

    def decide(self, answers: Numbers) -> Numbers:
        """Each row's class, by its index."""
        return np.asarray(answers.argmax(axis=1))

    def outputs(self) -> int:
        """How many columns hold the truth."""
        return self.output_units if self.classes is None else 1

    def cases(self, X: Any, y: Any) -> Cases:
        table, truths = as_table(X), []
        known = np.ones(len(table), bool)
        for column in self._target_columns(y):
            rows = Rows.of(table, column)._replace(target_name=self.target_name)
            truth, labelled = read_truth(rows, self.classes, self.hints, self.target_column)
            truths.append(truth)
            known &= labelled
        truth = np.column_stack(truths) if self.classes is None else truths[0]
        return Cases(self.encode(table)[known], truth[known], int(np.count_nonzero(~known)))

    def _target_columns(self, y: Any) -> list[Any]:
        if np.ndim(y) == 2 and self.classes is not None and np.shape(y)[1] == len(self.classes):
            return [self.classes[np.argmax(y, axis=1)]]
        columns = list(np.asanyarray(y).T) if np.ndim(y) == 2 else [y]
        if len(columns) != self.outputs():
            raise ValueError(
                f"y has {len(columns)} column(s), but this model needs {self.outputs()}."
            )
        return columns


def as_fitted(model: Any, **hints: Any) -> FittedModel:
    """The `hints` and a threshold replace the model's own; markers of missing values are added."""
    description = describe_any(model)
    if (table := description.table) is None:
        if "threshold" in hints:
            raise ValueError("A threshold is for a table model.")
        return FittedNetwork(description, Hints(**hints))
    if "missing" in hints:
        hints["missing"] = [*(table.settings.missing or ()), *hints["missing"]]
    return FittedTable(replace(table, settings=replace(table.settings, **hints)))


class FittedTable(FittedModel):
    def __init__(self, model: TableModel) -> None:
        model.threshold()  # is refused now, if it must be
        self.model, self.record = model, model.curves
        self.networks, self.classes = model.networks, model.classes
        self.names = list(model.encoder.columns)
        self.named = model.encoder.named
        self.inputs_by_column = model.encoder.inputs_by_column()
        self.output_units = model.outputs()
        self.hints = model.settings.hints()
        self.target_name, self.target_column = model.target_name, model.target_column

    def encode(self, table: Table) -> Numbers:
        return self.model.encode(table)

    def answers(self, inputs: Numbers) -> Numbers:
        return self.model.answers(inputs)

    def combine(self, outputs: list[Numbers]) -> Numbers:
        return self.model.combine(outputs)

    def decide(self, answers: Numbers) -> Numbers:
        return self.model.decide(answers)

    def targets(self, truth: Numbers) -> Numbers:
        return self.model.targets(truth)

    def unit_names(self) -> list[str]:
        names: list[str] = []
        for column, feature, _, cells in self.model.encoder.inputs:
            name = f"{column}, {feature}" if feature else column
            names += [f"{name} ({n + 1})" for n in range(WIDTH)] if cells else [name]
        return names[: self.network.sizes[0]]


class FittedNetwork(FittedModel):
    """A `Network` or an MLP estimator: its columns are numbers, and go in as they are."""

    def __init__(self, description: Description, hints: Hints) -> None:
        (network,), names = description.networks, description.feature_names
        self.networks, self.hints, self.record = [network], hints, description.record
        self.output_units = network.sizes[-1]
        self.classes = _classes_of(network, description.classes)
        self.named = names is not None
        numbered = (f"i{n + 1}" for n in range(network.model.inputs()))
        self.names = list(numbered if names is None else names)
        self.inputs_by_column = {name: [position] for position, name in enumerate(self.names)}

    def encode(self, table: Table) -> Numbers:
        names = list(map(table.find, self.names) if self.named and table.named else table.columns)
        parser = Parser(table, self.hints)
        columns = []
        for name in names:
            columns.append(parser.read(name, ANY_NUMBER)[0])
            if (missing := np.isnan(columns[-1])).any():
                where = table.where(int(missing.argmax()))
                raise ValueError(f"Column {quote(name)}, {where}: this model needs a number.")
        return np.asarray(checks.as_inputs(self.network.model, np.column_stack(columns)))

    def answers(self, inputs: Numbers) -> Numbers:
        return self.combine([self.network.predict(inputs)])

    def combine(self, outputs: list[Numbers]) -> Numbers:
        (own,) = outputs
        binary = self.classes is not None and own.shape[1] == 1
        return np.hstack([1 - own, own]) if binary else own

    def targets(self, truth: Numbers) -> Numbers:
        return truth.reshape(len(truth), -1) if self.output_units == 1 else truth

    def unit_names(self) -> list[str]:
        return self.names if not self.network.model.embedded else []


def _classes_of(network: Network, labels: Numbers | None) -> Numbers | None:
    """An estimator's labels, or else numbers, if the outputs choose one class among several."""
    output, count = network.activations[-1], network.sizes[-1]
    if output == Softmax():
        return np.arange(count) if labels is None else labels
    if count > 1:
        return None  # values; or several labels at once, each scored like a value
    decides = isinstance(network.loss, CrossEntropy) or isinstance(output, Threshold)
    return np.arange(2) if decides and labels is None else labels
