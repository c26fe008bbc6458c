import numpy as np
import pytest
from hypothesis import HealthCheck, settings

from deltaprop.engine import program
from deltaprop.engine.task import Sharing

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


@pytest.fixture
def force_sharing(monkeypatch):
    """Make a team share work in a given way, however little that pays."""

    def force(members, by_units, rows_each):
        def share(model, task):
            if by_units:
                return Sharing(members, True, min(task.batch, rows_each * members))
            return Sharing(members, False, members * min(-(-task.batch // members), rows_each))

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
