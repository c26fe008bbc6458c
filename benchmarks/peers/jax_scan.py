"""JAX, with all of a call's epochs compiled into one `lax.scan`."""

from itertools import pairwise

import jax
import jax.numpy as jnp
import numpy as np
import optax
from scipy import sparse

from benchmarks.peers import Entry

jax.config.update("jax_enable_x64", True)


def threshold(z):
    smooth = jax.nn.soft_sign(z)
    return smooth + jax.lax.stop_gradient((z >= 0) - smooth)


ACTIVATIONS = {
    "linear": lambda z: z,
    "gaussian": lambda z: jnp.exp(-z * z),
    "threshold": threshold,
    "gelu": lambda z: jax.nn.gelu(z, approximate=False),
}


def enter(work, X, T):
    if work.density < 1:
        return None
    X, T = jnp.asarray(X.toarray() if sparse.issparse(X) else X), jnp.asarray(T)
    random, errors = np.random.default_rng(0), []
    activation = ACTIVATIONS.get(work.hidden) or getattr(jax.nn, work.hidden)
    layers = [
        (jnp.asarray(random.normal(0, a**-0.5, (a, b)), work.dtype), jnp.zeros(b, work.dtype))
        for a, b in pairwise(work.sizes)
    ]
    kinds = {"adam": optax.adam, "rprop": optax.rprop}
    optimizer = (
        kinds[work.optimizer](work.rate)
        if work.optimizer in kinds
        else optax.sgd(work.rate, work.momentum or None)
    )

    def product(y, weights):
        if not work.precision:
            return y @ weights
        rounded = y.astype(jnp.bfloat16), weights.astype(jnp.bfloat16)
        return jnp.dot(*rounded, preferred_element_type=jnp.float32)

    def error(layers, y, targets, key):
        for place, (weights, biases) in enumerate(layers[:-1]):
            y = activation(product(y, weights) + biases)
            if work.dropout:
                draws = jax.random.uniform(jax.random.fold_in(key, place), y.shape, jnp.float32)
                y = jnp.where(draws >= work.dropout, y / (1 - work.dropout), 0)
        sums = product(y, layers[-1][0]) + layers[-1][1]
        if work.output == "softmax":
            return optax.softmax_cross_entropy_with_integer_labels(sums, targets).mean()
        return optax.l2_loss(jax.nn.sigmoid(sums), targets).sum(axis=1).mean()

    @jax.jit
    def run(state, X, T, batches):
        def step(state, rows):
            layers, memory, key = state
            key = jax.random.fold_in(key, 1000) if work.dropout else key
            loss, gradient = jax.value_and_grad(error)(layers, X[rows], T[rows], key)
            change, memory = optimizer.update(gradient, memory)
            return (optax.apply_updates(layers, change), memory, key), loss

        state, losses = jax.lax.scan(step, state, batches)
        return state, losses.mean()

    state = layers, optimizer.init(layers), jax.random.key(0)
    places = np.tile(np.arange(work.rows, dtype=np.int32), (work.epochs, 1))

    def train():
        nonlocal state
        state, loss = run(state, X, T, random.permuted(places, axis=1).reshape(-1, work.batch))
        errors.append(float(loss))

    return Entry(train, work.rows * work.epochs, errors)
