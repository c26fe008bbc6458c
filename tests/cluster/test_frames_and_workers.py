"""Dask frames that are more than a plain split, and clusters whose workers come and go."""

import threading
from contextlib import closing

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from distributed import Client, LocalCluster

import deltaprop as dp
from deltaprop.cluster import waiting

pytestmark = [pytest.mark.xdist_group("cluster"), pytest.mark.filterwarnings("ignore")]

FRAME = pd.DataFrame(np.random.default_rng(0).normal(size=(4000, 3)), columns=list("abc"))
FRAME["y"] = FRAME.a > 0
LOCAL = {"processes": False, "threads_per_worker": 1, "dashboard_address": None}


def score(X, y, client):
    model = dp.cluster.fit(dp.TableClassifier(0.1, epochs=5, random_state=0), X, y, client)
    return model.score(FRAME.drop(columns="y"), FRAME.y)


def test_rows_keep_their_labels(tmp_path):
    parts = dd.from_pandas(FRAME, npartitions=8)
    with Client(n_workers=2, **LOCAL) as client:
        parts.to_parquet(tmp_path)
        shuffled = parts.map_partitions(lambda part: part.sample(frac=1))
        renumbered = shuffled.reset_index(drop=True)
        for frame in (dd.read_parquet(tmp_path), shuffled, renumbered, parts.shuffle("b")):
            assert score(frame.drop(columns="y"), frame.y, client) > 0.95
        with pytest.raises(ValueError, match="in different orders"):
            score(shuffled.drop(columns="y"), parts.y, client)


def test_an_adaptive_cluster_scales_up_from_no_workers():
    parts = dd.from_pandas(FRAME, npartitions=2)
    with LocalCluster(n_workers=0, **LOCAL) as cluster, Client(cluster) as client:
        cluster.adapt(minimum=0, maximum=2, interval="100ms")
        assert score(parts.drop(columns="y"), parts.y, client) > 0.95


def test_waiting_for_a_worker_is_said_aloud(caplog, monkeypatch):
    monkeypatch.setattr(waiting, "CHECK_SECONDS", 0.05)
    cluster = LocalCluster(n_workers=0, **LOCAL)
    with cluster, closing(Client(cluster, set_as_default=False)) as client:
        threading.Timer(1, cluster.scale, [1]).start()
        assert waiting.gather(client, [client.submit(abs, -3)]) == [3]
    assert caplog.text.count("Waiting for a Dask worker") == 1
