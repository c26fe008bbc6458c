"""What the MLP estimators add, and the faults that users of scikit-learn's have reported."""

import copy
import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse, special
from sklearn import metrics, neural_network
from sklearn.exceptions import ConvergenceWarning
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import deltaprop as dp

pytestmark = pytest.mark.filterwarnings("ignore:.*(Maximum iterations|failed to converge)")


def classifier(**options):
    return dp.MLPClassifier(
        **{"hidden_layer_sizes": 12, "max_iter": 5, "random_state": 0} | options
    )


def test_partial_fit_with_a_class_that_comes_later(blobs):
    X, y = blobs
    mlp = classifier().partial_fit(X, y, classes=[0, 1, 2, 3]).partial_fit(X[:1], [3])
    assert mlp.predict_proba(X).shape == (600, 4)


def test_warm_start_accepts_single_rows_in_partial_fit(blobs):
    X, y = blobs
    mlp = classifier(warm_start=True).partial_fit(X, y, classes=[0, 1, 2])
    for row in range(3):
        mlp.partial_fit(X[row : row + 1], y[row : row + 1])
    assert mlp.classes_.tolist() == [0, 1, 2]
    assert mlp.t_ == 603


def test_partial_fit_after_early_stopping(blobs):
    mlp = classifier(early_stopping=True).fit(*blobs)
    with pytest.raises(ValueError, match="partial_fit does not support early_stopping=True"):
        mlp.partial_fit(*blobs)
    assert len(mlp.set_params(early_stopping=False).partial_fit(*blobs).loss_curve_) == 6


@pytest.mark.parametrize("kind", ["MLPClassifier", "MLPRegressor"])
@pytest.mark.parametrize("y", [[0, 1], [0, 0, 1], [0, 0, 1, 1], [0, 1, 2] * 2], ids=str)
def test_too_few_rows_for_early_stopping_get_scikit_learns_error(kind, y):
    messages = []
    for library in (dp, neural_network):
        with pytest.raises(ValueError) as error:
            getattr(library, kind)(early_stopping=True).fit(np.eye(len(y)), y)
        messages.append(str(error.value)[:40])
    assert messages[0] == messages[1]


def test_each_warm_start_runs_max_iter_epochs(blobs):
    mlp = classifier(warm_start=True, max_iter=3)
    assert [(mlp.fit(*blobs).n_iter_, len(mlp.loss_curve_)) for _ in range(2)] == [(3, 3), (3, 6)]
    mlp = classifier(warm_start=True, max_iter=10).fit(*blobs)
    assert mlp.set_params(max_iter=20).fit(*blobs).n_iter_ == 20


def test_the_solver_may_change_between_warm_starts(blobs):
    mlp = classifier(warm_start=True, solver="lbfgs").fit(*blobs)
    assert (
        len(mlp.set_params(solver="adam", early_stopping=True).fit(*blobs).validation_scores_) == 5
    )


@pytest.mark.parametrize("early_stopping", [False, True])
def test_a_stall_on_the_first_plateau_is_named(early_stopping):
    X = np.random.default_rng(0).random((500, 2))
    y = X[:, 1] > 4 * (X[:, 0] - 0.5) ** 2
    options = {"hidden_layer_sizes": (20, 20), "early_stopping": early_stopping, "random_state": 0}
    with pytest.warns(ConvergenceWarning, match="no better than a constant.*activation='relu'"):
        dp.MLPClassifier(activation="logistic", **options).fit(X, y)
    assert dp.MLPClassifier(learning_rate_init=0.03, **options).fit(X, y).score(X, y) > 0.9


def test_divergence_gets_scikit_learns_error(blobs):
    with pytest.raises(ValueError, match="Solver produced non-finite parameter weights"):
        dp.MLPRegressor(solver="sgd", random_state=0).fit(blobs[0] * 1e6, blobs[1])


@pytest.mark.parametrize("class_weight", ["balanced", {0: 5, 2: 0.5}])
def test_class_weights_are_sample_weights(blobs, class_weight):
    X, y = blobs
    factors = 200 / np.bincount(y) if class_weight == "balanced" else np.array([5, 1, 0.5])
    ours = classifier(class_weight=class_weight).fit(X, y)
    theirs = neural_network.MLPClassifier(12, max_iter=5, random_state=0).fit(X, y, factors[y])
    assert_allclose(ours.predict_proba(X), theirs.predict_proba(X))


@pytest.mark.parametrize(
    "options",
    [
        {"dropout": [0.3, 0.1]},
        {"activation": ["gelu", dp.Gaussian(sigma=2)]},
        {"solver": "rprop"},
        {"dtype": "float32"},
    ],
    ids=str,
)
def test_extras_change_the_model_and_still_learn(blobs, options):
    shared = {"hidden_layer_sizes": (12, 9), "max_iter": 30, "learning_rate_init": 0.01}
    plain, extra = classifier(**shared).fit(*blobs), classifier(**shared, **options).fit(*blobs)
    assert extra.loss_ != plain.loss_
    assert extra.score(*blobs) > 0.9
    assert extra.predict_proba(blobs[0]).dtype == options.get("dtype", "float64")


@pytest.mark.parametrize("solver", ["adam", "lbfgs"])
def test_masks(blobs, solver):
    mask = np.random.default_rng(0).random((8, 12)) < 0.5
    assert_array_equal(
        classifier(masks=[mask, None], solver=solver).fit(*blobs).coefs_[0] != 0, mask
    )


@pytest.mark.parametrize(
    "scoring",
    [None, "loss", "f1_macro", lambda mlp, X, y: -metrics.log_loss(y, mlp.predict_proba(X))],
)
def test_early_stopping_on_your_own_validation_set(blobs, scoring):
    X, y = pd.DataFrame(blobs[0]).add_prefix("x"), np.array(["a", "b", "c"])[blobs[1]]
    mlp = classifier(early_stopping=True, scoring=scoring, max_iter=1000, learning_rate_init=0.03)
    mlp.fit(X[:40], y[:40], X_val=X[40:], y_val=y[40:])
    assert mlp.t_ == 40 * mlp.n_iter_ < 40_000
    scorer = metrics.get_scorer({None: "accuracy", "loss": "neg_log_loss"}.get(scoring, scoring))
    assert scorer(mlp, X[40:], y[40:]) == pytest.approx(max(mlp.validation_scores_))
    best_loss = mlp.validation_loss_curve_[np.argmax(mlp.validation_scores_)]
    assert best_loss == pytest.approx(metrics.log_loss(y[40:], mlp.predict_proba(X[40:])))


@pytest.mark.filterwarnings("ignore:.*no better than a constant")
@pytest.mark.parametrize(
    ("options", "best"),
    [
        ({"loss": "absolute_error"}, np.log(2)),
        ({"loss": "quantile", "quantile": 0.9}, np.log(10)),
        ({"loss": "huber", "huber_delta": 0.01}, np.log(2)),
        ({"loss": "huber", "huber_delta": 100}, 1),
    ],
)
def test_each_loss_finds_its_own_centre(options, best):
    y = -np.log(np.linspace(0, 1, 2002)[1:-1])
    mlp = dp.MLPRegressor(solver="rprop", tol=0, random_state=0, **options).fit(
        np.zeros((2000, 1)), y
    )
    assert mlp.predict([[0]])[0] == pytest.approx(best, abs=0.01)


@pytest.mark.parametrize("form", [np.array, sparse.csr_array])
@pytest.mark.parametrize("classes", [2, 3])
def test_input_gradients_match_finite_differences(blobs, classes, form):
    X, mlp = blobs[0][:9], classifier(activation="tanh").fit(blobs[0], blobs[1] % classes)
    slopes = [
        (mlp.predict_proba(X + h) - mlp.predict_proba(X - h)) / 2e-6 for h in 1e-6 * np.eye(8)
    ]
    expected = np.stack(slopes, axis=-1)
    assert_allclose(
        mlp.input_gradients(form(X)), expected[:, 1] if classes == 2 else expected, atol=1e-8
    )


def test_hidden_activations_and_the_network(blobs):
    X, mlp = blobs[0], classifier(hidden_layer_sizes=(5, 4)).fit(*blobs)
    first, second = mlp.hidden_activations(X)
    assert_allclose(first, np.maximum(X @ mlp.coefs_[0] + mlp.intercepts_[0], 0), atol=1e-12)
    assert_allclose(second, np.maximum(first @ mlp.coefs_[1] + mlp.intercepts_[1], 0), atol=1e-12)
    mlp.network_.train(*blobs, epochs=1)
    assert_array_equal(mlp.network_.predict(X), mlp.predict_proba(X))


def prune(mlp):
    mlp.coefs_ = [mlp.coefs_[0][:, :5], mlp.coefs_[1][:5]]
    mlp.intercepts_[0] = mlp.intercepts_[0][:5]


def assign_then_change(mlp):
    mlp.coefs_[1] = mine = np.ones((8, 3))
    mlp.predict(np.ones((1, 8)))
    mine[:, 0] = 2


@pytest.mark.parametrize(
    "edit",
    [
        prune,
        assign_then_change,
        lambda mlp: mlp.coefs_[0].fill(0.1),
        lambda mlp: mlp.coefs_.__setitem__(0, mlp.coefs_[0].T),
        lambda mlp: setattr(mlp, "intercepts_", [b + 1 for b in mlp.intercepts_]),
    ],
)
def test_coefs_that_users_assign(blobs, edit):
    ours, theirs = (
        kind(8, max_iter=2, random_state=0).fit(*blobs)
        for kind in (dp.MLPClassifier, neural_network.MLPClassifier)
    )
    for mlp in (ours, theirs):
        edit(mlp)
    for mlp in (ours, ours, pickle.loads(pickle.dumps(ours))):
        assert_allclose(mlp.predict_proba(blobs[0]), theirs.predict_proba(blobs[0]))
    before = ours.predict_proba(blobs[0])
    assert 0 < abs(ours.partial_fit(*blobs).predict_proba(blobs[0]) - before).max() < 0.1


def test_saved_coefs_survive_an_ablation(blobs):
    mlp = classifier().fit(*blobs)
    before, saved, twin = mlp.predict_proba(blobs[0]), mlp.coefs_[0], copy.copy(mlp)
    assert saved.flags.c_contiguous
    mlp.coefs_[0] = saved * 0
    assert np.ptp(mlp.predict_proba(blobs[0]), axis=0).max() == 0
    mlp.coefs_[0] = saved
    for each in (mlp, twin):
        assert_array_equal(each.predict_proba(blobs[0]), before)


@pytest.mark.parametrize(
    "hold", [lambda coefs: coefs, lambda coefs: [coefs[0]], lambda coefs: [coefs[0].ravel()]]
)
def test_coefs_stay_live_while_held_and_cost_nothing_after(blobs, hold):
    mlp = classifier().fit(*blobs)
    held = hold(mlp.coefs_)
    mlp.predict(blobs[0])
    mlp.partial_fit(*blobs)
    assert_array_equal(held[0].ravel(), mlp.network_.weights[0].ravel())
    held[0][:] = 0
    assert not mlp.network_.weights[0].any()
    mlp.network_.weights[0][:] = 1
    assert (mlp.coefs_[0] == 1).all()
    del held
    mlp.predict(blobs[0])
    assert not mlp._coefs.lent


def test_the_output_activation_may_be_assigned(blobs):
    mlp = classifier().fit(*blobs)
    probabilities, mlp.out_activation_ = mlp.predict_proba(blobs[0]), "identity"
    assert_allclose(special.softmax(mlp.predict_proba(blobs[0]), axis=1), probabilities)


def test_a_warm_start_takes_up_changed_extras(blobs):
    mask = np.ones((8, 12), bool)
    mlp = classifier(warm_start=True, early_stopping=True, masks=[mask, None]).fit(*blobs)
    mask[0] = False
    mlp.set_params(dtype="float32", scoring="loss").fit(*blobs)
    assert mlp.coefs_[0].dtype == np.float32
    assert not mlp.coefs_[0][0].any()
    assert mlp.best_validation_score_ == -min(mlp.validation_loss_curve_)


def test_a_failed_fit_keeps_the_last_model(blobs):
    mlp = classifier().fit(*blobs)
    before = mlp.predict(blobs[0])
    with pytest.raises(ValueError, match="class_weight"):
        mlp.set_params(class_weight={10: -1}).fit(blobs[0], blobs[1] + 10)
    assert_array_equal(mlp.predict(blobs[0]), before)


@pytest.mark.parametrize("early_stopping", [False, True])
@pytest.mark.parametrize(("scale", "epochs"), [(1e6, 200), (1e3, 1), (30, 2)])
def test_a_fit_with_no_usable_weights_raises(blobs, early_stopping, scale, epochs):
    mlp = dp.MLPRegressor(solver="sgd", early_stopping=early_stopping, max_iter=epochs)
    with pytest.raises(dp.DivergenceError, match="diverged"):
        mlp.set_params(random_state=0, learning_rate_init=0.1).fit(blobs[0] * scale, blobs[1])
    assert not hasattr(mlp, "coefs_")


def test_a_classifier_or_a_partial_fit_that_blows_up_raises(blobs):
    X, y = blobs
    with pytest.raises(dp.DivergenceError):
        classifier(solver="sgd", learning_rate_init=1e3, early_stopping=True).fit(X * 1e3, y)
    mlp = dp.MLPRegressor(solver="sgd", warm_start=True, max_iter=5, random_state=0).fit(X, y)
    before = mlp.predict(X)
    for method in (mlp.fit, mlp.partial_fit):
        assert len(mlp.loss_curve_) == 5
        with pytest.raises(dp.DivergenceError):
            method(X * 300, y)
        assert_array_equal(mlp.predict(X), before)


@pytest.mark.filterwarnings("ignore:.*no better than a constant")
def test_a_few_rows_that_mislead_are_no_divergence(blobs):
    y = np.where(np.arange(600) < 500, 0, 2e4)
    options = {"shuffle": False, "learning_rate_init": 1, "random_state": 0}
    assert dp.MLPRegressor(**options).fit(blobs[0], y).predict(blobs[0]).mean() > 1000


def test_early_stopping_keeps_what_was_learned_before_divergence(blobs):
    def blow_up_later(mlp, X, y):
        score = mlp.score(X, y)
        if mlp.n_iter_ == 20:
            mlp.network_.weights[0][:] *= 1e100
        return score

    mlp = dp.MLPRegressor(solver="sgd", early_stopping=True, scoring=blow_up_later, random_state=0)
    with pytest.warns(ConvergenceWarning, match="diverged"):
        mlp.set_params(scoring=lambda *given: blow_up_later(*given) - (given[0].n_iter_ > 19))
        mlp.fit(*blobs)
    assert np.isnan(mlp.validation_scores_[-1])
    assert mlp.score(*blobs) > 0.5


def test_a_scorer_gets_the_frame_and_no_weights_but_the_users(blobs):
    X = pd.DataFrame(blobs[0]).add_prefix("x")
    mlp = classifier(
        early_stopping=True, class_weight="balanced", scoring=lambda _, X, y: len(X["x0"])
    )
    assert mlp.fit(X, blobs[1]).best_validation_score_ == 60


@pytest.mark.parametrize(
    "labels", [np.arange(600) % 3 + 7, 1 - 2 * np.eye(3, dtype=int)[np.arange(600) % 3]]
)
def test_a_multilabel_model_refuses_other_labels(blobs, labels):
    mlp = classifier().fit(blobs[0], np.eye(3, dtype=int)[blobs[1]])
    with pytest.raises(ValueError, match="0 or 1"):
        mlp.partial_fit(blobs[0], labels)


def test_a_pickled_estimator_carries_on_exactly(blobs):
    mlp = classifier().fit(*blobs)
    twin = pickle.loads(pickle.dumps(mlp))
    assert_array_equal(twin.partial_fit(*blobs).coefs_[0], mlp.partial_fit(*blobs).coefs_[0])


def test_sparse_input_is_never_made_dense():
    X = sparse.eye_array(20_000, 500_000, format="csr")  # 80 GB if it were
    mlp = dp.MLPRegressor(hidden_layer_sizes=2, batch_size=5000, max_iter=1).fit(
        X, np.arange(20_000) % 2
    )
    assert mlp.predict(X).shape == (20_000,)


def test_a_parallel_grid_search_over_a_pipeline(blobs):
    pipeline = make_pipeline(StandardScaler(), classifier(max_iter=20))
    search = GridSearchCV(
        pipeline, {"mlpclassifier__learning_rate_init": [1e-6, 0.03]}, n_jobs=-1, cv=2
    )
    assert search.fit(*blobs).best_params_ == {"mlpclassifier__learning_rate_init": 0.03}
