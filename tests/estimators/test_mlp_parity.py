"""The MLP estimators against the installed scikit-learn."""

import inspect
import warnings

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn import neural_network
from sklearn.utils.estimator_checks import parametrize_with_checks

import deltaprop as dp

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")

PROBLEMS = ["binary", "multiclass", "multilabel", "regression", "multioutput", "poisson"]
RECORDS = ["loss_", "loss_curve_", "best_loss_", "validation_scores_", "best_validation_score_"]


def problem(kind, seed=0, rows=120):
    """X, y, and the two estimator classes with any parameter that this kind needs."""
    random = np.random.default_rng(seed)
    X = random.normal(size=(rows, 7)) * (random.random((rows, 7)) < 0.7)
    signal = X @ random.normal(size=(7, 4)) / 2
    y = {
        "binary": np.where(signal[:, 0] > 0, "yes", "no"),
        "multiclass": signal.argmax(axis=1) * 3 - 2,
        "multilabel": (signal > 0).astype(int),
        "regression": signal[:, 0],
        "multioutput": signal,
        "poisson": random.poisson(np.exp(signal[:, :2] / 2)),
    }[kind]
    name = "MLPClassifier" if kind in PROBLEMS[:3] else "MLPRegressor"
    extra = {"loss": "poisson"} if kind == "poisson" else {}
    return (
        X,
        y,
        lambda **options: [
            getattr(home, name)(**extra, **options) for home in (dp, neural_network)
        ],
    )


def assert_same_model(ours, theirs, X):
    for a, b in zip(
        ours.coefs_ + ours.intercepts_, theirs.coefs_ + theirs.intercepts_, strict=True
    ):
        assert_allclose(a, b, rtol=0, atol=1e-6)
    for name in (name for name in vars(theirs) if name.endswith("_") and name[0] != "_"):
        if name in RECORDS and getattr(theirs, name) is not None:
            assert_allclose(getattr(ours, name), getattr(theirs, name), rtol=0, atol=1e-6)
        elif name not in ("coefs_", "intercepts_"):
            assert_array_equal(getattr(ours, name), getattr(theirs, name))
    if hasattr(theirs, "predict_proba"):
        assert_array_equal(ours.predict(X), theirs.predict(X), strict=True)
        assert_allclose(
            ours.predict_log_proba(X), theirs.predict_log_proba(X), atol=1e-6, strict=True
        )
    else:
        assert_allclose(ours.predict(X), theirs.predict(X), atol=1e-6, strict=True)


@pytest.mark.parametrize("kind", PROBLEMS)
@settings(max_examples=30)
@given(
    options=st.fixed_dictionaries(
        {
            "hidden_layer_sizes": st.lists(st.integers(1, 40), max_size=3),
            "activation": st.sampled_from(["identity", "logistic", "tanh", "relu"]),
            "solver": st.sampled_from(["sgd", "adam"]),
            "alpha": st.sampled_from([1e-4, 0.5]),
            "batch_size": st.sampled_from(["auto", 7, 32]),
            "learning_rate": st.sampled_from(["constant", "invscaling", "adaptive"]),
            "learning_rate_init": st.sampled_from([1e-3, 5e-3]),
            "shuffle": st.booleans(),
            "random_state": st.integers(0, 1000),
            "tol": st.sampled_from([1e-4, 0.03]),
            "momentum": st.sampled_from([0, 0.9]),
            "nesterovs_momentum": st.booleans(),
            "early_stopping": st.booleans(),
            "epsilon": st.sampled_from([1e-8, 1e-3]),
            "n_iter_no_change": st.sampled_from([1, 3]),
        }
    ),
    weighted=st.booleans(),
    form=st.sampled_from([np.array, sparse.csr_array]),
)
def test_fit(kind, options, weighted, form):
    X, y, make = problem(kind, options["random_state"])
    weights = np.random.default_rng(0).uniform(0.1, 3, len(y)) if weighted else None
    ours, theirs = (mlp.fit(form(X), y, weights) for mlp in make(max_iter=10, **options))
    assert_same_model(ours, theirs, form(X))


@pytest.mark.parametrize("kind", PROBLEMS)
@pytest.mark.parametrize("solver", ["sgd", "adam"])
def test_warm_start_then_partial_fit(kind, solver):
    X, y, make = problem(kind)
    pair = make(
        solver=solver, learning_rate="invscaling", max_iter=2, warm_start=True, random_state=0
    )
    for mlp in pair:
        mlp.fit(X, y).set_params(activation="tanh").fit(X, y).set_params(warm_start=False)
        for rows in (slice(50), slice(50, 51), slice(51, None)):
            mlp.partial_fit(X[rows], y[rows])
    assert_same_model(*pair, X)


@pytest.mark.parametrize("kind", ["binary", "multiclass"])
def test_unscaled_data_gives_their_clipped_loss(kind):
    X, y, make = problem(kind)
    ours, theirs = (mlp.fit(X * 1000, y) for mlp in make(max_iter=3, random_state=0))
    assert theirs.loss_ > 5
    assert_allclose(ours.loss_curve_, theirs.loss_curve_, atol=1e-6)


@pytest.mark.parametrize("kind", PROBLEMS)
def test_lbfgs(kind):
    X, y, make = problem(kind)
    options = {
        "solver": "lbfgs",
        "activation": "tanh",
        "hidden_layer_sizes": 5,
        "alpha": 1,
        "random_state": 0,
    }
    weights = np.linspace(1, 2, len(y))
    assert_same_model(*(mlp.fit(X, y, weights) for mlp in make(max_iter=8, **options)), X)
    ours, theirs = (mlp.fit(X, y) for mlp in make(max_iter=1000, **options))
    assert ours.loss_ == pytest.approx(theirs.loss_, rel=1e-3)


@pytest.mark.parametrize("fitted", ["float32", "float64", "int32"])
@pytest.mark.parametrize("asked", ["float32", "float64", "int64", "int8"])
def test_precision_follows_the_input(fitted, asked):
    X, y, make = problem("regression")
    ours, theirs = (mlp.fit(X.astype(fitted), y) for mlp in make(max_iter=2, random_state=0))
    assert ours.coefs_[0].dtype == theirs.coefs_[0].dtype
    assert_allclose(
        ours.predict(X.astype(asked)), theirs.predict(X.astype(asked)), atol=1e-5, strict=True
    )


@pytest.mark.parametrize(
    "options",
    [
        {"max_iter": 3},
        {"batch_size": 1000, "tol": 1, "learning_rate_init": 0.05},
        {"solver": "sgd", "learning_rate": "adaptive", "tol": 1, "learning_rate_init": 0.1},
        {"early_stopping": True, "learning_rate_init": 0.05},
    ],
)
def test_what_is_printed_and_warned(capsys, options):
    X, y, make = problem("multiclass")
    seen = []
    for mlp in make(verbose=True, random_state=0, **options):
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always")
            mlp.fit(X, y)
        printed = list(capsys.readouterr().out.splitlines())
        seen.append((printed, [(warning.category, str(warning.message)) for warning in caught]))
    assert seen[0] == seen[1]


@pytest.mark.parametrize(
    "mistake",
    [
        lambda mlp, X, y: mlp.predict(X),
        lambda mlp, X, y: mlp.fit(X, y).predict(X[:, :3]),
        lambda mlp, X, y: mlp.fit(X, y).predict(X[:0]),
        lambda mlp, X, y: mlp.fit(X, y).predict(X * np.nan),
        lambda mlp, X, y: mlp.fit(X, y).partial_fit(X * np.nan, y),
        lambda mlp, X, y: mlp.fit(X, y).partial_fit(X, y + 100),
        lambda mlp, X, y: mlp.fit(X, y).partial_fit(X, y[1:]),
        lambda mlp, X, y: mlp.fit(X, y).partial_fit(X, y, classes=[1, 2]),
        lambda mlp, X, y: mlp.partial_fit(X, y),
        lambda mlp, X, y: mlp.fit(X, y + 0.5),
        lambda mlp, X, y: mlp.fit(X, y, sample_weight=[1, 2]),
        lambda mlp, X, y: mlp.set_params(warm_start=True).fit(X, y).fit(X, y > 0),
        lambda mlp, X, y: mlp.set_params(hidden_layer_sizes=[3, 0]).fit(X, y),
        lambda mlp, X, y: mlp.set_params(alpha=-1).fit(X, y),
        lambda mlp, X, y: mlp.set_params(max_iter=1.5).fit(X, y),
        lambda mlp, X, y: mlp.set_params(solver="lbfgs").partial_fit,
    ],
)
def test_errors(mistake):
    X, y, make = problem("multiclass")
    raised = []
    for mlp in make(max_iter=2):
        with pytest.raises((ValueError, AttributeError)) as error:
            mistake(mlp, X, y)
        raised.append((error.type.__name__, str(error.value)))
    assert raised[0] == raised[1]


@pytest.mark.parametrize("name", ["MLPClassifier", "MLPRegressor"])
@pytest.mark.parametrize("method", ["__init__", "fit", "partial_fit", "predict"])
def test_signatures_begin_with_theirs(name, method):
    ours, theirs = (
        [
            (p.name, p.kind, p.default)
            for p in inspect.signature(getattr(getattr(home, name), method)).parameters.values()
        ]
        for home in (dp, neural_network)
    )
    assert ours[: len(theirs)] == theirs


@pytest.mark.filterwarnings("ignore")
@parametrize_with_checks([dp.MLPClassifier(), dp.MLPRegressor()])
def test_scikit_learns_checks(estimator, check):
    check(estimator)
