"""The context: all that a thread knows about its job. The driver advances it; kernels read it."""

import ctypes
from typing import Any

import numpy as np

from deltaprop.cpu.codegen.arrays import Array, Lanes
from deltaprop.cpu.codegen.flow import Variable, when
from deltaprop.cpu.codegen.values import Symbol, Value, constant
from deltaprop.support.arrays import GAP

_ADDRESS = ctypes.c_int64  # 0 means "none"
_COUNT, _REAL = ctypes.c_int64, ctypes.c_double

_FIELDS: list[Any] = [
    # The program
    # A script has the index of the first call of each (phase, partition), and then the calls:
    # each is the address of a kernel, and that of its words.
    ("script", _ADDRESS),
    ("full_script", _ADDRESS),  # for a full micro-batch
    ("partitions", _COUNT),
    ("pass_phases", _COUNT),  # these phases run in each micro-batch; the rest close a step
    ("phases", _COUNT),
    ("micro_batch", _COUNT),  # how many examples the workspace holds
    ("tallies", _ADDRESS),
    ("signals", _ADDRESS),  # the barrier's counter and its alarm
    ("arrivals", _COUNT),  # what that counter must reach for this thread to go on
    ("thread", _COUNT),
    ("threads", _COUNT),
    ("first", _COUNT),  # this thread runs the partitions from the first up to the last
    ("last", _COUNT),
    ("claims", _ADDRESS),  # if it may run others too: for each, the last phase that was claimed
    # The data
    ("inputs", _ADDRESS),  # dense rows, or a CSR matrix's values
    ("input_stride", _COUNT),
    ("column_stride", _COUNT),
    ("columns", _ADDRESS),  # CSR
    ("row_starts", _ADDRESS),  # CSR
    ("targets", _ADDRESS),
    ("target_stride", _COUNT),
    ("weights", _ADDRESS),  # of the examples
    ("results", _ADDRESS),
    ("result_stride", _COUNT),
    ("examples", _COUNT),
    ("rows", _ADDRESS),  # the rows to use, if not all
    ("order", _ADDRESS),  # the rows as this epoch visits them, if not in turn
    # The job
    ("batch_size", _COUNT),
    ("epochs", _COUNT),
    ("shuffle", _COUNT),
    ("seed", _COUNT),
    ("past_epochs", _COUNT),  # of earlier jobs; with the seed, it fixes shuffles and dropout
    ("rates", _ADDRESS),  # one for each epoch
    ("errors", _ADDRESS),  # the error and the L2 penalty of each epoch
    ("target_error", _REAL),
    ("l2", _REAL),
    ("mean_weight", _REAL),  # of the examples; 0 to weigh each batch by its own total
    # Progress
    ("micro_batches", _COUNT),  # left in this slice
    ("epoch", _COUNT),
    ("step", _COUNT),
    ("batch_start", _COUNT),  # these three are positions in the order
    ("batch_stop", _COUNT),
    ("position", _COUNT),
    ("count", _COUNT),  # examples in this micro-batch
    ("rate", _REAL),
    ("scale", _REAL),  # turns a weighted sum over the batch into a mean
    ("step_l2", _REAL),
]


class ContextFields(ctypes.Structure):
    """The context as Python sees it."""

    _fields_ = _FIELDS


CONTEXT = np.dtype(_FIELDS, align=True)
CONTEXT_SPACING = CONTEXT.itemsize + GAP

ALARM = GAP  # the offset in the signals of the flag that releases threads from a barrier

# Each partition adds to its own row of float64 tallies.
ERROR, PENALTY, NOT_FINITE, SQUARED_GRADIENT = range(4)
TALLY_WIDTH = 32


class Context:
    """The running thread's context, as compiled code sees it: each attribute is a field."""

    def __init__(self, start: Value, changing: bool = False, count: int | None = None) -> None:
        """Only the driver is `changing` it. `count` is given where that field is known."""
        vars(self).update(_start=start, _changing=changing)
        if count is not None:
            vars(self)["count"] = constant(count, np.dtype(np.int64))

    def __getattr__(self, name: str) -> Symbol:
        fields, index = self._locate(name)
        return fields[index] if self._changing else fields.fixed(index)

    def __setattr__(self, name: str, value: Any) -> None:
        fields, index = self._locate(name)
        fields[index] = value

    def _locate(self, name: str) -> tuple[Array, int]:
        dtype, offset = CONTEXT.fields[name][:2]  # type: ignore[index]
        return Array(self._start, dtype), offset // dtype.itemsize

    def row(self, example: Any) -> Symbol:
        """The row of the data that an example of this micro-batch comes from."""
        row = Variable(self.position + example)
        with when(self.order != 0):
            row.value = Array(self.order, np.int64)[row.value]
        return row.value


def add_to_tally(tally: Array, kind: int, vector: Symbol, factor: Symbol) -> None:
    """Where the lanes are networks, each has its own."""
    if len(tally.shape) == 1:
        tally[kind] += vector.sum().astype(np.float64) * factor
    else:
        tally[kind, Lanes(0, vector.lanes)] += vector.astype(np.float64) * factor
