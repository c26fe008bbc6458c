"""Which rows are held out."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import deltaprop as dp
from deltaprop.tabular.hints import Hints
from deltaprop.tabular.rows import Rows
from deltaprop.tabular.schema import Parser
from deltaprop.tabular.splits import NO_FOLD, Splitter

RANDOM = np.random.default_rng


@given(st.integers(0, 1000), st.integers(2, 60))
def test_a_group_is_in_one_fold_and_every_class_is_left_to_learn_from(seed, count):
    groups = RANDOM(seed).permutation(np.arange(300) % count)
    rows = Rows.of(np.zeros((300, 1)), groups % 7, groups=groups)
    folds = Splitter("group").folds(rows, 6, 1 / 6, seed)
    assert (pd.Series(folds.marks).groupby(groups).nunique() == 1).all()
    assert all(set(rows.y[folds.marks != fold]) == set(rows.y) for fold in range(6))
    assert (folds.of(rows) == folds.marks).all()


def test_classes_are_shared_out_evenly():
    rows = Rows.of(RANDOM(0).normal(size=(600, 1)), np.repeat([0, 1], [540, 60]))
    marks = Splitter("random", ("x0",)).folds(rows, 6, 1 / 6, 0).marks
    assert pd.crosstab(marks, rows.y).to_numpy().tolist() == [[90, 10]] * 6


@pytest.mark.parametrize(
    ("levels", "copies", "together"), [(1000, 2, True), (8, 4, True), (2, 1, False)]
)
def test_copies_stay_together_but_not_rows_that_are_alike_by_chance(levels, copies, together):
    X = np.tile(RANDOM(0).integers(levels, size=(300, 4)), (copies, 1))
    rows = Rows.of(X, X[:, 0] % 2)
    marks = Splitter("random", tuple(rows.table.columns)).holdout(rows, 0.2, 0).marks
    assert (pd.Series(marks).groupby(list(X.T)).nunique() == 1).all() == together
    assert np.mean(marks != NO_FOLD) == pytest.approx(0.2, abs=0.02)


def test_by_time_the_latest_are_held_out_for_the_score_but_from_no_member():
    times = np.append(RANDOM(0).permutation(1000) // 4, np.nan)
    rows = Rows.of(times[:, np.newaxis], np.zeros(1001))
    splitter = Splitter.by_time(Parser(rows.table, Hints()), "x0")
    assert ((splitter.holdout(rows, 0.2, 0).marks == 0) == (times >= 200)).all()
    marks = splitter.folds(rows, 6, 1 / 6, 0).marks[np.argsort(times)]
    assert marks.tolist() == [*np.repeat(np.arange(24) % 6, 40), *[NO_FOLD] * 41]


def test_groups_keep_early_stopping_honest():
    patients = np.arange(1200) % 200
    X = RANDOM(0).normal(size=(200, 6))[patients] + RANDOM(1).normal(0, 0.01, (1200, 6))
    y, model = RANDOM(2).normal(size=200)[patients], dp.TableRegressor(0.2, random_state=0)
    assert min(model.fit(X, y).curves_.validation_errors) < 0.3
    assert min(model.fit(X, y, groups=patients).curves_.validation_errors) > 0.7


def test_validation_rows_judge_early_stopping():
    X, model = RANDOM(0).normal(size=(600, 2)), dp.TableRegressor(0.1, random_state=0)
    agreeing = model.fit(X[:500], X[:500, 0], X_val=X[500:], y_val=X[500:, 0]).curves_
    opposed = model.fit(X[:500], X[:500, 0], X_val=X[500:], y_val=-X[500:, 0]).curves_
    assert min(agreeing.validation_errors) < 0.05 < 1 < min(opposed.validation_errors)
    assert opposed.epochs[-1] < agreeing.epochs[-1]
    with pytest.raises(ValueError, match="together with y_val"):
        model.fit(X, X[:, 0], X_val=X)
