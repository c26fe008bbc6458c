"""The Table estimators on real tables: against their peers, and with each ingredient taken out."""

import json
import time
from contextlib import nullcontext
from functools import partial
from unittest.mock import patch

import numpy as np
import pandas as pd
from scipy.stats import gmean
from sklearn import compose, metrics, neural_network, pipeline, preprocessing
from sklearn.model_selection import train_test_split

import deltaprop as dp
from benchmarks import timing, workloads
from benchmarks.resources import peak_bytes
from deltaprop.tabular import encoder
from deltaprop.tabular.ensemble import recipe, run

CLASSES = {  # file in the data folder's tables/: its target
    "letter": "letter",
    "adult": "income",
    "pendigits": "digit",
    "magic": "class",
    "bank_marketing": "y",
    "telco_churn": "Churn",
}
VALUES = {
    "california_housing": "median_house_value",
    "wine_quality": "quality",
    "abalone": "rings",
    "power_plant": "PE",
    "bike_sharing_hour": "cnt",
    "airfoil": "sound_pressure",
}
CHANGES = {  # each gives a patch, or the estimator's parameters
    "One network of a kind, not six": lambda: patch.object(recipe, "MEMBERS", 0),
    "Only the first kind": lambda: patch.object(recipe, "MOST_MIXED_ROWS", 0),
    "No embeddings of numbers": lambda: patch.object(encoder, "MOST_EMBEDDED", 0),
    "Only their coarsest grid": lambda: patch.object(encoder, "MOST_KNOTS", 5),
    "All grids at one rate": lambda: patch.object(recipe, "SMOOTHNESS", 0),
    "No averaging of weights": lambda: patch.object(recipe, "AVERAGING", 0),
    "No early stopping": lambda: patch.multiple(run, TOLERANCE=np.inf, PATIENCE=np.inf),
    "No weight decay": lambda: patch.multiple(recipe, CLASS_DECAY=0, VALUE_DECAY=0),
    "No label smoothing": lambda: patch.object(recipe, "SMOOTHING", 0),
    "No calibration": lambda: patch.object(run, "calibrate", lambda *_: None),
    "`effort=0.2`": {"effort": 0.2},
    "`effort=4`": {"effort": 4},
}


def load(folder, name):
    target = (CLASSES | VALUES)[name]
    frame = pd.read_csv(next(folder.glob(f"tables/{name}.csv*"))).dropna(subset=target)
    return frame.drop(columns=target), frame[target].to_numpy()


def tidy(frame):
    """The work by hand that the peers need."""
    frame = frame.drop(columns=["customerID", "instant", "dteday"], errors="ignore")
    numeric = frame.apply(pd.to_numeric, errors="coerce")
    numeric = numeric.loc[:, numeric.notna().mean() > 0.5]
    words = (
        frame.drop(columns=numeric.columns)
        .fillna("missing")
        .astype(str)
        .astype(object)
        .astype("category")
    )
    return pd.concat([numeric.fillna(numeric.median()), words], axis=1)[frame.columns]


def ours(classify, **parameters):
    return (dp.TableClassifier if classify else dp.TableRegressor)(random_state=0, **parameters)


def catboost(classify):
    import catboost

    class Kind(catboost.CatBoostClassifier if classify else catboost.CatBoostRegressor):
        def fit(self, X, y):
            return super().fit(X, y, cat_features=list(X.select_dtypes("category")))

    return Kind(random_seed=0, verbose=0, allow_writing_files=False)


def lightgbm(classify):
    import lightgbm

    kind = lightgbm.LGBMClassifier if classify else lightgbm.LGBMRegressor
    return kind(random_state=0, verbose=-1)


def plain_mlp(classify):
    scaler = preprocessing.StandardScaler()
    one_hot = preprocessing.OneHotEncoder(handle_unknown="ignore", sparse_output=False)
    words = compose.make_column_selector(dtype_include="category")
    columns = compose.make_column_transformer((one_hot, words), remainder=scaler)
    if classify:
        return pipeline.make_pipeline(columns, neural_network.MLPClassifier(random_state=0))
    mlp = neural_network.MLPRegressor(random_state=0)
    return pipeline.make_pipeline(
        columns, compose.TransformedTargetRegressor(mlp, transformer=scaler)
    )


def measure(model, X, X_test, y, y_test):
    """The error is the share of wrong classes, or the RMSE over the target's deviation."""
    began = time.perf_counter()
    model.fit(X, y)
    figures = {"seconds": time.perf_counter() - began}
    guesses = np.ravel(model.predict(X_test))
    if not hasattr(model, "predict_proba"):
        return figures | {"error": metrics.root_mean_squared_error(y_test, guesses) / y_test.std()}
    loss = metrics.log_loss(y_test, model.predict_proba(X_test), labels=model.classes_)
    return figures | {"error": np.mean(guesses != y_test), "log loss": loss}


def split(X, y):
    return train_test_split(X, y, test_size=0.25, random_state=0)


def ratio(figures, others, what, names=None):
    """A geometric mean. Errors get 0.01 added, so that a nearly solved table cannot decide it."""
    floor = 0.01 * (what == "error")
    names = [name for name in names or figures if what in figures[name] and what in others[name]]
    return gmean([(figures[n][what] + floor) / (others[n][what] + floor) for n in names])


def against_peers(options):
    if options.data is None:
        return "Skipped: this needs --data."
    makers = {"deltaprop": ours, "MLP": plain_mlp, "CatBoost": catboost, "LightGBM": lightgbm}
    results = {who: {} for who in makers}
    for name in CLASSES | VALUES:
        X, y = load(options.data, name)
        ours(name in CLASSES, epochs=1).fit(X[::20], y[::20])  # compiles
        for who, make in makers.items():
            frame = X if who == "deltaprop" else tidy(X)
            results[who][name] = measure(make(name in CLASSES), *split(frame, y))
    if options.recorded:
        results["RealMLP-TD"] = json.loads(options.recorded.read_text("utf-8"))["realmlp"]
    columns = [("error", who, ".4f") for who in results]
    columns += [("log loss", who, ".3f") for who in ("deltaprop", "CatBoost")]
    columns += [("seconds", who, ".2f") for who in makers]
    rows = []
    for name in CLASSES | VALUES:
        cells = [(results[who][name].get(what), form) for what, who, form in columns]
        rows.append([name, *("" if cell is None else format(cell, form) for cell, form in cells)])
    shares = [ratio(results["deltaprop"], results[who], what) for what, who, _ in columns]
    rows.append(["deltaprop's as a multiple", *("" if s == 1 else f"**{s:.3f}**" for s in shares)])
    return timing.table(
        ["Table", *(f"{what.capitalize()}: {who}" for what, who, _ in columns)], rows
    )


def ingredients(options):
    """On a split of the training rows, so that the test rows have no say in the recipe."""
    if options.data is None:
        return "Skipped: this needs --data."
    splits = {name: split(*split(*load(options.data, name))[::2]) for name in CLASSES | VALUES}

    def measure_all(change):
        parameters = change if isinstance(change, dict) else {}
        with nullcontext() if change is parameters else change():
            return {n: measure(ours(n in CLASSES, **parameters), *splits[n]) for n in splits}

    measure_all({"epochs": 1})
    usual, rows = measure_all({}), []
    for label, change in CHANGES.items():
        changed = measure_all(change)
        kinds = [("error", CLASSES), ("log loss", CLASSES), ("error", VALUES), ("seconds", None)]
        rows.append([label, *(f"{ratio(changed, usual, *kind) - 1:+.1%}" for kind in kinds)])
    return timing.table(["Change", "Wrong classes", "Log loss", "RMSE", "Time"], rows)


def large_tables(options):
    jobs = {}
    if options.data is not None:
        (X, y), (X_test, y_test) = (workloads.mnist(options.data, n) for n in ("train", "t10k"))
        jobs["MNIST"] = *(pd.DataFrame(part).add_prefix("p") for part in (X, X_test)), y, y_test
    X_test, y_test = workloads.made_up_table(50_000, seed=1)
    for count in (100_000, 1_000_000):
        X, y = workloads.made_up_table(count)
        jobs[f"Made up, {count:,} × 20"] = X, X_test, y, y_test
    rows = []
    for name, (X, X_test, y, y_test) in jobs.items():
        peak = peak_bytes(partial(ours(True, epochs=1).fit, X, y))
        rows.append([name, f"{X.memory_usage().sum() / 1e6:.0f}", f"{peak / 1e6:.0f}"])
        for make in (ours, lightgbm):
            figures = measure(make(True), X, X_test, y, y_test)
            rows[-1].append(f"{1 - figures['error']:.2%} in {figures['seconds']:.1f} s")
    return timing.table(["Table", "Frame, MB", "Our fit's peak, MB", "deltaprop", "LightGBM"], rows)
