"""The mathematics: activations, losses, optimizers and schedules.

Each formula is written once, for one number, with NumPy's functions. So it runs as it stands on
floats and arrays, and the engine turns it into vector instructions by running it on symbols.
For that reason a formula chooses with `np.where`, not `if`, wherever the choice depends on data.
"""
