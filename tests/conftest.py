from itertools import cycle

import numpy as np
import pytest
from hypothesis import HealthCheck, settings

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
