"""Two published results on MNIST's handwritten digits (LeCun, Cortes and Burges).

    python examples/mnist.py DATA

DATA is the folder that holds the four gzipped IDX files, or a folder above it. The settings were
chosen with --validate, which holds out the last 10,000 training pictures and never opens the test
files.
"""

import argparse
import gzip
import time
from pathlib import Path

import numpy as np

import deltaprop as dp


def read(folder, part):
    def numbers(kind, header):
        path = next(folder.rglob(f"{part}-{kind}-ubyte.gz"), None)
        if path is None:
            raise SystemExit(f"There is no {part}-{kind}-ubyte.gz under {folder}")
        return np.frombuffer(gzip.decompress(path.read_bytes()), np.uint8, offset=header)

    return numbers("images-idx3", 16).reshape(-1, 784) / np.float32(255), numbers("labels-idx1", 8)


def classic(X, labels):
    """784-300-10, sigmoid units and squared error, by the momentum rule."""
    net = dp.Network([784, 300, 10])
    net.train(X, np.eye(10)[labels], dp.SGD(rate=0.5, momentum=0.9), batch_size=32, epochs=15)
    return net


def modern(X, labels):
    """784-800-10, ReLU units and cross-entropy, by Adam with dropout."""
    net = dp.Network([784, 800, 10], "relu", "softmax")
    optimizer = dp.Adam(0.003, decay=0.03, schedule=dp.CosineDecay(40))
    net.train(X, labels, optimizer, batch_size=128, epochs=40, dropout=0.5)
    return net


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--validate", action="store_true")
    options = parser.parse_args()
    X, labels = read(options.data, "train")
    if options.validate:
        X, labels, X_test, labels_test = X[:50_000], labels[:50_000], X[50_000:], labels[50_000:]
    else:
        X_test, labels_test = read(options.data, "t10k")

    for train, published in (
        (classic, "4.7% (LeCun et al. 1998)"),
        (modern, "1.6% (Simard et al. 2003)"),
    ):
        began = time.perf_counter()
        net = train(X, labels)
        seconds = time.perf_counter() - began
        wrong = np.mean(net.predict(X_test).argmax(axis=1) != labels_test)
        print(train.__doc__)
        print(f"  {wrong:.2%} wrong, trained in {seconds:.1f} s. Published: {published}")


if __name__ == "__main__":
    main()
