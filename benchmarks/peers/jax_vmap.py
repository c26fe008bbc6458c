"""JAX on many networks at once: `vmap` over a `lax.scan`, each network with its own shuffle."""

from itertools import pairwise

import jax
import jax.numpy as jnp
import numpy as np

from benchmarks.peers import Entry


def enter(work, X, T, count):
    random, errors = np.random.default_rng(0), []
    layers = [
        (jnp.asarray(random.normal(0, a**-0.5, (count, a, b)), "f"), jnp.zeros((count, b), "f"))
        for a, b in pairwise(work.sizes)
    ]
    X, T = jnp.asarray(X), jnp.asarray(T)

    def error(layers, y, targets):
        for weights, biases in layers:
            y = jax.nn.sigmoid(y @ weights + biases)
        return 0.5 * jnp.square(y - targets).sum()

    def step(state, row):
        layers, changes = state
        loss, gradient = jax.value_and_grad(error)(layers, X[row], T[row])
        changes = jax.tree.map(lambda g, c: work.momentum * c - work.rate * g, gradient, changes)
        return (jax.tree.map(jnp.add, layers, changes), changes), loss

    run = jax.jit(jax.vmap(lambda state, rows: jax.lax.scan(step, state, rows)))
    state = layers, jax.tree.map(jnp.zeros_like, layers)
    rows = np.tile(np.arange(work.rows, dtype=np.int32), (count, work.epochs, 1))

    def train():
        nonlocal state
        state, losses = run(state, random.permuted(rows, axis=2).reshape(count, -1))
        errors.append(float(losses.mean()))

    return Entry(train, count * work.rows * work.epochs, errors)
