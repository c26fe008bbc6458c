"""A search, and then one fit, on a Dask cluster: python examples/cluster.py [SCHEDULER]

Without an address, it starts two workers on this machine.
"""

import sys

import dask.array as da
import joblib
from distributed import Client
from sklearn.datasets import make_friedman1
from sklearn.model_selection import GridSearchCV

import deltaprop as dp


def main(client):
    X, y = make_friedman1(24_000, noise=1, random_state=0)

    # Many small fits: each runs whole on one worker.
    choices = {"activation": ["relu", "gelu"]}
    search = GridSearchCV(dp.TableRegressor(0.2, random_state=0), choices, cv=2, n_jobs=-1)
    with joblib.parallel_config(backend="dask"):
        search.fit(X[:2000], y[:2000])

    # One large fit: the rows stay on the workers.
    rows, targets = (da.from_array(part[:20_000], chunks=5000) for part in (X, y))
    model = dp.cluster.fit(search.best_estimator_.set_params(epochs=10), rows, targets, client)
    print(f"With {model.activation}, R² is {model.score(X[20_000:], y[20_000:]):.3f} on new rows")


if __name__ == "__main__":
    local = {"n_workers": 2, "threads_per_worker": 1, "dashboard_address": "127.0.0.1:0"}
    with Client(sys.argv[1]) if sys.argv[1:] else Client(**local) as client:
        main(client)
