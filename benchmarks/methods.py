"""Every public method, on a small input and a large one."""

import pickle
import sys
import tempfile
from functools import partial
from pathlib import Path

import numpy as np

import deltaprop as dp
from benchmarks import timing, workloads

NETWORKS = [
    workloads.Workload((7, 12, 3), 32, 150),
    workloads.Workload((300, 700, 200, 40), 32, 30_000),
]
TABLE_ROWS = (300, 300_000)


def run(options):
    cells = {}
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        for work, rows in zip(NETWORKS, TABLE_ROWS, strict=True):
            for calls in (network_calls(work, folder), mlp_calls(work), table_calls(rows, folder)):
                for label, call in calls.items():
                    cells.setdefault(f"`{label}`", []).append(milliseconds(call, options.rounds))
                    print(label, cells[f"`{label}`"][-1], file=sys.stderr)
    return timing.table(
        ["Milliseconds", "Small", "Large"], [[label, *row] for label, row in cells.items()]
    )


def milliseconds(call, rounds):
    """A call that takes seconds is timed once, as it has long since paid for any planning."""
    times = [timing.seconds(call)]
    if times[0] < 3:
        times = [timing.seconds(call) for _ in range(rounds)]
    return timing.figure(1000 * timing.summarise(times).median)


def network_calls(work, folder):
    X, y = work.data()
    build = partial(dp.Network, work.sizes, "relu", "softmax")
    net = build()
    return {
        "Network()": build,
        "Network.train, one epoch": partial(net.train, X, y, dp.Adam(), 32, 1, progress=False),
        "Network.predict": partial(net.predict, X),
        "Network.error": partial(net.error, X, y),
        "Network.explain, printed": lambda: str(net.explain(X[0], y[0])),
        "check_gradients": partial(dp.check_gradients, net, X, y),
        "figures.network": partial(dp.figures.network, net),
        "figures.error_surface": partial(dp.figures.error_surface, net, X, y),
        **file_calls("Network", net, folder),
    }


def mlp_calls(work):
    X, y = work.data()
    mlp = dp.MLPClassifier(work.sizes[1:-1], max_iter=1, random_state=0)
    regressor = dp.MLPRegressor(hidden_layer_sizes=work.sizes[1:-1], max_iter=1, random_state=0)
    return {
        "MLPClassifier.fit, one epoch": partial(mlp.fit, X, y),
        "MLPClassifier.partial_fit": partial(mlp.partial_fit, X, y),
        "MLPClassifier.predict": partial(mlp.predict, X),
        "MLPClassifier.predict_proba": partial(mlp.predict_proba, X),
        "MLPClassifier.predict_log_proba": partial(mlp.predict_log_proba, X),
        "MLPClassifier.score": partial(mlp.score, X, y),
        "MLPClassifier.hidden_activations": partial(mlp.hidden_activations, X),
        "MLPClassifier.input_gradients": partial(mlp.input_gradients, X),
        "MLPRegressor.fit, one epoch": partial(regressor.fit, X, X[:, 0]),
        "MLPRegressor.partial_fit": partial(regressor.partial_fit, X, X[:, 0]),
        "MLPRegressor.predict": partial(regressor.predict, X),
        "MLPRegressor.score": partial(regressor.score, X, X[:, 0]),
    }


def table_calls(rows, folder):
    X, amounts = workloads.made_up_orders(rows)
    y = np.where(amounts > np.median(amounts), "high", "low")
    classifier = dp.TableClassifier(random_state=0)
    regressor = dp.TableRegressor(random_state=0)
    of_classifier = ("confusion", "calibration", "importance", "layer_health")
    return {
        "TableRegressor.fit": partial(regressor.fit, X, amounts),
        "TableRegressor.predict": partial(regressor.predict, X),
        "TableRegressor.score": partial(regressor.score, X, amounts),
        "TableClassifier.fit": partial(classifier.fit, X, y),
        "TableClassifier.predict_proba": partial(classifier.predict_proba, X),
        "TableClassifier.predict": partial(classifier.predict, X),
        "TableClassifier.predict, one row": partial(classifier.predict, X[:1]),
        "TableClassifier.score": partial(classifier.score, X, y),
        **file_calls("TableClassifier", classifier, folder),
        **{
            f"figures.{name}": partial(getattr(dp.figures, name), classifier, X, y)
            for name in of_classifier
        },
        "figures.residuals": partial(dp.figures.residuals, regressor, X, amounts),
        "figures.learning_curves": partial(dp.figures.learning_curves, classifier),
    }


def file_calls(kind, model, folder):
    return {
        f"save a {kind}": partial(dp.save, model, folder / "model"),
        f"load a {kind}": partial(dp.load, folder / "model"),
        f"pickle and unpickle a {kind}": lambda: pickle.loads(pickle.dumps(model)),
        f"export a {kind} to ONNX": partial(dp.export, model, folder / "model.onnx"),
        f"export a {kind} to C": partial(dp.export, model, folder / "model.h"),
    }
