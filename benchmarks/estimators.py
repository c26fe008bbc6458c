"""The MLP estimators against scikit-learn's: whole fits on real tables, and single rows."""

import sys
from functools import partial

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn import datasets, neural_network
from sklearn.preprocessing import scale

import deltaprop as dp
from benchmarks import timing
from benchmarks.resources import peak_bytes

HOMES = {"deltaprop": dp, "scikit-learn": neural_network}
TABLES = {  # file in the data folder's tables/: its target, and the estimator
    "letter": ("letter", "MLPClassifier"),
    "telco_churn": ("Churn", "MLPClassifier"),
    "california_housing": ("median_house_value", "MLPRegressor"),
    "abalone": ("rings", "MLPRegressor"),
}
SHORT = {"max_iter": 20}
SETTINGS = [  # name, parameters, form of X
    ("defaults, float64", {}, np.float64),
    ("defaults, float32", {}, np.float32),
    ("`batch_size=32`, float64", {"batch_size": 32} | SHORT, np.float64),
    ("`batch_size=32`, float32", {"batch_size": 32} | SHORT, np.float32),
    ("SGD", {"solver": "sgd"} | SHORT, np.float64),
    ("L-BFGS", {"solver": "lbfgs"} | SHORT, np.float64),
    ("early stopping", {"early_stopping": True} | SHORT, np.float64),
    ("CSR input", SHORT, sparse.csr_array),
]


def tables(folder):
    """Scaled, one-hot tables. Without a folder, scikit-learn's digits."""
    if folder is None:
        X, y = datasets.load_digits(return_X_y=True)
        yield "digits", "MLPClassifier", X / 16, y
        return
    for name, (target, kind) in TABLES.items():
        frame = pd.read_csv(next(folder.glob(f"tables/{name}.csv*")), na_values=" ").dropna()
        y = frame.pop(target).to_numpy()
        X = pd.get_dummies(frame.drop(columns="customerID", errors="ignore")).to_numpy(float)
        yield name, kind, np.ascontiguousarray(scale(X)), y if kind == "MLPClassifier" else scale(y)


def _lead(times):
    return times["scikit-learn"].median / times["deltaprop"].median


def fits(options):
    cells = {name: [] for name, *_ in SETTINGS} | {"peak memory, defaults": []}
    header = ["Setting"]
    for table, kind, X, y in tables(options.data):
        header.append(f"{table} ({len(X):,} × {X.shape[1]})")
        for name, parameters, form in SETTINGS:
            pair = {
                home: getattr(module, kind)(random_state=0, **parameters)
                for home, module in HOMES.items()
            }
            inputs = form(X)
            entries = {home: (partial(mlp.fit, inputs, y), 1e6) for home, mlp in pair.items()}
            times = timing.race(entries, min(options.rounds, 3))
            ours, theirs = pair.values()
            if abs(ours.loss_ - theirs.loss_) > 0.1 * theirs.loss_:
                print(
                    f"{table}, {name}: losses differ: {ours.loss_} and {theirs.loss_}",
                    file=sys.stderr,
                )
            cells[name].append(
                f"**{_lead(times):.1f}x** ({timing.figure(times['deltaprop'].median)} s)"
            )
        fresh = [getattr(module, kind)(**SHORT) for module in HOMES.values()]
        peaks = [peak_bytes(partial(mlp.fit, X, y)) for mlp in fresh]
        cells["peak memory, defaults"].append(
            "{:.2f} MB against {:.2f}".format(*np.divide(peaks, 1e6))
        )
    rows = [[name, *row] for name, row in cells.items()]
    return timing.table(header, rows) + f"\n\n{timing.blas()}"


def single_rows(options):
    X, y = datasets.load_digits(return_X_y=True)
    X, rows = X[:, 24:40] / 16, []
    for kind, method, arguments in [
        ("MLPClassifier", "partial_fit", (X[:1], y[:1])),
        ("MLPRegressor", "partial_fit", (X[:1], y[:1] / 9)),
        ("MLPClassifier", "predict_proba", (X[:1],)),
    ]:
        calls = {
            home: getattr(getattr(module, kind)(max_iter=1).fit(X, y), method)
            for home, module in HOMES.items()
        }
        entries = {
            home: timing.repeated(partial(call, *arguments), 500) for home, call in calls.items()
        }
        times = timing.race(entries, options.rounds)
        rows.append([f"`{kind}.{method}`", *times.values(), f"**{_lead(times):.1f}x**"])
    return timing.table(["One row", *HOMES, "Lead"], rows)
