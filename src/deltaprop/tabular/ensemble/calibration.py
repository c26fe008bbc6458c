"""Making probabilities honest: one factor on the output sums, and a shift for each class."""

import numpy as np
from scipy.optimize import minimize
from scipy.special import log_softmax

from deltaprop.cpu import Examples
from deltaprop.graph.model import Model
from deltaprop.support.arrays import Numbers

SHIFT_PENALTY = 2.0  # as much as a few rows, so that a rare class's shift stays small
CELLS_AT_ONCE = 2**20  # rows times classes


def calibrate(models: list[Model], outputs: list[Numbers], folds: list[Examples]) -> None:
    """Fit both to the members' outputs on their folds, which are overwritten, and build them into
    the last layers."""
    count, classes = sum(map(len, outputs)), outputs[0].shape[1]
    weights = [np.ones(fold.size()) if fold.weights is None else fold.weights for fold in folds]
    total = sum(each.sum() for each in weights)
    doubt = 1 / (count + 2)  # so many rows without a mistake do not prove that there are none
    blocks: list[tuple[Numbers, Numbers, Numbers]] = []
    for sums, fold, weight in zip(outputs, folds, weights, strict=True):
        sums += np.float32(1e-30)
        arrays = np.log(sums, out=sums), np.asarray(fold.targets), weight / total
        pieces = sums.size // CELLS_AT_ONCE + 1
        blocks += zip(*(np.array_split(array, pieces) for array in arrays), strict=True)

    def error(settings: Numbers) -> tuple[float, Numbers]:
        factor, shifts = settings[0], settings[1:]
        pull = SHIFT_PENALTY / count * shifts
        loss, gradient = pull @ shifts / 2, np.append(0.0, pull)
        for sums, labels, shares in blocks:
            picks = np.arange(len(labels)), labels
            logs = log_softmax(factor * sums + shifts, axis=1)
            loss -= np.sum(shares * ((1 - doubt) * logs[picks] + doubt * logs.mean(axis=1)))
            slopes = np.exp(logs) - doubt / classes
            slopes[picks] -= 1 - doubt
            slopes *= shares[:, np.newaxis]
            gradient += np.append(np.sum(slopes * sums), slopes.sum(axis=0))
        return float(loss), gradient

    start = np.append(1.0, np.zeros(classes))
    bounds = [(0.05, 10)] + [(None, None)] * classes
    factor, *shifts = minimize(error, start, jac=True, bounds=bounds, options={"maxiter": 30}).x
    for model in models:
        model.parameters.layers[-1][:] *= factor
        model.biases()[-1][:] += shifts
