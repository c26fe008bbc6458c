"""Fitting a function: Levenberg–Marquardt against its peers, and steps of a user's own."""

import time
from functools import partial
from importlib.util import find_spec

import numpy as np
from scipy.optimize import minimize
from sklearn.datasets import make_friedman1
from threadpoolctl import threadpool_limits

import deltaprop as dp
from benchmarks import timing
from deltaprop.cpu import Examples

ERRORS = 1e-2, 1e-3, 1e-4
SECONDS, SEEDS = 15, 3  # for each fit


class Ours:
    def __init__(self, net, X, y, **settings):
        self.predict = net.predict
        self._train = partial(net.train, X, y, dp.LevenbergMarquardt(**settings))

    def iterate(self, count):
        self._train(epochs=count, progress=False)


def _fitters():
    fitters = {"deltaprop": Ours, "`geodesic=False`": partial(Ours, geodesic=False)}
    if find_spec("torch_levenberg_marquardt"):
        from benchmarks.peers.torch_lm import Fitter

        fitters["torch-levenberg-marquardt"] = Fitter
    return fitters


def _network(sizes, seed=0):
    return dp.Network(sizes, "tanh", "linear", dtype="float64", seed=seed)


def iteration(options):
    rows = []
    for sizes, count in ((8, 40, 1), 3000), ((2, 10, 1), 200), ((6, 20, 20, 3), 2000):
        X = np.random.default_rng(0).normal(size=(count, sizes[0]))
        y = np.sin(X[:, :1] * X[:, -sizes[-1] :]) + X.mean(axis=1, keepdims=True) ** 2
        entries = {
            name: (partial(fitter(_network(sizes), X, y).iterate, 20), 20_000)
            for name, fitter in _fitters().items()
        }
        ours, _, *others = (times := timing.race(entries, options.rounds)).values()
        lead = f"**{others[0].median / ours.median:.1f}x**" if others else "–"
        rows.append(["-".join(map(str, sizes)), f"{count:,}", *times.values(), lead])
    return timing.table(["Network", "Rows", *times, "Lead"], rows)


class _Stopwatch:
    """Notes when each error is first reached. Measuring that is not timed."""

    def __init__(self, X, y):
        self._X, self._y, self.reached, self.least = X, y, {}, np.inf
        self._began = time.perf_counter()

    def is_done(self, predict):
        seconds = time.perf_counter() - self._began
        self.least = min(self.least, np.sqrt(np.mean((predict(self._X)[:, 0] - self._y) ** 2)))
        self.reached = {error: seconds for error in ERRORS if self.least < error} | self.reached
        self._began = time.perf_counter() - seconds
        return seconds > SECONDS or len(self.reached) == len(ERRORS)


def _by_iterations(fitter, net, X, y, watch):
    fit = fitter(net, X, y)
    while not watch.is_done(fit.predict):
        fit.iterate(10)


def _by_lbfgs(net, X, y, watch):
    """SciPy's, on the engine's gradients, and with no tolerance to stop it early."""
    views, examples = net.weights + net.biases, Examples(X, y[:, np.newaxis])
    cuts = np.cumsum([view.size for view in views])[:-1]

    def error_and_gradient(packed):
        for view, part in zip(views, np.split(packed, cuts), strict=True):
            view[...] = part.reshape(view.shape)
        error, by_weight, by_bias, *_ = net.predictor.derivatives(examples)
        return error, np.concatenate(by_weight + by_bias, axis=None)

    def look(_):
        if watch.is_done(net.predict):
            raise StopIteration

    limits = {"maxiter": 10**9, "maxfun": 10**9, "ftol": 0, "gtol": 0}
    start = np.concatenate(views, axis=None)
    with threadpool_limits(1):
        minimize(
            error_and_gradient, start, method="L-BFGS-B", jac=True, callback=look, options=limits
        )


def time_to_errors(options):
    X, y = make_friedman1(6000, 5, random_state=0)
    X, y = (X - X.mean(axis=0)) / X.std(axis=0), (y - y.mean()) / y.std()
    methods = {name: partial(_by_iterations, fitter) for name, fitter in _fitters().items()}
    rows = []
    for name, method in (methods | {"L-BFGS": _by_lbfgs}).items():
        watches = []
        for seed in range(SEEDS):
            watches.append(watch := _Stopwatch(X[3000:], y[3000:]))
            method(_network((5, 40, 1), seed), X[:3000], y[:3000], watch)
        medians = [np.median([w.reached.get(error, np.inf) for w in watches]) for error in ERRORS]
        cells = [timing.figure(each) if each < np.inf else "–" for each in medians]
        rows.append([name, *cells, f"{np.median([watch.least for watch in watches]):.1e}"])
    return timing.table(
        ["Seconds to an error of", *map("{:g}".format, ERRORS), "Least error"], rows
    )


def update(options):
    rows = []
    for sizes in (4, 32, 2), (8, 64, 64, 4), (16, 70, 50, 26):
        net, optimizer = dp.Network(sizes, "relu", "linear"), dp.Adam(1e-6)
        x, gradient = (np.ones((1, size), np.float32) for size in (sizes[0], sizes[-1]))
        calls = {
            "predict": partial(net.predict, x),
            "update": partial(net.update, x, gradient, optimizer),
        }
        entries = {name: timing.repeated(call, 10_000) for name, call in calls.items()}
        predict, step = timing.race(entries, options.rounds).values()
        rows.append(
            ["-".join(map(str, sizes)), predict, step, f"{step.median / predict.median:.1f}"]
        )
    return timing.table(["Network", "`predict`", "`update`", "Ratio"], rows)
