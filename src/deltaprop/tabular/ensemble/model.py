"""A fitted table model. The Table estimators wrap one; the commands use it as it is, and so need
not wait for scikit-learn to be imported."""

import math
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from deltaprop.documents import Document, require
from deltaprop.documents.first_tables import migrate
from deltaprop.documents.values import Packer, Unpacker
from deltaprop.network import Network
from deltaprop.network.description import Description
from deltaprop.network.history import History
from deltaprop.rules.rule import POSITIVE, whole_number
from deltaprop.support.arrays import Numbers
from deltaprop.tabular.document import pack_column, pack_encoder, unpack_column, unpack_encoder
from deltaprop.tabular.encoder import Encoder
from deltaprop.tabular.ensemble.intervals import Intervals
from deltaprop.tabular.ensemble.regression import Scale
from deltaprop.tabular.ensemble.settings import Settings
from deltaprop.tabular.ensemble.threshold import Threshold, as_threshold, decide
from deltaprop.tabular.one_row import RowReader
from deltaprop.tabular.schema import Column
from deltaprop.tabular.splits import FEWEST_ROWS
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
    mixture: tuple[float, ...] = ()  # each network's share of the answer, if they differ
    intervals: Intervals | None = None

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
        rows, threads = np.ascontiguousarray(inputs), self.settings.threads()
        return self.combine(each.predict(inputs_of(each, rows), threads) for each in self.networks)

    def answer_row(self, row: dict[Any, Any]) -> Numbers | None:
        """As `predict` would, but many times sooner; or None if the row needs the parser."""
        if (inputs := self._row_reader.read(row)) is None:
            return None
        outputs: Any = [run(inputs[:, :count], depth) for run, count, depth in self._row_calls]
        return self.restore(np.dot([self.shares()], np.concatenate(outputs)))

    @cached_property
    def _row_reader(self) -> RowReader:
        return RowReader(self.encoder)

    @cached_property
    def _row_calls(self) -> list[tuple[Any, int, int]]:
        return [(n.predictor.outputs, n.model.inputs(), len(n.activations)) for n in self.networks]

    def shares(self) -> tuple[float, ...]:
        count = len(self.networks)
        return self.mixture if len(self.mixture) == count else (1 / count,) * count

    def combine(self, outputs: Iterable[Numbers]) -> Numbers:
        """The answers, from each network's outputs."""
        pairs = zip(outputs, self.shares(), strict=True)
        return self.restore(sum(each * np.float64(share) for each, share in pairs))

    def restore(self, mean: Any) -> Numbers:
        """The answers, from the weighted mean of the networks' outputs."""
        if self.scale is None:
            return np.asarray(mean / mean.sum(axis=1, keepdims=True))
        return np.asarray(self.scale.restore(mean))

    def decide(self, answers: Numbers) -> Numbers:
        """Each row's class, by its index."""
        return decide(answers, self.threshold())

    def threshold(self) -> Threshold | None:
        return as_threshold(self.settings.threshold, self.classes)

    def interval(self, inputs: Numbers, coverage: float) -> Numbers:
        """[row, 2]: the low and the high end."""
        if self.scale is None:
            raise ValueError("Intervals are for a target that is a number.")
        if self.intervals is None:
            raise ValueError(
                "This model has no intervals: it is from version 0.1, or it held no rows back. "
                f"Train it again, on {FEWEST_ROWS} rows or more and without naming an optimizer."
            )
        ends = self.intervals.around(self.answers(inputs)[:, 0], inputs, coverage)
        return ends if self.scale.signed else np.maximum(ends, 0)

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

    def __describe__(self) -> Description:
        names = list(self.encoder.columns) if self.encoder.named else None
        return Description(
            self.kind, self.pack, self.networks, self.classes, False, names, self.curves, self
        )

    def pack(self, packer: Packer) -> Document:
        members = enumerate(self.networks)
        return {
            "kind": self.kind,
            "parameters": packer.pack_each(vars(self.settings)),
            "target": self.target_name,
            "classes": packer.pack(self.classes),
            "scale": self.scale and packer.pack_each(self.scale._asdict()),
            "target_column": pack_column(self.target_column),
            "unlabelled": self.unlabelled,
            "encoder": pack_encoder(self.encoder),
            "networks": [network.pack(packer, f"member.{n}.") for n, network in members],
            "curves": packer.pack_each(self.curves.stored()),
            "mixture": list(self.shares()),
            "intervals": self.intervals and self.intervals.pack(packer),
        }

    @classmethod
    def unpack(cls, document: Document, unpacker: Unpacker) -> Self:
        document = migrate(document) if unpacker.version == 1 else document
        members = enumerate(document["networks"])
        scale = document["scale"]
        model = cls(
            Settings(**unpacker.unpack_each(document["parameters"])),
            unpack_encoder(document["encoder"]),
            document["target"],
            unpacker.unpack(document["classes"]),
            None if scale is None else _scale(**unpacker.unpack_each(scale)),
            unpack_column(**document["target_column"]),
            [Network.unpack(each, unpacker, f"member.{n}.") for n, each in members],
            Curves.of(**unpacker.unpack_each(document["curves"])),
            whole_number("unlabelled", document["unlabelled"], least=0),
            tuple(POSITIVE.check("A network's share", share) for share in document["mixture"]),
            document["intervals"] and Intervals.unpack(document["intervals"], unpacker),
        )
        require(model.target_column.kind == "number", "the target's column is not of numbers")
        require(model.kind == document["kind"], "the target does not fit the kind")
        require(model.classes is None or model.classes.ndim == 1, "the classes are not a list")
        require(model.networks and (model.classes is None) != (scale is None), "a part is missing")
        model.settings.hints()  # each refuses what prediction could not use
        model.settings.threads()
        model.threshold()
        cells = [each.cells for each in model.encoder.inputs]
        for member in (network.model for network in model.networks):
            grids = [0] * member.plain_inputs() + [grids[0].cells for grids in member.embedded]
            require(grids == cells[: len(grids)], "the columns do not fit the networks")
            require(member.sizes[-1] == model.outputs(), "the outputs do not fit the target")
        return model


def inputs_of(network: Network, inputs: Numbers) -> Numbers:
    """A network without embeddings of numbers leaves out the last of a table model's inputs."""
    return inputs[:, : network.model.inputs()]


def _scale(mean: float, spread: float, signed: bool) -> Scale:
    require(math.isfinite(mean + spread), "the target's scale is not finite")
    return Scale(float(mean), float(spread), bool(signed))
