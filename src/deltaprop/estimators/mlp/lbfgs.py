"""L-BFGS: SciPy's optimizer on the engine's error and gradient."""

from functools import cache
from typing import Any

import numpy as np
from scipy.optimize import minimize
from sklearn.exceptions import ConvergenceWarning
from threadpoolctl import ThreadpoolController

from deltaprop import cpu
from deltaprop.cpu import Examples
from deltaprop.network import Network
from deltaprop.support.arrays import Numbers
from deltaprop.support.warning import warn

_thread_pools = cache(ThreadpoolController)


def fit_lbfgs(estimator: Any, network: Network, examples: Examples, threads: int | None) -> bool:
    """Minimise the loss as scikit-learn defines it, and say whether that converged."""
    views = network.weights + network.biases
    cuts = np.cumsum([0] + [view.size for view in views]).tolist()
    weight_count = cuts[len(network.weights)]
    threads = threads or cpu.default_threads()  # before BLAS is limited below
    l2 = estimator.alpha / (examples.size() * examples.mean_weight())

    def pack(arrays: list[Numbers]) -> Numbers:
        return np.concatenate(arrays, axis=None, dtype=np.float64)

    def unpack(packed: Numbers) -> None:
        for view, start, stop in zip(views, cuts, cuts[1:], strict=False):
            view[...] = packed[start:stop].reshape(view.shape)

    def loss_and_gradient(packed: Numbers) -> tuple[float, Numbers]:
        unpack(packed)
        error, by_weight, by_bias, *_ = network.predictor.derivatives(examples, threads)
        gradient = pack(by_weight + by_bias)
        weights = packed[:weight_count]
        gradient[:weight_count] += l2 * weights
        penalty = l2 / 2 * np.einsum("i,i", weights, weights)
        return error / estimator._loss_divisor() + penalty, gradient

    options = {"maxfun": estimator.max_fun, "maxiter": estimator.max_iter, "gtol": estimator.tol}
    with _thread_pools().limit(limits=1, user_api="blas"):  # or they spin on the engine's cores
        result = minimize(
            loss_and_gradient, pack(views), method="L-BFGS-B", jac=True, options=options
        )
    unpack(result.x)
    estimator.loss_ = result.fun
    estimator.n_iter_ = min(result.nit, estimator.max_iter)
    if result.status:
        warn(
            f"lbfgs failed to converge after {estimator.n_iter_} iteration(s) "
            f"(status={result.status}):\n{result.message}\n\nIncrease the number of iterations "
            f"(max_iter={estimator.max_iter}), or scale the data.",
            ConvergenceWarning,
        )
    return not result.status
