import deltaprop as dp
from benchmarks.peers import Entry, scikit_learn

EPOCHS = 3  # in each timed `fit`, which also checks the data and starts a new optimizer


def enter(work, X, T):
    options = scikit_learn.options(work) | {"activation": work.hidden, "dropout": work.dropout}
    options["max_iter"] = EPOCHS
    mlp = dp.MLPClassifier(**options)
    return Entry(lambda: mlp.fit(X, T), work.rows * EPOCHS, mlp.fit(X, T).loss_curve_)
