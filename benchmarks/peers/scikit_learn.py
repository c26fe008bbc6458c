"""scikit-learn. After sigmoid outputs it offers only cross-entropy, so it uses that."""

from sklearn.neural_network import MLPClassifier
from threadpoolctl import ThreadpoolController

from benchmarks.peers import Entry, shortened
from benchmarks.timing import seconds

ACTIVATIONS = {"linear": "identity", "sigmoid": "logistic", "tanh": "tanh", "relu": "relu"}


def options(work):
    return {
        "hidden_layer_sizes": work.sizes[1:-1],
        "solver": "sgd" if work.optimizer == "momentum" else work.optimizer,
        "alpha": 0,
        "batch_size": work.batch,
        "learning_rate_init": work.rate,
        "momentum": work.momentum,
        "nesterovs_momentum": False,
        "max_iter": 1,
        "n_iter_no_change": float("inf"),
        "warm_start": True,
        "random_state": 0,
    }


def enter(work, X, T):
    if (
        work.hidden not in ACTIVATIONS
        or work.optimizer == "rprop"
        or work.dropout
        or work.density < 1
    ):
        return None
    X, T, epochs = shortened(work, X, T)
    mlp = MLPClassifier(
        **options(work) | {"activation": ACTIVATIONS[work.hidden], "max_iter": epochs}
    )
    pools = ThreadpoolController()

    def train(threads):
        with pools.limit(limits=threads):
            mlp.fit(X, T)

    train(None)
    best = min((None, 1), key=lambda threads: seconds(lambda: train(threads)))
    return Entry(lambda: train(best), len(T) * epochs, mlp.loss_curve_)
