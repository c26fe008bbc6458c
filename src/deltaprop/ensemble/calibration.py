"""Making probabilities honest: one factor on the output sums, and a shift for each class."""

import numpy as np
from scipy.optimize import minimize
from scipy.special import log_softmax

from deltaprop.engine.examples import Examples
from deltaprop.engine.layout import Model, Numbers

SHIFT_PENALTY = 2.0  # as much as a few rows, so that a rare class's shift stays small


def calibrate(models: list[Model], outputs: list[Numbers], folds: list[Examples]) -> None:
    """Fit both to the members' outputs on their folds, and build them into the last layers."""
    sums = np.log(np.concatenate(outputs) + np.float32(1e-30))
    count, classes = sums.shape
    picks = np.arange(count), np.concatenate([np.asarray(fold.targets) for fold in folds])
    weights = np.concatenate([np.ones(f.size()) if f.weights is None else f.weights for f in folds])
    shares = (weights / weights.sum())[:, np.newaxis]
    doubt = 1 / (count + 2)  # so many rows without a mistake do not prove that there are none

    def error(settings: Numbers) -> tuple[float, Numbers]:
        factor, shifts = settings[0], settings[1:]
        logs = log_softmax(factor * sums + shifts, axis=1)
        loss = -np.sum(shares[:, 0] * ((1 - doubt) * logs[picks] + doubt * logs.mean(axis=1)))
        slopes = np.exp(logs) - doubt / classes
        slopes[picks] -= 1 - doubt
        slopes *= shares
        pull = SHIFT_PENALTY / count * shifts
        return loss + pull @ shifts / 2, np.append(np.sum(slopes * sums), slopes.sum(axis=0) + pull)

    start = np.append(1.0, np.zeros(classes))
    bounds = [(0.05, 10)] + [(None, None)] * classes
    factor, *shifts = minimize(error, start, jac=True, bounds=bounds, options={"maxiter": 30}).x
    for model in models:
        model.parameters.layers[-1][:] *= factor
        model.biases()[-1][:] += shifts
