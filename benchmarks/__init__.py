"""deltaprop and its peers, side by side. Run `python -m benchmarks --help`."""

import os

# NumPy reads these as it is imported. They can hold scikit-learn's BLAS to an older CPU's kernel.
for name in ("OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE"):
    os.environ.pop(name, None)
