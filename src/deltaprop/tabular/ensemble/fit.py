"""The sequence of a table fit, whether its rows are in memory, in files or on a cluster."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import IO, Any, NamedTuple, Protocol

import numpy as np

from deltaprop.cpu import Examples
from deltaprop.network import Network
from deltaprop.network.callbacks import Callback
from deltaprop.rules.losses import Loss
from deltaprop.support.arrays import Numbers
from deltaprop.support.warning import warn
from deltaprop.tabular.ensemble import mixture, regression, size
from deltaprop.tabular.ensemble.intervals import Intervals
from deltaprop.tabular.ensemble.member import Member
from deltaprop.tabular.ensemble.model import TableModel
from deltaprop.tabular.ensemble.parts import InMemory, Part, Parts, distinct_rows
from deltaprop.tabular.ensemble.recipe import (
    LARGEST_FOLD,
    fold_share,
    member_count,
    other_kinds,
    plan,
)
from deltaprop.tabular.ensemble.run import Run
from deltaprop.tabular.ensemble.spill import Records, Spill
from deltaprop.tabular.ensemble.task import Task
from deltaprop.tabular.rows import Rows
from deltaprop.tabular.splits import FEWEST_ROWS, NO_FOLD, Folds, Splitter
from deltaprop.tabular.table import some_rows
from deltaprop.tabular.targets import usable
from deltaprop.tabular.words import listing, quote

NONE_HELD = Folds(np.array(NO_FOLD))


class Preparation(NamedTuple):
    """From any rows of the table to what the members learn from. It travels to a cluster."""

    model: TableModel
    loss: Loss
    class_factors: Numbers | None
    holdout: Folds
    folds: Folds = NONE_HELD

    def usable(self, rows: Rows) -> tuple[Rows, int]:
        model = self.model
        return usable(rows, model.classes, model.target_column, model.settings.hints())

    def weighed(self, rows: Rows) -> Rows:
        if self.class_factors is None:
            return rows
        weights = self.class_factors[rows.y] * (1.0 if rows.weights is None else rows.weights)
        return rows._replace(weights=weights).where(weights > 0)

    def examples(self, rows: Rows) -> Examples:
        if self.model.scale:
            regression.check_targets(rows, self.loss)
        inputs = self.model.encode(rows.table, training=True)
        return Examples(inputs, self.model.targets(rows.y), rows.weights)

    def records(self, rows: Rows) -> tuple[Numbers, int]:
        """Of a stretch of a table that is not held whole; and how many rows have no target."""
        rows, unlabelled = self.usable(rows)
        rows = self.weighed(rows.where(self.holdout.of(rows) == NO_FOLD))
        part = Part(self.examples(rows), self.folds.of(rows))
        return Records.like(part.examples).pack(part), unlabelled


class Source(Protocol):
    """A table of which a fit is given only a sample."""

    rows: int

    def parts(self, preparation: Preparation, records: Records, seed: int) -> tuple[Parts, int]:
        """All its rows, and how many have no target."""


@dataclass
class Streamed:
    stretches: Callable[[], Iterable[Rows]]
    rows: int
    temporary_file: Callable[[], IO[bytes]]

    def parts(self, preparation: Preparation, records: Records, seed: int) -> tuple[Parts, int]:
        counts = []

        def packed() -> Iterator[Numbers]:
            for stretch, unlabelled in map(preparation.records, self.stretches()):
                counts.append(unlabelled)
                yield stretch

        return Spill(self.temporary_file(), packed(), records, self.rows, seed), sum(counts)


class Fit:
    """Making one learns the encoding and plans the `run`, and `complete` gives the model.

    No other model is changed. The rows in `holdout` play no part. With `validation` rows, those
    judge every member; otherwise the `splitter` gives each a fold of its own.
    """

    def __init__(
        self,
        task: Task,
        random: np.random.RandomState,
        splitter: Splitter,
        *,
        source: Source | None = None,
        holdout: Folds = NONE_HELD,
        validation: Rows | None = None,
    ) -> None:
        settings, seed = task.settings, int(random.randint(2**31))
        rows = task.rows.where(holdout.marks == NO_FOLD)
        loss = task.loss()
        factors = _class_factors(settings.class_weight, task.classes, rows)
        model = task.untrained_model(rows, loss)
        preparation = Preparation(model, loss, factors, holdout)
        examples = preparation.examples(rows := preparation.weighed(rows))
        holds_back = not settings.textbook() and validation is None
        if not (source or settings.textbook()) and (few := distinct_rows(examples)):
            holds_back &= len(rows.y) <= 3 * len(few[0])  # or else they are learned by heart
            rows, examples = rows.take(few[0]), examples.subset(few[0])._replace(weights=few[1])

        total = source.rows if source else len(rows.y)
        count = member_count(settings, total)
        if settings.max_bytes:
            usual = plan(settings, model.encoder, model.outputs(), total, loss, True)
            shrunk, count = size.shrink(usual, count, model.encoder, settings)
            settings = replace(settings, hidden_layer_sizes=shrunk.sizes[1:-1])
        folds = Folds(np.full(len(rows.y), NO_FOLD))
        if holds_back and len(rows.y) >= FEWEST_ROWS:
            folds = splitter.folds(rows, count, fold_share(count, len(rows.y)), seed)
        members_folds, held = _members_folds(folds.marks, count, examples)
        if validation is not None:
            validation = preparation.weighed(preparation.usable(validation)[0])
            if not len(validation.y):
                raise ValueError("No row of y_val has a target.")
            held = [preparation.examples(validation)] * count

        self._whole = Part(examples, folds.marks)
        parts: Parts = InMemory(self._whole, seed, cut=not settings.textbook())
        unlabelled = task.unlabelled
        if source:
            preparation = preparation._replace(folds=folds)
            parts, unlabelled = source.parts(preparation, Records.like(examples), seed)
        if unlabelled:
            warn(f"Left out {unlabelled:,} row(s) with no target.")

        recipe = plan(settings, model.encoder, model.outputs(), parts.rows, loss, bool(held))
        mixed = held and not settings.textbook()
        self.others = other_kinds(recipe, settings, model.encoder, parts.rows) if mixed else []
        members = [Member(recipe, seed + rank, fold) for rank, fold in enumerate(members_folds)]
        self._earlier = task.earlier.networks if task.earlier else []
        fitting = (mixture.of_kind(self._earlier[:1], each) for each in (recipe, *self.others))
        if self._earlier and not any(fitting):
            raise ValueError(
                "warm_start needs the same effort, optimizer, layers and link as before."
            )
        mixture.start_from(self._earlier, members)
        self._distinct = len(set(members_folds))  # of the members' folds; the first are all of them
        baseline = regression.baseline(loss, examples) if model.scale else 1.0
        self.model = replace(model, unlabelled=unlabelled)
        self.run = Run(recipe, parts, members, held, baseline)

    def complete(self, *callbacks: Callback) -> TableModel:
        run, settings = self.run, self.model.settings
        kinds = [list(map(Network.from_model, run.train(callbacks, settings.verbose)))]
        kinds += [
            mixture.train_beside(run, each, self._whole, self._earlier) for each in self.others
        ]
        shares, model = np.ones(1), replace(self.model, curves=run.curves)
        if run.folds and (self.others or model.scale):
            folds = run.folds[: self._distinct]
            held = _joined(folds)
            outputs = [mixture.held_back_outputs(kind, folds) for kind in kinds]
            shares = mixture.choose_shares(outputs, held, run.recipe.loss)
        kept = [(kind, share) for kind, share in zip(kinds, shares.tolist(), strict=True) if share]
        model = replace(
            model,
            networks=[network for kind, _ in kept for network in kind],
            mixture=tuple(share / len(kind) for kind, share in kept for _ in kind),
        )
        if (scale := model.scale) is None:
            return model
        if isinstance(run.recipe.loss, regression.OF_THE_MEAN) and not settings.textbook():
            weight, *totals = run.parts.total(partial(_totals, model)).tolist()
            model = replace(model, scale=scale.levelled(*(each / weight for each in totals)))
        if not run.folds:
            return model
        predictions = model.restore(np.stack(outputs, axis=-1) @ shares)[:, 0]
        misses = scale.mean + scale.spread * np.ravel(held.targets).astype(float) - predictions  # type: ignore[arg-type]
        misses *= mixture.ensemble_gain(model, len(run.members), folds[0].inputs, misses)
        plain = held.inputs[:, : kinds[0][0].model.plain_inputs()]
        return replace(model, intervals=Intervals.learn(plain, predictions, misses))


def _joined(folds: list[Examples]) -> Examples:
    arrays = zip(*(fold[:3] for fold in folds), strict=True)
    return Examples(*(None if each[0] is None else np.concatenate(each) for each in arrays))


def _members_folds(
    marks: Numbers, count: int, examples: Examples
) -> tuple[list[Any], list[Examples]]:
    """Each member's fold or None, and its examples. With few groups, members share a fold."""
    filled = np.unique(marks[marks != NO_FOLD]).tolist() or [None]
    folds = [filled[rank % len(filled)] for rank in range(count)]
    held = [np.flatnonzero(marks == fold) for fold in folds if fold is not None]
    return folds, [examples.subset(rows[some_rows(len(rows), LARGEST_FOLD)]) for rows in held]


def _totals(model: TableModel, part: Part) -> Numbers:
    """Of a part's weights, its answers and its standardised targets."""
    inputs, targets, weights, _ = part.examples.subset(slice(None))
    weights = np.ones(len(inputs)) if weights is None else weights
    answered, wanted = weights @ model.answers(inputs), weights @ np.asarray(targets)
    return np.hstack([weights.sum(), answered, wanted])


def _class_factors(choice: Any, classes: Numbers | None, rows: Rows) -> Numbers | None:
    if classes is not None and len(classes) < 2:
        raise ValueError(f"The target has only one class, {quote(classes[0])}.")
    if classes is None or choice is None:
        return None
    totals = np.bincount(rows.y, rows.weights, len(classes))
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
