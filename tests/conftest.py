from itertools import cycle

import numpy as np
import pandas as pd
import pytest
from hypothesis import HealthCheck, settings
from typer.testing import CliRunner

import deltaprop as dp
from deltaprop.cli import app
from deltaprop.engine import host, program
from deltaprop.engine.sharing import Sharing, Way

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def compile_only_what_is_run(monkeypatch):
    monkeypatch.setattr(program, "rehearse", lambda model, task: None)


@pytest.fixture
def force_sharing(monkeypatch):
    """Make a team share work in a given way, however little that pays."""

    def force(members, ways, rows_each):
        def share(model, task):
            least = (members - 1) * host.CACHE_LINE // model.dtype.itemsize
            depth = task.depth(model)
            chosen = [
                Way.WEIGHTS if way is Way.UNITS and size <= least else way
                for way, size in zip(cycle(ways), model.sizes[:depth])
            ]
            chosen += [Way.EXAMPLES] * (len(model.sizes) - depth)
            if model.embedded and chosen[0] is Way.UNITS:
                chosen[0] = Way.WEIGHTS
            if task.source.nonzeros and chosen[0] is Way.WEIGHTS:
                chosen[0] = Way.EXAMPLES
            if not (model.masks and task.steps_by_example()):
                chosen = [Way.EXAMPLES if way is Way.LISTED else way for way in chosen]
            return Sharing(members, min(task.batch, rows_each * members), tuple(chosen))

        monkeypatch.setattr(program, "share", share)

    return force


@pytest.fixture
def xor():
    return np.array([[0, 0], [0, 1], [1, 0], [1, 1]]), np.array([[0], [1], [1], [0]])


@pytest.fixture
def blobs():
    """600 examples of 3 classes in 8 dimensions."""
    random = np.random.default_rng(0)
    labels = random.integers(3, size=600)
    return random.normal(size=(3, 8))[labels] + random.normal(size=(600, 8)), labels


def make_customers(count=600, seed=0):
    """Every kind of column, and a bill and a plan that depend on them."""
    random = np.random.default_rng(seed)
    frame = pd.DataFrame(
        {
            "customer": [f"C-{number:05}" for number in random.permutation(count)],
            "joined": pd.Timestamp("2023-01-01")
            + pd.to_timedelta(random.integers(700, size=count), "D"),
            "city": random.choice(["Zürich", "São Paulo", "Oslo", "New York"], count),
            "income": random.uniform(-500, 25_000, count).round(2),
            "age": np.where(random.random(count) < 0.1, np.nan, random.integers(18, 80, count)),
            "member": random.random(count) < 0.5,
        }
    )
    bill = (
        frame.income / 500 + 20 * (frame.city == "Oslo") + 15 * (frame.joined.dt.day_of_week >= 5)
    )
    bill += 10 * frame.age.isna() + random.normal(size=count)
    return frame.assign(bill=bill.round(2), plan=np.where(bill > 35, "large", "small"))


@pytest.fixture
def customers():
    return make_customers()


@pytest.fixture(scope="session")
def table_models():
    """A classifier and a regressor of the customers. Tests must not change them."""
    frame = make_customers()
    X, options = frame.drop(columns=["bill", "plan"]), {"effort": 0.1, "random_state": 0}
    return dp.TableClassifier(**options).fit(X, frame.plan), dp.TableRegressor(**options).fit(
        X, frame.bill
    )


@pytest.fixture
def cli(tmp_path, monkeypatch):
    """Run a command in an empty folder. With `fails`, it must end in a message that holds that."""
    monkeypatch.chdir(tmp_path)

    def run(*arguments, fails=None, stdin=None):
        result = CliRunner().invoke(app, list(map(str, arguments)), stdin, catch_exceptions=False)
        assert (result.exit_code == 0) == (fails is None), result.output
        assert fails is None or (fails in result.stderr and not result.stdout)
        return result

    return run
