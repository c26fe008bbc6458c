"""Every public method, on a small input and a large one."""

import contextlib
import io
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
TABLE_ROWS, SHOWN = (300, 300_000), 8


def run(options):
    cells = {}
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        for work, rows in zip(NETWORKS, TABLE_ROWS, strict=True):
            for calls in (network_calls(work, folder), mlp_calls(work), table_calls(rows, folder)):
                for label, call in calls.items():
                    cells.setdefault(f"`{label}`", []).append(milliseconds(call, options.rounds))
                    print(label, cells[f"`{label}`"][-1], file=sys.stderr)
    slowest = sorted(cells, key=lambda label: -cells[label][1])[:SHOWN]
    small, large = map(timing.figure, np.median(list(cells.values()), axis=0))
    rows = [[label, *map(timing.figure, cells[label])] for label in slowest]
    rows.append([f"The median of all {len(cells)} calls", small, large])
    return timing.table(["Milliseconds", "Small", "Large"], rows)


def milliseconds(call, rounds):
    """A call that takes seconds is timed once, as it has long since paid for any planning."""
    with contextlib.redirect_stdout(io.StringIO()):
        times = [timing.seconds(call)]
        if times[0] < 3:
            times = [timing.seconds(call) for _ in range(rounds)]
    return 1000 * timing.summarise(times).median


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
        "Network.hidden_activations": partial(net.hidden_activations, X),
        "Network.jacobian": partial(net.jacobian, X[:3000]),
        "Network.update": partial(net.update, X, np.zeros((len(X), work.sizes[-1])), dp.SGD()),
        "export a Network to int8": partial(
            dp.export, net, folder / "q.h", precision="int8", sample=X
        ),
        "export a Network to FANN": partial(dp.export, dp.Network(work.sizes), folder / "m.net"),
        "load a FANN network": partial(dp.load, folder / "m.net"),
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
    of_classifier = (
        "confusion",
        "calibration",
        "importance",
        "roc",
        "precision_recall",
        "layer_health",
    )
    return {
        "TableRegressor.fit": partial(regressor.fit, X, amounts),
        "TableRegressor.predict": partial(regressor.predict, X),
        "TableRegressor.score": partial(regressor.score, X, amounts),
        "TableRegressor.predict_interval": partial(regressor.predict_interval, X),
        "TableRegressor.contributions": partial(regressor.contributions, X),
        "TableRegressor.predict, a dict": partial(regressor.predict, X.iloc[0].to_dict()),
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
