"""How often a 2-2-1 network gets stuck on XOR, for a grid of rates and momenta.

python examples/xor_minima.py
"""

import numpy as np

import deltaprop as dp

X, T = [[0, 0], [0, 1], [1, 0], [1, 1]], [0, 1, 1, 0]
RATES, MOMENTA = [0.1, 0.25, 0.5, 1, 2, 4], [0, 0.5, 0.8, 0.9, 0.95]
STARTS, EPOCHS = 128, 10_000

optimizers = [dp.SGD(rate, momentum) for rate in RATES for momentum in MOMENTA]
networks = [dp.Network([2, 2, 1], seed=seed) for _ in optimizers for seed in range(STARTS)]
each = [optimizer for optimizer in optimizers for _ in range(STARTS)]
histories = dp.train_many(networks, X, T, each, epochs=EPOCHS, target_error=0.005)

stuck = np.reshape([not history.converged for history in histories], (len(RATES), len(MOMENTA), -1))
print(f"The share of {STARTS} random starts that have not learned XOR after {EPOCHS:,} epochs\n")
print("rate \\ momentum", *(f"{momentum:>5}" for momentum in MOMENTA))
for rate, shares in zip(RATES, stuck.mean(axis=2), strict=True):
    print(f"{rate:<15}", *(f"{share:>5.0%}" for share in shares))
