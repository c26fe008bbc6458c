"""What is to be learned from a table: the target, the schema beside it, and the loss."""

from dataclasses import replace
from typing import NamedTuple

from deltaprop.rules.losses import CrossEntropy, Loss, SquaredError
from deltaprop.support.arrays import Numbers
from deltaprop.tabular import targets
from deltaprop.tabular.encoder import Encoder
from deltaprop.tabular.ensemble import regression, size
from deltaprop.tabular.ensemble.model import TableModel
from deltaprop.tabular.ensemble.settings import Settings
from deltaprop.tabular.ensemble.threshold import as_threshold
from deltaprop.tabular.rows import Rows
from deltaprop.tabular.schema import ANY_NUMBER, Column, Parser, Schema


class Task(NamedTuple):
    settings: Settings
    rows: Rows  # those that can be learned from, with classes' indices or values for `y`
    unlabelled: int
    classes: Numbers | None
    target: Column  # if it is a number
    schema: Schema
    earlier: TableModel | None

    @classmethod
    def of(
        cls, settings: Settings, rows: Rows, classify: bool, earlier: TableModel | None = None
    ) -> "Task":
        """`rows` are all, or a sample with every class. A warm start has an `earlier` model."""
        settings.check()
        if len(rows.y) < 2:
            raise ValueError(f"Learning takes 2 rows or more, but X has {len(rows.y)} sample(s).")
        hints = settings.hints(rows.table)
        if earlier:
            rows = rows._replace(table=earlier.aligned(rows.table))
            classes, target = earlier.classes, earlier.target_column
        elif classify:
            classes, target = targets.find_classes(rows.y, hints), ANY_NUMBER
        else:
            classes, target = None, targets.read_values(rows, hints)[1]
        rows, unlabelled = targets.usable(rows, classes, target, hints)
        if not len(rows.y):
            raise ValueError("No row has a target: y holds nothing but NaN or blanks.")
        as_threshold(settings.threshold, classes)
        schema = earlier.encoder.columns if earlier else Parser(rows.table, hints).schema(rows.y)
        return cls(settings, rows, unlabelled, classes, target, schema, earlier)

    def loss(self) -> Loss:
        settings = self.settings
        if self.classes is not None:
            if settings.optimizer == "lm":
                raise ValueError("The optimizer 'lm' is for numbers. For classes, use 'adam'.")
            if settings.loss is not None:
                raise ValueError("A loss can be chosen only for a target that is a number.")
            return CrossEntropy()
        if settings.loss is not None:
            return regression.as_regression_loss(settings.loss)
        if self.earlier:
            return self.earlier.networks[0].loss
        return SquaredError() if settings.textbook() else regression.usual_loss(self.rows)

    def untrained_model(self, rows: Rows, loss: Loss) -> TableModel:
        """With its encoding learned from these of the task's rows."""
        settings, scale = self.settings, None
        if self.classes is None:
            regression.check_targets(self.rows, loss)
            regression.warn_of_far_target(self.rows, loss)
            scale = regression.Scale.learn(rows, loss)
        if self.earlier:
            return replace(self.earlier, settings=settings, networks=[], mixture=(), intervals=None)
        parser = Parser(rows.table, settings.hints())
        encoder = Encoder.learn(parser, self.schema, rows.weights, settings.optimizer != "lm")
        if settings.max_bytes and not size.leaves_room(encoder, settings.max_bytes):
            encoder = Encoder.learn(parser, self.schema, rows.weights, embed_numbers=False)
        return TableModel(settings, encoder, rows.target_name, self.classes, scale, self.target)
