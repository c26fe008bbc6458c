import shutil
import signal
from itertools import cycle

import numpy as np
import pandas as pd
import pytest
from hypothesis import HealthCheck, settings
from typer.testing import CliRunner

import deltaprop as dp
from deltaprop.cli import app
from deltaprop.cpu import program
from deltaprop.cpu.plan.costs import Strategy
from deltaprop.cpu.plan.strategy import Plan, rounded_layers
from deltaprop.support.arrays import CACHE_LINE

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
    monkeypatch.setattr(program, "precompile", lambda model, task: None)


@pytest.fixture(autouse=True)
def ctrl_c_raises():
    """A shell's background job ignores it, and then a test that waits for one would never end."""
    signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture
def force_plan(monkeypatch):
    """Partition the work by given strategies, with vectors across the examples in the last
    `across` layers where they can be, however little that pays."""

    def force(partitions, strategies, rows_each, across=0):
        def choose(model, task):
            least = (partitions - 1) * CACHE_LINE // model.dtype.itemsize
            depth = task.depth(model)
            chosen = [
                Strategy.WEIGHTS if strategy is Strategy.UNITS and size <= least else strategy
                for strategy, size in zip(cycle(strategies), model.sizes[:depth])
            ]
            chosen += [Strategy.EXAMPLES] * (len(model.sizes) - depth)
            if model.embedded and chosen[0] is Strategy.UNITS:
                chosen[0] = Strategy.WEIGHTS
            if task.inputs.nonzeros and chosen[0] is Strategy.WEIGHTS:
                chosen[0] = Strategy.EXAMPLES
            if not (model.masks and task.steps_by_example()):
                chosen = [
                    Strategy.EXAMPLES if strategy is Strategy.LISTED else strategy
                    for strategy in chosen
                ]
            plain = task.goal == "train" and not (task.inputs.nonzeros or model.embedded)
            by_columns = plain and task.batch > 1 and chosen[0] is Strategy.COLUMNS
            chosen = [Strategy.EXAMPLES if each is Strategy.COLUMNS else each for each in chosen]
            plan = Plan(partitions, min(task.batch, rows_each * partitions), tuple(chosen))
            plan = plan._replace(rounded=rounded_layers(model, task))
            if by_columns:
                wide = min(1 + across, depth - 1)
                chosen = [Strategy.COLUMNS] * wide + [Strategy.EXAMPLES] * (depth + 1 - wide)
                return plan._replace(strategies=tuple(chosen), threads=min(partitions, 2))
            for layer in range(depth, bool(task.inputs.nonzeros), -1)[:across]:
                custom = isinstance(model.activations[layer - 1], dp.Custom)
                if custom or set(chosen) != {Strategy.EXAMPLES} or task.batch == 1:
                    break
                if not task.goes_backward_for_each_output():
                    plan = plan._replace(first_across=layer)
            return plan

        monkeypatch.setattr(program, "choose_plan", choose)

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


@pytest.fixture(scope="module")
def browser():
    from playwright.sync_api import sync_playwright

    if not (path := shutil.which("chromium") or shutil.which("google-chrome")):
        pytest.skip("needs Chromium on the PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path)
