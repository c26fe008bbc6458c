"""A fitted table model. The Table estimators wrap one; the commands use it as it is, and so need
not wait for scikit-learn to be imported."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from deltaprop.network import Network
from deltaprop.network.history import History
from deltaprop.support.arrays import Numbers
from deltaprop.tabular.encoder import Encoder
from deltaprop.tabular.ensemble.regression import Scale
from deltaprop.tabular.ensemble.settings import Settings
from deltaprop.tabular.schema import Column
from deltaprop.tabular.table import Table


@dataclass
class Curves(History):
    """An ensemble's history, with an entry for each round.

    `errors` are the first member's, on rows that it learns from, and `validation_errors` the
    members' mean, each on its own fold. They are the mean squared errors of probabilities, or for a
    number the loss as a share of a constant answer's.
    """

    epochs: list[float] = field(default_factory=list)
    best: int = -1
    """The round whose weights were kept."""

    @classmethod
    def of(cls, converged: bool, **fields: Any) -> "Curves":
        return cls(**fields, stopped_by="target_error" if converged else "epochs")

    def stored(self) -> dict[str, Any]:
        """What `of` takes."""
        names = "epochs", "errors", "validation_errors", "best", "converged"
        return {name: getattr(self, name) for name in names}


@dataclass(frozen=True)
class TableModel:
    """It has either `classes`, or the `scale` of a target that is a number."""

    settings: Settings
    encoder: Encoder
    target_name: str | None
    classes: Numbers | None
    scale: Scale | None
    target_column: Column  # if the target is a number
    networks: list[Network] = field(default_factory=list)
    curves: Curves = field(default_factory=Curves)
    unlabelled: int = 0  # rows that were left out for want of a target

    @property
    def kind(self) -> str:
        return "TableRegressor" if self.classes is None else "TableClassifier"

    def outputs(self) -> int:
        return 1 if self.classes is None else len(self.classes)

    def encode(self, table: Table, training: bool = False) -> Numbers:
        """The networks' inputs."""
        return self.encoder.encode(self.aligned(table), self.settings.hints(), training)

    def targets(self, truth: Numbers) -> Numbers:
        """Classes' indices, or values, as the networks take them."""
        if self.scale is None:
            return truth
        return self.scale.standardise(truth).astype(np.float32).reshape(-1, 1)

    def answers(self, inputs: Numbers) -> Numbers:
        """[row, class] probabilities, or a column of values in the target's units."""
        rows = np.ascontiguousarray(inputs)
        threads = self.settings.threads()
        return self.combine(network.predict(rows, threads) for network in self.networks)

    def combine(self, outputs: Iterable[Numbers]) -> Numbers:
        """The answers, from each network's outputs."""
        mean: Any = sum(each.astype(np.float64) for each in outputs) / len(self.networks)
        if self.scale is None:
            return np.asarray(mean / mean.sum(axis=1, keepdims=True))
        return np.asarray(self.scale.restore(mean))

    def predict(self, table: Table) -> Numbers:
        parts = self.encoder.encode_parts(self.aligned(table), self.settings.hints())
        return np.concatenate([np.empty((0, self.outputs())), *map(self.answers, parts)])

    def aligned(self, table: Table) -> Table:
        """The columns that it uses, under its own names. They are matched by position unless both
        sides have names."""
        names = self.encoder.columns
        if table.named and self.encoder.named:
            found = {name: table.find(name) for name in self.encoder.used()}
        elif len(table.columns) == len(names):
            found = dict(zip(names, table.columns, strict=True))
        else:
            raise ValueError(
                f"X has {len(table.columns)} features, but {self.kind} is expecting {len(names)} "
                "features as input."
            )
        return replace(table, columns={name: table.columns[found[name]] for name in found})


def unwrapped(model: Any) -> Any:
    """A Table estimator's `TableModel`, or any other model as it is."""
    return model._table_model() if hasattr(type(model), "_table_model") else model
