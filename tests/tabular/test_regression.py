"""What `TableRegressor` predicts, on targets that are far from normal."""

import numpy as np
import pytest

import deltaprop as dp

QUICK = {"effort": 0.2, "random_state": 0}
RANDOM = np.random.default_rng(0)
X = RANDOM.normal(size=(4000, 3))
NOISE = RANDOM.lognormal(0, 2, len(X))
TARGETS = {
    "claims": (RANDOM.random(len(X)) < 0.06 * np.exp(X[:, 0] / 2)) * 300 * NOISE,
    "rare large losses": np.where(np.arange(len(X)) % 250, RANDOM.uniform(0, 100, len(X)), 1e5),
    "long tail": np.exp(2.5 * X[:, 0] + X[:, 1]),
    "losses and gains": 1 - NOISE,
    "zero on one side": np.maximum(X[:, 0] + X[:, 1] - 1, 0),
}


@pytest.mark.filterwarnings("ignore:The target of row")
@pytest.mark.parametrize("name", TARGETS)
@pytest.mark.parametrize("loss", [None, "squared_error"])
def test_the_total_is_that_of_the_training_rows(name, loss):
    y, weights = TARGETS[name], 1.0 + (X[:, 2] > 0)
    model = dp.TableRegressor(**QUICK, loss=loss).fit(X, y, weights)
    assert weights @ model.predict(X) == pytest.approx(weights @ y, rel=1e-3)


@pytest.mark.filterwarnings("ignore:The target of row")
def test_small_rows_are_not_drowned():
    y = TARGETS["long tail"]
    model = dp.TableRegressor(**QUICK).fit(X[:3000], y[:3000])
    assert model.loss_ == dp.Tweedie(1.8)
    assert np.median(np.abs(model.predict(X[3000:]) / y[3000:] - 1)) < 0.16


@pytest.mark.parametrize("loss", ["poisson", "tweedie"])
def test_targets_that_are_surely_zero_do_not_make_a_log_link_diverge(loss):
    y = TARGETS["zero on one side"]
    assert dp.TableRegressor(**QUICK, loss=loss).fit(X, y).score(X, y) > 0.8


@pytest.mark.parametrize(("loss", "share"), [("absolute_error", 0.5), (dp.Quantile(0.9), 0.9)])
def test_quantiles(loss, share):
    y = X[:, 0] + NOISE
    below = y < dp.TableRegressor(**QUICK, loss=loss).fit(X, y).predict(X)
    assert below.mean() == pytest.approx(share, abs=0.03)


def test_a_lone_far_target_is_named_and_sways_only_the_mean():
    y = np.where(np.arange(len(X)) == 7, 1e12, X[:, 0])
    with pytest.warns(UserWarning, match=r"target of row 7, 1e\+12, is far from the rest"):
        model = dp.TableRegressor(**QUICK).fit(X, y)
    assert model.predict(X).mean() == pytest.approx(y.mean(), rel=1e-3)
    robust = dp.TableRegressor(**QUICK, loss="huber").fit(X, y)
    assert np.median(np.abs(robust.predict(X) - X[:, 0])) < 0.1


def test_a_loss_that_cannot_serve_is_refused():
    for loss, message in [("cross_entropy", "Unknown loss"), ("tweedie", "at least 0")]:
        with pytest.raises(ValueError, match=message):
            dp.TableRegressor(loss=loss).fit(X, X[:, 0])
