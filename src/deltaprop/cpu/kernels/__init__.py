"""The compiled kernels. They check nothing: the passes hand them matching, padded arrays."""
