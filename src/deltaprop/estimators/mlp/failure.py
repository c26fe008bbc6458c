"""Telling a model that has learned from one that never got started, or that blew up."""

import numpy as np

from deltaprop.cpu import Examples, Predictor
from deltaprop.graph.model import Model
from deltaprop.network.callbacks import Snapshot
from deltaprop.rules.losses import CrossEntropy

FEWEST_ROWS, MOST_ROWS = 10, 10_000
LEAST_GAIN = 0.02
SAMPLED_ROWS = 32


def no_better_than_constant(predictor: Predictor, examples: Examples, threads: int | None) -> bool:
    """Paired with the wrong rows, any model's outputs do no better than the best constant. So a
    model that does no better with the right rows is no better than that constant either."""
    random = np.random.default_rng(0)
    count = examples.size()
    inputs, targets, weights, _ = examples
    if targets is None or count <= FEWEST_ROWS or (targets == targets[0]).all():
        return False
    rows = random.choice(count, min(count, MOST_ROWS), replace=False)
    mixed = random.permutation(count)
    right = Examples(inputs, targets, weights, rows)
    wrong = Examples(inputs, targets[mixed], None if weights is None else weights[mixed], rows)
    return predictor.error(right, threads) > (1 - LEAST_GAIN) * predictor.error(wrong, threads)


def has_grown(start: Snapshot, examples: Examples, factor: float, least: float = 0) -> bool:
    """Whether the error is so many times that of the first weights, or of `least`. A few rows can
    show that it is not."""

    def error(model: Model, rows: Examples) -> float:
        if isinstance(model.loss, CrossEntropy):  # a clipped one has a ceiling
            model = model._replace(loss=CrossEntropy())
        return Predictor(model).error(rows)

    def is_sound(rows: Examples) -> bool:
        now = error(start.model, rows)
        return now <= factor * least or now <= factor * error(start.as_model(), rows)

    assert examples.rows is not None
    sample = examples._replace(rows=examples.rows[:SAMPLED_ROWS].copy(), weights=None)
    return not (is_sound(sample) or is_sound(examples))
