"""Intervals, contributions, and one row from a dict."""

from functools import partial

import numpy as np

from benchmarks import timing, workloads
from benchmarks.accuracy import CLASSES, VALUES, catboost, load, ours, split, tidy

CALLS = 2000


def intervals(options):
    if options.data is None:
        return "Skipped: this needs --data."
    rows = []
    for name in VALUES:
        X, X_test, y, y_test = split(*load(options.data, name))
        model = ours(False).fit(X, y)
        low, high = model.predict_interval(X_test, 0.9)
        covered = ((low <= y_test) & (y_test <= high))[np.argsort(model.predict(X_test))]
        rows.append([name, *(f"{k.mean():.1%}" for k in (covered, *np.array_split(covered, 2)))])
    return timing.table(["Table", "Covered", "Of the smaller half", "Of the larger"], rows)


def one_row(options):
    if options.data is None:
        return "Skipped: this needs --data."
    rows = []
    for name in ("telco_churn", "adult", "california_housing"):
        X, y = load(options.data, name)
        X = tidy(X)
        row = X.iloc[:1].to_dict("records")[0]
        model, peer = (make(name in CLASSES).fit(X, y) for make in (ours, catboost))
        entries = {"ours": timing.repeated(partial(model.predict, row), CALLS)}
        entries["peer"] = timing.repeated(partial(peer.predict, list(row.values())), CALLS)
        own, theirs = timing.race(entries, options.rounds).values()
        rows.append([name, own, theirs, f"**{theirs.median / own.median:.1f}x**"])
    return timing.table(["Table", "From a dict, µs", "CatBoost from a list, µs", "Lead"], rows)


def contributions(options):
    X, y = workloads.made_up_table(10_000)
    rows = []
    for label, classify in (("Two classes", True), ("A number", False)):
        model = ours(classify).fit(X, y)
        calls = {call: (partial(call, X), len(X)) for call in (model.predict, model.contributions)}
        plain, explained = timing.race(calls, options.rounds).values()
        rows.append([label, plain, explained, f"{explained.median / plain.median:.0f}x"])
    return timing.table(["Predicting", "`predict`, µs a row", "`contributions`", "Ratio"], rows)
