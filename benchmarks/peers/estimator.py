import deltaprop as dp
from benchmarks.peers import Entry, scikit_learn


def enter(work, X, T):
    options = scikit_learn.options(work) | {"activation": work.hidden, "dropout": work.dropout}
    mlp = dp.MLPClassifier(**options)
    return Entry(lambda: mlp.fit(X, T), work.rows, mlp.fit(X, T).loss_curve_)
