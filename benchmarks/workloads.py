"""The jobs that every contender is given, and their data."""

import gzip
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
import pandas as pd
from scipy import sparse


@dataclass(frozen=True)
class Workload:
    sizes: tuple[int, ...]
    batch: int
    rows: int
    hidden: str = "relu"
    output: str = "softmax"  # with cross-entropy; or "sigmoid", with squared error
    optimizer: str = "adam"  # or "sgd", "momentum", "rprop"
    inputs: str = "dense"  # or "csr", "xor", "mnist"
    dtype: str = "float32"
    precision: str | None = None  # or "bfloat16"
    dropout: float = 0.0
    density: float = 1.0  # of the connections
    epochs: int = 1  # in one timed call

    def __str__(self):
        notes = {"xor": "XOR", "mnist": "MNIST", "csr": "CSR"}.get(self.inputs, "")
        notes += f"{self.density:.0%} connected" * (self.density < 1)
        return "-".join(map(str, self.sizes)) + f" ({notes})" * bool(notes)

    @property
    def rate(self):
        if self.optimizer in ("adam", "rprop"):
            return 0.001
        if self.output == "softmax":
            return 0.01 * min(self.batch / 32, 1)
        return 0.5 if self.inputs == "xor" else 0.01

    @property
    def momentum(self):
        return 0.9 if self.optimizer == "momentum" else 0.0

    def flops(self):
        """For one example, as if dense: three products a layer, but two for the first."""
        weights = [a * b for a, b in pairwise(self.sizes)]
        return 2 * (3 * sum(weights) - weights[0])

    def data(self, folder=None):
        """Inputs, and labels or 0/1 targets that can be learned from them."""
        random, shape = np.random.default_rng(0), (self.rows, self.sizes[0])
        if self.inputs == "xor":
            table = np.array([[0, 0, 0], [0, 1, 1], [1, 0, 1], [1, 1, 0]], self.dtype)
            return table[:, :2].copy(), table[:, 2:].copy()
        if self.inputs == "mnist":
            pixels, labels = (part[: self.rows] for part in mnist(folder, "train"))
            return (pixels / 255).astype(self.dtype), labels
        X = random.standard_normal(shape, dtype=self.dtype)
        if self.inputs == "csr":
            X = sparse.csr_array(X * (random.random(shape) < max(0.05, 2 / shape[1])))
        labels = (X @ random.normal(size=(shape[1], self.sizes[-1]))).argmax(axis=1)
        return X, labels if self.output == "softmax" else np.eye(self.sizes[-1], dtype=self.dtype)[
            labels
        ]


def mnist(folder, part):
    """The pixels and labels of "train" or "t10k"."""
    pixels = _idx(folder / "mnist" / f"{part}-images-idx3-ubyte.gz").reshape(-1, 784)
    return pixels, _idx(folder / "mnist" / f"{part}-labels-idx1-ubyte.gz").astype(int)


def made_up_table(rows, seed=0):
    """20 numeric columns, and a class that depends on them in no straight way."""
    random = np.random.default_rng(seed)
    X = random.standard_normal((rows, 20))
    score = X[:, 0] * X[:, 1] + np.sin(3 * X[:, 2]) + np.abs(X[:, 3:11]).sum(axis=1) / 2 - 3.2
    return pd.DataFrame(X).add_prefix("x"), (score + random.normal(0, 0.3, rows) > 0).astype(int)


def made_up_orders(rows, seed=0):
    """Ten columns as a spreadsheet has them, mostly text, and an amount that depends on them."""
    random = np.random.default_rng(seed)
    minutes = pd.to_timedelta(random.integers(0, 2_000_000, rows), "min")
    placed = pd.Timestamp("2021-01-01") + minutes
    price = random.lognormal(6, 1, rows)
    shop = random.integers(0, max(rows // 500, 5), rows)
    weight = random.gamma(2, 3, rows)
    frame = pd.DataFrame(
        {
            "order": [f"A-{number}" for number in range(rows)],
            "placed": placed.strftime("%d/%m/%Y %H:%M"),
            "due": (placed + pd.Timedelta(days=30)).strftime("%b %d, %Y"),
            "price": [f"${each:,.2f}" for each in price],
            "weight": [f"{each:.1f} kg" for each in weight],
            "shop": [f"shop {each}" for each in shop],
            "route": random.choice(["Air", "sea", "Sea ", "road"], rows),
            "gift": random.random(rows) < 0.2,
            "items": random.poisson(3, rows),
            "rating": np.where(random.random(rows) < 0.3, np.nan, random.random(rows)),
        }
    )
    amounts = np.log(price) + np.sin(shop) + weight / 5 * (placed.day_of_week > 4)
    return frame, amounts + random.normal(0, 0.3, rows)


def _idx(path):
    raw = gzip.decompress(path.read_bytes())
    shape = np.frombuffer(raw, ">u4", count=raw[3], offset=4)
    return np.frombuffer(raw, np.uint8, offset=4 + 4 * raw[3]).reshape(shape)


CLASSIC = {"hidden": "sigmoid", "output": "sigmoid", "optimizer": "momentum"}
TABLE = [
    Workload((2, 4, 1), 1, 4, **CLASSIC, inputs="xor", epochs=50_000),
    Workload((16, 70, 50, 26), 1, 20_000, **CLASSIC),
    Workload((784, 100, 10), 1, 10_000, **CLASSIC),
    Workload((784, 100, 10), 1, 10_000, **CLASSIC, density=0.1),
    Workload((16, 32, 2), 32, 192_000),
    Workload((16, 70, 50, 26), 32, 96_000),
    Workload((54, 100, 7), 200, 200_000),
    Workload((64, 256, 256, 256, 10), 256, 25_600),
    Workload((784, 300, 10), 128, 25_600),
    Workload((784, 300, 10), 128, 25_600, inputs="mnist"),
    Workload((784, 1024, 1024, 10), 512, 5120),
]

ACTIVATIONS = [
    "linear",
    "sigmoid",
    "gaussian",
    "threshold",
    "tanh",
    "relu",
    "leaky_relu",
    "gelu",
    "selu",
    "silu",
]


def random_workloads(count, seed):
    """Shapes that nothing was tuned to. Each has about a tenth of a second of work."""
    random = np.random.default_rng(seed)

    def width(low=3, high=1500):
        return round(float(np.exp(random.uniform(np.log(low), np.log(high)))))

    for place in range(count):
        sizes = (width(), *(width() for _ in range(random.integers(1, 5))), width(3, 100))
        optimizer = ["adam", "momentum", "sgd", "rprop"][place % 4]
        batch = 0 if random.random() < (0.7 if optimizer == "rprop" else 0.1) else width(0.6, 1024)
        weights = sum(a * b for a, b in pairwise(sizes))
        rows = int(np.clip(2e9 / (weights + 2000) / (1 + 16 / (batch or 1e9)), 64, 50_000))
        batch = min(batch or rows, rows)
        yield Workload(
            sizes,
            batch,
            rows // batch * batch,
            hidden=str(random.choice(ACTIVATIONS))
            if place >= len(ACTIVATIONS)
            else ACTIVATIONS[place],
            optimizer=optimizer,
            inputs="csr" if random.random() < 0.25 else "dense",
            dtype=str(random.choice(["float32", "float64"])),
            dropout=0.2 * (random.random() < 0.25),
        )
