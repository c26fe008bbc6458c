"""The operations that a network's computation is made of, and the buffers that they work on."""

from dataclasses import dataclass
from typing import Literal, NamedTuple

from deltaprop.rules.activations import Activation
from deltaprop.rules.losses import Loss
from deltaprop.rules.optimizers import Optimizer


class Buffer(NamedTuple):
    """The name of an array. Those of units are [example, unit]. Weights are [from, to], with their
    biases, and a descent is −∂E/∂w for each of them."""

    name: Literal[
        "inputs", "sums", "outputs", "slopes", "deltas",
        "weights", "descent", "embeddings", "embedding_descent",
    ]  # fmt: skip
    layer: int = 0


@dataclass(frozen=True)
class Load:
    """The first layer's y are the inputs, or the embeddings of those that have them."""

    inputs: Buffer
    embeddings: Buffer | None
    outputs: Buffer


@dataclass(frozen=True)
class Linear:
    """x_j = b_j + Σ_k w_kj · y_k"""

    inputs: Buffer
    weights: Buffer
    sums: Buffer


@dataclass(frozen=True)
class Activate:
    """y_j = f(x_j), and f′(x_j) if it will be needed."""

    activation: Activation
    sums: Buffer
    outputs: Buffer
    slopes: Buffer | None


@dataclass(frozen=True)
class Dropout:
    """Silence each unit with probability `rate`, and scale up the rest to keep the mean."""

    rate: float
    outputs: Buffer
    slopes: Buffer


@dataclass(frozen=True)
class OutputError:
    """The error E, and δ_j = f′(x_j) · (t_j − y_j), or what another loss makes of it."""

    loss: Loss
    activation: Activation
    sums: Buffer
    outputs: Buffer
    slopes: Buffer
    deltas: Buffer


@dataclass(frozen=True)
class OutputDerivative:
    """δ_j = ∂y/∂x_j, where y is one unit's output. Each δ below is then a derivative of that y."""

    unit: int
    activation: Activation
    outputs: Buffer
    slopes: Buffer
    deltas: Buffer


@dataclass(frozen=True)
class Backward:
    """δ_j = f′(x_j) · Σ_i w_ji · δ_i, over the units i above. The first layer's f′ is 1."""

    above: Buffer
    weights: Buffer
    slopes: Buffer | None
    deltas: Buffer


@dataclass(frozen=True)
class Gradient:
    """−∂E/∂w_kj = δ_j · y_k, summed over the batch. For a bias, y is 1."""

    inputs: Buffer
    deltas: Buffer
    descent: Buffer


@dataclass(frozen=True)
class EmbeddingGradient:
    """−∂E/∂w = δ · (the weight's share in the embedding), summed over the batch."""

    inputs: Buffer
    deltas: Buffer
    descent: Buffer


@dataclass(frozen=True)
class Update:
    """w += Δw by the optimizer's rule, after shortening the whole descent to `clip` at most."""

    optimizer: Optimizer
    l2: bool
    clip: float | None
    descents: tuple[Buffer, ...]
    parameters: tuple[Buffer, ...]


@dataclass(frozen=True)
class Store:
    """Give a buffer as the results, from this column of them on."""

    values: Buffer
    column: int = 0


type Operation = (
    Load | Linear | Activate | Dropout | OutputError | OutputDerivative | Backward
    | Gradient | EmbeddingGradient | Update | Store
)  # fmt: skip
