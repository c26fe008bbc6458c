"""One model, trained on a Dask cluster, from rows that stay on its workers.

A step takes far less time than a message, so networks travel and rows do not. In each round a
worker takes some of the ensemble's members through some of its own parts, and in the next they move
on to another worker. With more workers than members, several take copies of one, and the copies'
weights are then averaged (local SGD). Dask does the scheduling, and remakes what a worker loses.
"""

from functools import partial
from typing import Any

import numpy as np

from deltaprop.support.extras import require_extra
from deltaprop.support.locking import refits
from deltaprop.tabular.rows import Rows

with require_extra("dask"):
    from dask import delayed
    from distributed import get_client

from deltaprop.cluster import tasks
from deltaprop.cluster.client import Cluster


def fit(estimator: Any, X: Any, y: Any, client: Any = None) -> Any:
    """Fit a `TableClassifier` or `TableRegressor` on a Dask frame or array, and return it.

    `y` is a Dask series or array with the same partitions. `client` is by default the current one.
    """
    from deltaprop.estimators.table import BaseTable, fit_on_source  # workers need no scikit-learn

    if not isinstance(estimator, BaseTable):
        raise TypeError("cluster.fit takes a TableClassifier or a TableRegressor.")
    fragments = _fragments(X, y)
    name = getattr(y, "name", None) if hasattr(y, "divisions") else None  # an array's is its key

    @refits
    def fit_on_cluster(estimator: BaseTable) -> None:
        cluster = Cluster(client or get_client(), fragments, tasks.TARGET)
        sample = Rows.within(cluster.survey().table, tasks.TARGET)
        sample = sample._replace(target_name=None if name is None else str(name))
        fit_on_source(estimator, sample, cluster)

    return fit_on_cluster(estimator)


def _fragments(X: Any, y: Any) -> list[Any]:
    if not (hasattr(X, "to_delayed") and hasattr(y, "to_delayed")):
        raise TypeError("X and y must be Dask frames or arrays. For data in memory, call fit.")
    if hasattr(X, "chunks"):
        X = X.rechunk({1: -1}) if X.ndim == 2 and len(X.chunks[1]) > 1 else X
        y = y.rechunk(X.chunks[:1]) if hasattr(y, "chunks") and y.chunks != X.chunks[:1] else y
    # Optimised apart, X and y would each compute the steps that they share, such as a shuffle.
    xs, ys = (np.array(data.to_delayed(optimize_graph=False), object).ravel() for data in (X, y))
    if len(xs) != len(ys):
        raise ValueError(f"X has {len(xs)} partitions, but y has {len(ys)}.")
    return [delayed(partial)(tasks.read_partition, xs[n], ys[n], n) for n in range(len(xs))]
