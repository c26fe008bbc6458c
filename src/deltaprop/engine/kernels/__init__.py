"""The compiled kernels. They check nothing: `passes.py` hands them matching, padded arrays."""
