"""Training on a real scheduler and real workers, each a process on the loopback address."""

import os
import runpy
import signal
import socket
from pathlib import Path

import dask.array as da
import dask.dataframe as dd
import joblib
import pytest
from conftest import make_customers
from distributed import Client, LocalCluster
from sklearn.model_selection import cross_val_score

import deltaprop as dp
from deltaprop import cluster
from deltaprop.io.models import checkpoint
from deltaprop.tabular.ensemble.run import Run

pytestmark = [pytest.mark.xdist_group("cluster"), pytest.mark.filterwarnings("ignore")]

FRAME = make_customers(6000).drop(columns="bill").sort_values("plan")
NEW = make_customers(2000, seed=1)
QUICK = {"effort": 0.1, "epochs": 12, "random_state": 0}


@pytest.fixture(scope="module")
def running():
    options = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "threads_per_worker": 1}
    with LocalCluster(n_workers=2, **options) as local, Client(local) as client:
        yield client


@pytest.fixture
def client(running):
    running.wait_for_workers(2, timeout=60)
    return running


def fit(client):
    frame = dd.from_pandas(FRAME.reset_index(drop=True), npartitions=5)
    return cluster.fit(dp.TableClassifier(**QUICK), frame.drop(columns="plan"), frame.plan, client)


def test_class_sorted_parts_train_as_well_as_on_one_machine(client):
    alone = dp.TableClassifier(**QUICK).fit(FRAME.drop(columns="plan"), FRAME.plan)
    together = fit(client)
    assert together.score(NEW, NEW.plan) > alone.score(NEW, NEW.plan) - 0.015
    assert (together.target_name_, together.columns_) == ("plan", alone.columns_)


def test_killing_a_worker_loses_nothing(client, monkeypatch):
    unbroken, advance, victim = fit(client), Run.advance, min(client.run(os.getpid).values())

    def deadly(run):
        if run.turns == 3 and victim in client.run(os.getpid).values():
            os.kill(victim, signal.SIGKILL)
        advance(run)

    monkeypatch.setattr(Run, "advance", deadly)
    assert (fit(client).predict_proba(NEW) == unbroken.predict_proba(NEW)).all()
    assert victim not in client.run(os.getpid).values()


@pytest.mark.parametrize("options", [{}, {"optimizer": "adam", "epochs": 40}])
def test_arrays(client, blobs, options):
    X, y = blobs[0], blobs[0][:, 0] * 3
    model = cluster.fit(
        dp.TableRegressor(0.1, **options), da.from_array(X, (250, 3)), da.from_array(y, 100)
    )
    assert model.score(X, y) > 0.95


def test_the_command_resumes_here_too(client, cli, monkeypatch):
    for number in range(3):
        FRAME[2000 * number :][:2000].to_csv(f"part{number}.csv", index=False)
    train = ["train", "part*.csv", "-t", "plan", "--effort", 0.1, "--epochs", 8]
    train += ["--scheduler", client.scheduler.address]
    assert "Accuracy 9" in cli(*train, "-o", "unbroken").stdout
    advance = Run.advance

    def interrupted(run):
        if run.turns == 4:
            raise KeyboardInterrupt
        advance(run)

    with monkeypatch.context() as patches:
        patches.setattr(Run, "advance", interrupted)
        patches.setattr(checkpoint, "SHORTEST_WAIT", 0)
        patches.setattr(checkpoint, "SPACING", 0)
        cli(*train, "-o", "model", fails="--resume")
    assert "Resuming after epoch 2" in cli(*train, "-o", "model", "--resume").stderr
    assert (dp.load("model").predict_proba(NEW) == dp.load("unbroken").predict_proba(NEW)).all()
    FRAME.drop(columns="age").to_csv("part9.csv", index=False)
    cli(*train, "-o", "model", fails="part9.csv differ from the first part's")


def test_cross_validation_through_joblib(client):
    def where(model, X, y):
        return model.score(X, y) + os.getpid()

    X, y = NEW.iloc[:, :6], NEW.plan
    with joblib.parallel_config(backend="dask"):
        scores = cross_val_score(dp.TableClassifier(**QUICK), X, y, cv=3, scoring=where, n_jobs=-1)
    assert set(scores // 1) <= set(client.run(os.getpid).values())
    assert min(scores % 1) > 0.85


def test_the_example(client, capsys):
    runpy.run_path(Path(__file__).parents[2] / "examples/cluster.py")["main"](client)
    assert "R² is 0.9" in capsys.readouterr().out


def test_another_version_on_a_worker(client, monkeypatch):
    monkeypatch.setattr(cluster.tasks, "VERSION", "0.0.1")
    with pytest.raises(ValueError, match=r"The worker .* has deltaprop .*, and this is 0\.0\.1"):
        fit(client)


def test_an_unreachable_scheduler(cli, monkeypatch):
    monkeypatch.setattr(cluster.client, "WAIT", 1)
    NEW.to_csv("rows.csv")
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{closed.getsockname()[1]}"
        train = ["train", "rows.csv", "-t", "plan", "-o", "model"]
        cli(*train, "--scheduler", address, fails="No Dask scheduler")
