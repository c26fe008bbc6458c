"""Intervals, class scores, thresholds, contributions, and one row from a dict."""

import copy
import io
import json
import math
import warnings
from itertools import combinations
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from conftest import make_customers
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import metrics

import deltaprop as dp
from deltaprop.inspection.evaluation import Evaluation
from deltaprop.tabular.frames import as_table

ROW = {"city": "Oslo", "income": "1200.5", "age": 41, "zip": 8, "member": True}
ROW |= {"joined": "2023-05-06"}
FIRST_RELEASE = Path(__file__).parent.parent / "models" / "version-1"


def noisier_when_large(count, seed):
    random = np.random.default_rng(seed)
    X = pd.DataFrame(random.uniform(0, 1, (count, 3)), columns=list("abc"))
    return X, 10 * X.a + random.normal(size=count) * (0.1 + X.a) * np.where(X.b > 0.5, 3, 1)


def test_intervals_cover_and_are_wider_where_the_noise_is(tmp_path):
    model = dp.TableRegressor(effort=0.3, random_state=0).fit(*noisier_when_large(6000, 0))
    X, y = noisier_when_large(6000, 1)
    for coverage in (0.5, 0.9):
        low, high = model.predict_interval(X, coverage)
        covered = (low <= y) & (y <= high)
        for rows in (X.a < 0.3, X.a > 0.7, X.b < 0.4, X.b > 0.6):
            assert covered[rows].mean() == pytest.approx(coverage, abs=0.06)
    assert (high - low)[X.b > 0.6].mean() > 2 * (high - low)[X.b < 0.4].mean()
    dp.save(model, tmp_path / "model")
    assert_array_equal(dp.load(tmp_path / "model").predict_interval(X), (low, high))


@pytest.mark.parametrize("kind", ["wide", "categories", "constant"])
def test_intervals_of_odd_tables_are_finite(kind):
    random = np.random.default_rng(0)
    X = random.normal(size=(400, 3000)) if kind == "wide" else random.choice(list("abc"), (400, 5))
    y = np.full(400, 3.0) if kind == "constant" else random.standard_t(2, 400)
    low, high = dp.TableRegressor(effort=0.1, random_state=0).fit(X, y).predict_interval(X)
    assert np.isfinite(high - low).all() and np.mean((low <= y) & (y <= high)) > 0.8


def test_intervals_that_cannot_be_given_are_refused():
    X, y = noisier_when_large(60, 0)
    model = dp.TableRegressor(effort=0.1).fit(X, y)
    with pytest.raises(ValueError, match="too few rows for a coverage"):
        model.predict_interval(X, 0.99)
    with pytest.raises(ValueError, match="coverage"):
        model.predict_interval(X, 90)
    old = dp.load(FIRST_RELEASE / "TableRegressor.safetensors")
    with pytest.raises(ValueError, match="Train it again"):
        old.predict_interval(dict.fromkeys(old.columns_))


def test_collinear_columns_are_learned_through_whitening():
    random = np.random.default_rng(0)
    common, own = random.normal(size=(600, 1)), random.normal(size=(600, 12))
    X, y = common + 0.02 * own, own[:, 0] - own[:, 1]
    model = dp.TableRegressor(random_state=0).fit(X[:400], y[:400])
    alone = dp.TableRegressor(random_state=0, hidden_layer_sizes=(128, 128)).fit(X[:400], y[:400])
    assert model.score(X[400:], y[400:]) > 0.85 > alone.score(X[400:], y[400:])
    model.set_params(warm_start=True, epochs=1).fit(X[:400], y[:400])
    assert model.score(X[400:], y[400:]) > 0.8


def test_a_warm_start_with_another_effort_is_refused_though_a_simpler_kind_would_fit():
    X, y = noisier_when_large(300, 0)
    model = dp.TableRegressor(random_state=0).fit(X, y + 4 * (X.c > 0.5))
    assert len({network.sizes for network in model.networks_}) > 1
    with pytest.raises(ValueError, match="warm_start needs the same effort"):
        model.set_params(warm_start=True, effort=0.2).fit(X, y)


@pytest.mark.parametrize("classes", [2, 4])
def test_class_scores_are_scikit_learns(classes):
    random = np.random.default_rng(0)
    X = random.integers(5, size=(900, 2))  # so that probabilities tie
    y = np.clip((X.sum(axis=1) + random.normal(size=900) * 1.5) * classes // 12, 0, classes - 1)
    model = dp.TableClassifier(effort=0.1, random_state=0).fit(X, y := y.astype(int))
    figures, chances = Evaluation.of(model, X, y).score.figures(), model.predict_proba(X)
    precisions, recalls, *_ = metrics.precision_recall_fscore_support(
        y, model.predict(X), average=None, zero_division=np.nan
    )
    for n, found in enumerate(figures["classes"].values()):
        assert found["auc"] == pytest.approx(metrics.roc_auc_score(y == n, chances[:, n]))
        expected = metrics.average_precision_score(y == n, chances[:, n])
        assert found["average_precision"] == pytest.approx(expected)
        assert_allclose(
            np.array([found["precision"], found["recall"]], float), [precisions[n], recalls[n]]
        )
    assert len(dp.figures.roc(model, X, y).data) == (2 if classes == 2 else 5)


def test_a_threshold_decides_and_is_saved(table_models, customers, tmp_path):
    model = copy.deepcopy(table_models[0])
    chances = model.predict_proba(customers)
    for threshold, chosen in (
        (0.02, chances[:, 1] >= 0.02),
        ({"large": 0.02}, chances[:, 0] < 0.02),
    ):
        dp.save(model.set_params(threshold=threshold), tmp_path / "model")
        assert_array_equal(dp.load(tmp_path / "model").predict(customers) == "small", chosen)
        assert model.score(customers, customers.plan) == np.mean(
            (customers.plan == "small") == chosen
        )
    for wrong in (1.5, {"huge": 0.5}, {}, {"large": 0.1, "small": 0.9}, "high"):
        with pytest.raises((ValueError, TypeError), match="threshold"):
            model.set_params(threshold=wrong).predict(customers)
    with pytest.raises(ValueError, match="two classes, but this one has 4"):
        dp.TableClassifier(threshold=0.3).fit(customers[["age"]], customers.city)


def exact_shapley_values(predict, row, typical):
    count, shares = len(row), np.zeros(len(row))
    every = [some for size in range(count + 1) for some in combinations(range(count), size)]
    rows = [np.where(np.isin(np.arange(count), some), row, typical) for some in every]
    worth = dict(zip(every, predict(np.array(rows)), strict=True))
    for some in every:
        for column in set(range(count)) - set(some):
            gain = worth[tuple(sorted((*some, column)))] - worth[some]
            shares[column] += gain / count / math.comb(count - 1, len(some))
    return shares


@pytest.mark.filterwarnings("ignore:All numbers in")
@pytest.mark.parametrize(("columns", "tolerance"), [(4, 1e-4), (10, 0.05)])
def test_contributions_are_shapley_values(columns, tolerance):
    X = np.random.default_rng(0).normal(size=(1001, columns))
    y = X[:, 0] * X[:, 1] + np.abs(X[:, 2]) - X[:, 3]
    model = dp.TableRegressor(effort=0.2, random_state=0).fit(X, y)
    found = model.contributions(X[:5])
    assert_allclose(found.sum(axis=1), model.predict(X[:5]), atol=1e-9)
    expected = [exact_shapley_values(model.predict, row, np.median(X, axis=0)) for row in X[:5]]
    assert_allclose(found.drop(columns="baseline"), expected, atol=tolerance)


def test_contributions_of_many_columns_come_from_gradients():
    X = np.random.default_rng(0).normal(size=(2000, 40))
    model = dp.TableRegressor(effort=0.2, random_state=0).fit(X, X @ (slopes := np.arange(40) % 3))
    found = model.contributions(X[:50])
    assert_allclose(found.sum(axis=1), model.predict(X[:50]), atol=1e-9)
    assert np.corrcoef(found.to_numpy()[:, :40].ravel(), (X[:50] * slopes).ravel())[0, 1] > 0.98


def test_contributions_have_every_column_and_any_class(table_models, customers):
    model, rows = table_models[0], customers[40:50]
    found = model.contributions(rows)
    assert list(found) == [*model.columns_, "baseline"] and found.index.equals(rows.index)
    assert not found.customer.any()
    assert_allclose(found.sum(axis=1), model.predict_proba(rows)[:, 1], atol=1e-9)
    assert_allclose(model.contributions(rows, "large").income, -found.income, atol=1e-5)
    with pytest.raises(ValueError, match="no class 'huge'"):
        model.contributions(rows, "huge")


@pytest.fixture(scope="module")
def of_each_kind():
    frame = make_customers().assign(zip=[7, 8, 9] * 200, income=lambda f: f.income.astype(str))
    model = dp.TableRegressor(effort=0.1, random_state=0, columns={"zip": "category"})
    return model.fit(frame[list(ROW)], frame.bill)


def outcome(call, X):
    with warnings.catch_warnings(record=True) as said:
        warnings.simplefilter("always")
        try:
            return call(X).tolist(), [str(each.message) for each in said]
        except (ValueError, TypeError) as error:
            return str(error)


ODD = [None, np.nan, np.inf, True, "", "?", "1,5", "oslo ", "x", 10**9, 7.0, "7", "1.234", "-007"]
ODD += ["2023-02-30", "2023-05-06T24:00", "2023-05-06 10:30", pd.NaT, pd.Timestamp(0, tz="CET")]
DATES = st.datetimes(pd.Timestamp("1900"), pd.Timestamp("2100"))


@settings(max_examples=500)
@given(
    st.sampled_from(list(ROW)),
    st.sampled_from(ODD)
    | st.floats(-90, 90)
    | st.integers(0, 9)
    | DATES
    | DATES.map(lambda d: d.date()),
)
def test_a_dict_is_read_as_a_frame_is(of_each_kind, name, cell):
    assert of_each_kind._model.answer_row(ROW | {"other": "x"}) is not None
    row = ROW | {name: cell}
    quick, parsed = (outcome(of_each_kind.predict, X) for X in (row, as_table([row])))
    assert quick == (parsed if isinstance(parsed, str) else (pytest.approx(parsed[0]), parsed[1]))


def test_the_commands(cli, customers):
    customers.drop(columns="joined").assign(rare=customers.bill > 65).to_csv("all.csv", index=False)
    given = ["train", "all.csv", "--effort", "0.1", "--as", "plan=ignored"]
    lines = cli(
        *given, *["-t", "rare", "-o", "rare", "--as", "bill=ignored", "--threshold", "True=0.1"]
    ).stdout.splitlines()
    assert lines[0].startswith("AUC 0.") and lines[2].split() == [
        "Class",
        "Rows",
        "Precision",
        "Recall",
    ]
    recalls = [
        json.loads(cli("evaluate", "rare", "all.csv", "--json", *more).stdout)["classes"]["True"][
            "recall"
        ]
        for more in ((), ("--threshold", "True=0.9"))
    ]
    assert recalls[0] > recalls[1]
    cli("predict", "rare", "all.csv", "--interval", 0.9, fails="for a target that is a number")
    cli(*given, "-t", "bill", "-o", "bill")
    text = cli("predict", "bill", "all.csv", "--interval", 0.9, "--explain").stdout
    found = pd.read_csv(io.StringIO(text))
    assert_allclose(
        found.filter(regex="contribution_|baseline").sum(axis=1), found.prediction, atol=1e-6
    )
    assert 0.85 < customers.bill.between(found.low, found.high).mean() < 1
