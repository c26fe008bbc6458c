"""Matrices whose rows are whole vectors of this CPU."""

from deltaprop.cpu import host
from deltaprop.graph.parameters import ParameterBuffer
from deltaprop.support.arrays import CACHE_LINE, DType, Numbers, round_up, row_stride, zeros


def padded(width: int, dtype: DType) -> int:
    return round_up(width, host.lanes(dtype))


def matrix(rows: int, width: int, dtype: DType) -> Numbers:
    narrow = width * dtype.itemsize < CACHE_LINE
    stride = padded(width, dtype) if narrow else row_stride(width, dtype)
    return zeros(rows * stride, dtype).reshape(rows, stride)[:, : padded(width, dtype)]


def layer_of(buffer: ParameterBuffer, layer: int) -> Numbers:
    """[count, from, to], with the biases as the last row."""
    return buffer.layers[layer][:, :, : padded(buffer.sizes[layer + 1], buffer.flat.dtype)]
