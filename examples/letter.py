"""Character recognition on Frey and Slate's Letter data: shown an H, the network answers H.

    python examples/letter.py DATA

DATA is letter.csv, gzipped or not, with a header and the letter first; or a folder above it. The
first 16,000 rows train the network and the last 4,000 test it. The settings were chosen with
--validate, which holds out 3,000 of the training rows instead.
"""

import argparse
import time
from pathlib import Path

import numpy as np

import deltaprop as dp


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--validate", action="store_true")
    options = parser.parse_args()
    path = options.data if options.data.is_file() else next(options.data.rglob("letter.csv*"), None)
    if path is None:
        raise SystemExit(f"There is no letter.csv at or under {options.data}")
    cells = np.loadtxt(path, str, delimiter=",", skiprows=1)
    letters, labels = np.unique(cells[:, 0], return_inverse=True)
    features = cells[:, 1:].astype(float)
    cut, end = (13_000, 16_000) if options.validate else (16_000, None)
    train, test = slice(cut), slice(cut, end)
    X = (features - features[train].mean(axis=0)) / features[train].std(axis=0)

    net = dp.Network([16, 70, 50, 26], "relu", "softmax")
    optimizer = dp.Adam(0.01, decay=0.1, schedule=dp.CosineDecay(200))
    began = time.perf_counter()
    net.train(X[train], labels[train], optimizer, batch_size=64, epochs=200)
    seconds = time.perf_counter() - began
    right = np.mean(net.predict(X[test]).argmax(axis=1) == labels[test])
    print(f"16-70-50-26: {right:.2%} right, trained in {seconds:.1f} s.")
    print("Published: 95.7% (Zhou and Feng 2017)")

    row = cut + np.flatnonzero(cells[test, 0] == "H")[0]
    (outputs,) = net.predict(X[row])
    print(f"\nShown the first H that it has not seen, measured as {' '.join(cells[row, 1:])},")
    print(f"the network is {outputs.max():.1%} sure of its answer: {letters[outputs.argmax()]}")


if __name__ == "__main__":
    main()
