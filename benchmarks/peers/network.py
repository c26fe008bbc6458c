import deltaprop as dp
from benchmarks.peers import Entry


def enter(work, X, T):
    net = dp.Network(work.sizes, work.hidden, work.output, dtype=work.dtype, density=work.density)
    kinds = {"adam": dp.Adam, "rprop": dp.RProp}
    optimizer = (
        kinds[work.optimizer](work.rate)
        if work.optimizer in kinds
        else dp.SGD(work.rate, work.momentum)
    )
    errors = []

    def train():
        history = net.train(
            X,
            T,
            optimizer,
            work.batch,
            work.epochs,
            dropout=work.dropout,
            progress=False,
            precision=work.precision,
        )
        errors.extend((history.errors[0], history.errors[-1]))

    return Entry(train, work.rows * work.epochs, errors)
