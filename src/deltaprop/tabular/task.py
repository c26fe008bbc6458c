"""What is to be learned from a table: the target, and the schema of the columns beside it."""

from typing import NamedTuple

import numpy as np

from deltaprop.support.arrays import Numbers
from deltaprop.tabular import targets
from deltaprop.tabular.hints import Hints
from deltaprop.tabular.rows import Rows
from deltaprop.tabular.schema import ANY_NUMBER, Column, Parser, Schema
from deltaprop.tabular.words import quote


class Task(NamedTuple):
    rows: Rows
    """Those that can be learned from, with classes' indices or values for `y`."""
    unlabelled: int
    classes: Numbers | None
    target: Column  # if it is a number
    schema: Schema

    @classmethod
    def of(cls, rows: Rows, classify: bool, hints: Hints) -> "Task":
        """`rows` are all, or a sample with every class."""
        classes = targets.find_classes(rows.y, hints) if classify else None
        target = ANY_NUMBER if classify else targets.read_values(rows, hints)[1]
        return cls.with_target(rows, hints, classes, target)

    @classmethod
    def with_target(
        cls,
        rows: Rows,
        hints: Hints,
        classes: Numbers | None,
        target: Column,
        schema: Schema | None = None,
    ) -> "Task":
        rows, unlabelled = usable(rows, classes, target, hints)
        if not len(rows.y):
            raise ValueError("No row has a target: y holds nothing but NaN or blanks.")
        return cls(
            rows, unlabelled, classes, target, schema or Parser(rows.table, hints).schema(rows.y)
        )


def usable(rows: Rows, classes: Numbers | None, target: Column, hints: Hints) -> tuple[Rows, int]:
    """The rows that have a target and a weight, as a task's are; and how many have no target."""
    truth, labelled = targets.read_truth(rows, classes, hints, target)
    if classes is not None and (unknown := labelled & (truth < 0)).any():
        raise ValueError(f"The model has no class {quote(rows.y[unknown.argmax()])}.")
    kept = labelled if rows.weights is None else labelled & (rows.weights > 0)
    return rows._replace(y=truth).where(kept), len(labelled) - int(np.count_nonzero(labelled))
