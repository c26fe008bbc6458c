"""The Table estimators."""

import copy
import tracemalloc

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from conftest import make_customers
from sklearn.metrics import log_loss
from sklearn.utils.estimator_checks import parametrize_with_checks

import deltaprop as dp
from deltaprop.estimators import table
from deltaprop.tabular import schema, survey

QUICK = {"effort": 0.1, "random_state": 0}
RANDOM = np.random.default_rng


@parametrize_with_checks([dp.TableClassifier(0.05), dp.TableRegressor(0.05)])
@pytest.mark.filterwarnings("ignore")
def test_scikit_learns_checks(estimator, check):
    check(estimator)


def test_every_kind_of_column_is_learned_from(table_models):
    (classifier, regressor), new = table_models, make_customers(seed=1)
    kinds = [column.kind for column in regressor.columns_.values()]
    assert kinds == ["ignored", "date", "category", "number", "number", "category"]
    assert classifier.score(new, new.plan) > 0.9
    assert regressor.score(new, new.bill) > 0.98  # which takes the weekday and the missing ages


@pytest.mark.parametrize("convert", [pl.from_pandas, pa.table, lambda frame: frame.astype(str)])
def test_other_frames_give_the_same_model(table_models, customers, convert):
    X = convert(customers.drop(columns=["bill", "plan"]))
    model = dp.TableRegressor(**QUICK).fit(X, customers.bill)
    assert (model.predict(X) == table_models[1].predict(customers)).all()


def test_columns_match_by_name(table_models, customers):
    model = table_models[0]
    jumbled = customers.iloc[:, :0:-1].rename(columns=lambda n: f" {n.upper()}")
    assert (model.predict(customers.to_dict("records")) == model.predict(customers)).all()
    with pytest.warns(UserWarning, match="knows none of the categories in 'city'"):
        model.predict(customers.assign(city=3))
    assert (model.predict_proba(jumbled) == model.predict_proba(customers)).all()
    with pytest.raises(ValueError, match=r"no column 'income'\. Did you mean 'incme'"):
        model.predict(customers.rename(columns={"income": "incme"}))


@pytest.mark.filterwarnings("ignore:Most numbers")
def test_strange_rows_get_sound_answers(table_models, customers):
    strange = customers[:4].assign(
        city=["Atlantis", None, "", " OSLO"], income=[1e308, -1e308, None, 0]
    )
    assert np.abs(table_models[1].predict(strange.assign(joined=None, member=None))).max() < 200
    assert table_models[0].predict_proba(customers[:0]).shape == (0, 2)


@pytest.mark.parametrize(
    "labels",
    [[3, 10**12], [True, False], ["a", "A"], ["NA", "EU"], ["None", " x"], [1.0, 2.0], [1, "many"]],
    ids=str,
)
def test_labels_come_back_as_they_were_given(labels):
    y = [labels[number % 2] for number in range(40)]
    guesses = dp.TableClassifier(**QUICK).fit([[n % 2] for n in range(40)], y).predict([[0], [1]])
    assert list(map(repr, guesses.tolist())) == list(map(repr, labels))


@pytest.mark.parametrize("kind", [dp.TableClassifier, dp.TableRegressor])
def test_rows_without_a_target_are_counted_and_play_no_part(kind, customers):
    X, y = customers[["income", "city"]], pd.Series(customers.bill > 35, dtype="Int64")
    y[:50] = None
    with pytest.warns(UserWarning, match="Left out 50 row"):
        model = kind(**QUICK).fit(X, y)
    assert model.n_unlabelled_ == 50
    assert (model.predict(X) == kind(**QUICK).fit(X[50:], y[50:]).predict(X)).all()


@pytest.mark.parametrize(
    "choices",
    [
        {"optimizer": "sgd"},
        {"momentum": 0.9},
        {"optimizer": "adam"},
        {"optimizer": "rprop"},
        {"momentum": 0.9, "rate": 0.005, "hidden_layer_sizes": [8], "activation": "sigmoid"},
    ],
    ids=str,
)
def test_a_named_optimizer_learns_with_its_defaults(choices):
    X = RANDOM(0).normal(size=(900, 12))
    y = X[:, 0] + np.abs(X[:, 1])
    model = dp.TableRegressor(random_state=0, **choices).fit(X[:600], y[:600])
    assert len(model.networks_) == 1
    assert model.score(X[600:], y[600:]) > 0.8


def test_numbers_on_another_scale_are_pointed_out():
    X = RANDOM(0).random((50, 2))
    with pytest.warns(UserWarning, match="in 'x1' are over ten times"):
        dp.TableRegressor(**QUICK).fit(X, X[:, 0]).predict(X * [1, 100])


def test_every_label_is_a_class_unless_it_is_declared_missing():
    X, y = RANDOM(0).normal(size=(30, 2)), ["NA", "EMEA", "-", "?", "", "nan"] * 5
    assert dp.TableClassifier(**QUICK).fit(X, y).classes_.tolist() == np.unique(y).tolist()
    with pytest.warns(UserWarning, match="Left out 10 row"):
        model = dp.TableClassifier(**QUICK, missing=["?", ""]).fit(X, y)
    assert model.classes_.tolist() == ["-", "EMEA", "NA", "nan"]


@pytest.mark.parametrize("kind", [dp.TableClassifier, dp.TableRegressor])
def test_masked_means_missing(kind):
    X, hidden = RANDOM(0).normal(size=(100, 2)), np.arange(100) < 10
    y = np.ma.masked_equal(np.where(hidden, -9999, X[:, 0] > 0), -9999)
    masked, blank = np.ma.masked_greater(X, 1), np.where(X > 1, np.nan, X)
    with pytest.warns(UserWarning, match="Left out 10 row"):
        model = kind(**QUICK).fit(masked, y)
    assert (
        model.predict(masked) == kind(**QUICK).fit(blank[10:], y.data[10:]).predict(blank)
    ).all()
    assert model.score(X, y) == model.score(X[10:], y.data[10:])
    with pytest.raises(ValueError, match="weight"):
        model.fit(X, y.data, np.ma.array(np.ones(100), mask=hidden))


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"shop": "elsewhere"}, "knows none of the categories in 'shop'"),
        ({"shop": None}, "'shop' is empty"),
        ({"grams": np.nan}, "'grams' is empty"),
        ({"grams": lambda frame: frame.grams / 1000}, "in 'grams' are under a tenth"),
    ],
)
def test_drift_is_said_aloud(change, message):
    X = pd.DataFrame({"shop": [f"S{n % 100}" for n in range(500)], "grams": np.arange(500) * 10})
    model = dp.TableRegressor(**QUICK, epochs=1).fit(X, X.grams)
    with pytest.warns(UserWarning, match=message):
        model.predict(X.assign(**change))


def test_attributes_that_users_set_are_used_and_saved(tmp_path):
    X = RANDOM(0).normal(size=(30, 2))
    model = dp.TableClassifier(random_state=0, epochs=2).fit(X, [0, 1] * 15)
    whole = model.predict_proba(X)
    model.networks_, model.classes_ = model.networks_[:1], np.array(["no", "yes"])
    dp.save(model, tmp_path / "model")
    loaded = dp.load(tmp_path / "model")
    assert loaded.classes_.tolist() == ["no", "yes"]
    assert (loaded.predict_proba(X) == model.predict_proba(X)).all()
    assert (whole != model.predict_proba(X)).any()


def test_thirty_rows_sorted_by_class_with_a_class_of_one():
    y = np.repeat(["a", "b", "c"], [15, 14, 1])
    X = RANDOM(0).normal(size=(30, 2)) + 5 * (y[:, np.newaxis] == ["a", "b"])
    model = dp.TableClassifier(random_state=0).fit(X, y)
    assert model.predict([[5, 0], [0, 5]]).tolist() == ["a", "b"]
    assert model.classes_.tolist() == ["a", "b", "c"]


def test_a_few_rows_that_recur_are_learned_by_heart(xor):
    X, y = (np.repeat(part, 100, axis=0) for part in xor)
    assert dp.TableClassifier(**QUICK).fit(X, y.ravel()).score(X, y.ravel()) == 1


def test_large_values_with_small_differences():
    x = RANDOM(0).uniform(size=500)
    X, y = (1.7e12 + 100 * x)[:, np.newaxis], 1e9 + np.sin(9 * x)
    assert dp.TableRegressor(**QUICK).fit(X, y).score(X, y) > 0.99


def test_rare_large_targets_that_a_column_explains_are_learned():
    X = pd.DataFrame({"x": RANDOM(0).normal(size=2000), "plan": ["home", "shop"] * 1000})
    X.loc[::300, "plan"] = "enterprise"
    y = np.where(X.plan == "enterprise", 50_000, 100) * (1 + X.x / 20)
    assert dp.TableRegressor(**QUICK).fit(X, y).score(X, y) > 0.9


def test_four_far_targets_are_explained_among_many_columns():
    X = pd.DataFrame(RANDOM(0).normal(size=(1000, 10))).add_prefix("x")
    X["plan"] = np.where(X.index % 250, "home", "enterprise")
    y = np.where(X.plan == "enterprise", 5000, 50) + 10 * X.x0
    assert dp.TableRegressor(random_state=0).fit(X, y).predict(X[::250]).mean() > 1000


@pytest.mark.parametrize(
    "spell",
    [lambda n: f"{n // 60}:{n % 60:02}", lambda n: f"{n:,}" if n < 1500 else f"{n:,.1f}"],
    ids=["durations", "thousands"],
)
def test_a_targets_spelling_holds_for_any_of_its_rows(spell, tmp_path):
    X = np.arange(1000, 1600)[:, np.newaxis]
    y = list(map(spell, X[:, 0]))
    dp.save(dp.TableRegressor(**QUICK).fit(X, y), tmp_path / "model")
    assert dp.load(tmp_path / "model").score(X[:450], y[:450]) > 0.9


def test_a_far_target_that_many_rows_have_is_no_outlier():
    X = RANDOM(0).normal(size=(1000, 1))
    y = np.where(X[:, 0] > 0, 1000, RANDOM(1).integers(25, size=1000))
    assert dp.TableRegressor(**QUICK).fit(X, y).score(X, y) > 0.9


def test_the_scale_of_the_weights_does_not_matter(customers):
    X, y = customers[["income", "age"]][:60], customers.plan[:60]
    fits = [dp.TableClassifier(**QUICK).fit(X, y, np.full(60, weight)) for weight in (1, 4)]
    np.testing.assert_allclose(*(model.predict_proba(X) for model in fits), atol=1e-4)


def test_fifty_thousand_categories():
    codes = RANDOM(0).permutation(150_000) % 50_000
    X = pd.DataFrame({"shop": [f"s{code}" for code in codes]})
    y = RANDOM(1).normal(size=50_000)[codes]
    assert dp.TableRegressor(0.01, epochs=5, random_state=0).fit(X, y).score(X, y) > 0.7


def test_probabilities_of_a_rare_class_can_be_trusted():
    X = RANDOM(0).normal(size=(30_000, 3))
    chances = 1 / (1 + np.exp(4.5 - X[:, 0]))
    y = RANDOM(1).random(len(X)) < chances
    ours = dp.TableClassifier(**QUICK).fit(X[:15_000], y[:15_000]).predict_proba(X[15_000:])
    assert log_loss(y[15_000:], ours) < 1.05 * log_loss(y[15_000:], chances[15_000:])
    assert ours[:, 1].mean() == pytest.approx(chances.mean(), rel=0.2)


def test_weights_move_the_probabilities():
    X, y = RANDOM(0).normal(size=(2000, 1)), np.arange(2000) % 10 == 0
    for options, weights in (({"class_weight": "balanced"}, None), ({}, 1 + 8 * y)):
        model = dp.TableClassifier(**QUICK, **options).fit(X, y, weights)
        assert model.predict_proba(X)[:, 1].mean() == pytest.approx(0.5, abs=0.05)


def test_the_number_of_threads_does_not_change_the_model(table_models, customers):
    model = dp.TableRegressor(**QUICK, n_jobs=1).fit(customers.iloc[:, :6], customers.bill)
    assert (model.predict(customers) == table_models[1].predict(customers)).all()


def test_a_decision_can_be_overridden_and_a_failed_fit_loses_nothing(customers):
    X = customers[["age", "city"]]
    model = dp.TableRegressor(**QUICK, columns={"AGE": "category"}).fit(X, customers.bill)
    before = model.predict(X)
    assert model.columns_["age"].kind == "category"
    with pytest.raises(ValueError, match=r"'city', row 0: .* is not a number"):
        model.set_params(columns={"city": "number"}).fit(X, customers.income)
    assert (model.predict(X) == before).all()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"optimizer": "lbfgs"}, "optimizer must be one of"),
        ({"momentum": 0.9, "optimizer": "adam"}, "momentum is for"),
        ({"rate": -1}, "rate must be positive"),
        ({"date_order": "iso"}, "date_order must be"),
        ({"class_weight": "even"}, "class_weight must be a dict"),
        ({"class_weight": {"lrage": 2}}, "class_weight has 'lrage'"),
        ({"class_weight": {"large": -1}}, "at least 0"),
        ({"warm_start": True, "hidden_layer_sizes": 7}, "the same effort"),
    ],
)
def test_a_bad_parameter_is_named_and_loses_nothing(table_models, customers, options, message):
    model = copy.deepcopy(table_models[0]).set_params(**options)
    with pytest.raises(ValueError, match=message):
        model.fit(customers.iloc[:, :6], customers.plan)
    model.set_params(date_order=None)
    assert (model.predict_proba(customers) == table_models[0].predict_proba(customers)).all()


def test_limits(monkeypatch):
    monkeypatch.setattr(schema, "MOST_CATEGORIES", 10)
    for X, y, limit in [
        (np.zeros((2, 20_001)), [0, 1], "20,001 columns"),
        (np.zeros((6000, 1)), np.arange(6000), "6,000 classes"),
        ([[f"c{n % 11}"] for n in range(44)], [0, 1] * 22, "11 categories"),
    ]:
        with pytest.raises(ValueError, match=limit):
            dp.TableClassifier().fit(X, y)


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize(
    "fit",
    [
        lambda X, y: dp.Network([40, 4, 2], "relu", "softmax").train(X, y, epochs=1),
        lambda X, y: dp.MLPClassifier(4, max_iter=1).fit(X, y),
        lambda X, y: dp.TableClassifier(0.01, epochs=1, hidden_layer_sizes=4).fit(X, y),
    ],
)
def test_a_memory_map_is_not_copied(fit, tmp_path, monkeypatch):
    monkeypatch.setattr(table, "LARGEST_COPY", 0)
    monkeypatch.setattr(survey, "SAMPLED_CELLS", 0)
    np.save(tmp_path / "X.npy", RANDOM(0).normal(size=(500_000, 40)))
    X = np.load(tmp_path / "X.npy", mmap_mode="r")
    y = (X[:, 0] > 0).astype(int)
    fit(X[:100], y[:100])
    tracemalloc.start()
    fit(X, y)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < X.nbytes / 3


def test_rows_of_a_masked_array_keep_their_masks(blobs):
    X, y = blobs
    model, masked = dp.TableRegressor(0.05, epochs=2).fit(X, y), np.ma.masked_greater(X[:20], 1)
    assert (model.predict(list(masked)) == model.predict(masked.filled(np.nan))).all()
