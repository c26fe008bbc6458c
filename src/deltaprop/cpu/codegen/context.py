"""The context: all that a thread knows about its job. The driver advances it; kernels read it."""

import ctypes
from typing import Any

import numpy as np

from deltaprop.support.arrays import GAP

_ADDRESS = ctypes.c_int64  # 0 means "none"
_COUNT, _REAL = ctypes.c_int64, ctypes.c_double

_FIELDS: list[Any] = [
    # The program
    ("calls", _ADDRESS),  # pairs: a kernel, its arguments
    ("starts", _ADDRESS),  # the first call of each (phase, partition)
    ("partitions", _COUNT),
    ("pass_phases", _COUNT),  # these phases run in each micro-batch; the rest close a step
    ("phases", _COUNT),
    ("micro_batch", _COUNT),  # how many examples the workspace holds
    ("tallies", _ADDRESS),
    ("signals", _ADDRESS),  # the barrier's counter and its alarm
    ("arrivals", _COUNT),  # what that counter must reach for this thread to go on
    ("thread", _COUNT),
    ("threads", _COUNT),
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
    ("batch_start", _COUNT),  # these three are places in the order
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


CONTEXT = np.dtype(_FIELDS, align=True)  # as Numba and the kernels see it
CONTEXT_SPACING = CONTEXT.itemsize + GAP

ALARM = GAP  # the offset in the signals of the flag that releases threads from a barrier

# Each partition adds to its own row of float64 tallies.
ERROR, PENALTY, NOT_FINITE, SQUARED_GRADIENT = range(4)
TALLY_WIDTH = 32
