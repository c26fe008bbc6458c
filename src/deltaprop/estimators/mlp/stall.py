"""Telling a model that has converged from one that never got started."""

import numpy as np

from deltaprop.cpu import Examples, Predictor

FEWEST_ROWS, MOST_ROWS = 10, 10_000
LEAST_GAIN = 0.02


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
