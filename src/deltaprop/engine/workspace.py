"""The scratch arrays of one program. They are sized once; nothing is allocated while it runs."""

import numpy as np

from deltaprop.engine.frame import TALLY_WIDTH
from deltaprop.engine.kernels.tile import Sparse
from deltaprop.engine.kernels.units import Units
from deltaprop.engine.layout import DType, Model, Planes, matrix, zeros
from deltaprop.engine.task import Sharing, Task


class Workspace:
    def __init__(self, model: Model, task: Task, sharing: Sharing) -> None:
        rows, dtype = sharing.round_size, model.dtype
        self.rows = rows
        self.tallies = matrix(sharing.members, TALLY_WIDTH, np.dtype(np.float64))
        self.ones = np.ones((rows, 1), dtype)  # the input of every bias

        def units(layer: int) -> Units:
            size, last = model.sizes[layer], layer == len(model.sizes) - 1
            outputs = matrix(rows, size if layer or not task.source.index else 0, dtype)
            separate = layer and (task.goal == "differentiate" or (last and task.goal != "predict"))
            sloped = task.goal != "predict" and (layer or task.readout == 0)
            return Units(
                matrix(rows, size, dtype) if separate else outputs,
                outputs,
                matrix(rows, size, dtype) if sloped else None,
            )

        self.layers = [units(layer) for layer in range(len(model.sizes))]
        self.sparse_inputs = None
        if task.source.nonzeros:
            self.sparse_inputs = sparse_rows(rows, rows * (task.source.nonzeros + 1), dtype)

        # A batch of one round changes the weights at once, unless shares must be added or measured.
        shares = 1 if sharing.by_units else sharing.members
        at_once = task.goal == "learn" and task.batch <= rows and shares == 1 and not task.clip
        self.descents = None
        if task.goal in ("differentiate", "learn") and not at_once and task.readout is None:
            self.descents = Planes(model.sizes, dtype, shares)


def sparse_rows(rows: int, entries: int, dtype: DType) -> Sparse:
    index = np.dtype(np.int32 if entries < 2**31 else np.int64)
    return Sparse(
        zeros(rows, index), zeros(rows, index), zeros(entries, index), zeros(entries, dtype)
    )
