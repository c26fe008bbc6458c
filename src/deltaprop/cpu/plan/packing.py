"""Cutting a product's right operand into panels that fit the registers, and blocks that fit the
cache."""

from collections.abc import Iterator
from typing import NamedTuple

from deltaprop.cpu import host
from deltaprop.cpu.codegen.kernel import Call
from deltaprop.cpu.kernels.packing import pack, pack_transposed
from deltaprop.cpu.kernels.tile import TALL_TILES, WIDEST_ROW
from deltaprop.support.arrays import DType, Numbers, round_up, zeros

BLOCK_BYTES = 2**17  # of the right operand at a time: a part of any level-2 cache
NEAR_BYTES = 2**16  # a right operand this small is as quick to read where it lies
PACKING_ROWS = 24  # the left operand needs this many rows to repay a copy of the right


class Panels(NamedTuple):
    columns: slice
    packing: list[Call]
    panels: Numbers  # [panel, k, column in the panel]


class OperandPacker:
    """Cuts operands for one partition, and owns the space that they are copied to."""

    def __init__(self, dtype: DType) -> None:
        self.lanes = host.lanes(dtype)
        self.itemsize = dtype.itemsize
        self.scratch = zeros(0, dtype)

    def blocks(
        self,
        right: Numbers,
        tall: bool,
        rows: int,
        examples: range | None = None,
        paired: bool = False,
    ) -> Iterator[Panels]:
        """Cut `right` for a left operand of so many rows. If its rows are examples, say which."""
        if not rows:
            return
        depth = len(right) if examples is None else len(examples)
        used = depth * right.shape[1] * self.itemsize
        copying = tall and rows >= PACKING_ROWS and used > NEAR_BYTES
        height = -(-depth // 2) if paired else len(right)
        for columns, count in self._cuts(height, right.shape[1], tall or paired):
            part = right[:, columns]
            if copying or paired:
                panels = self._panels(count, height, part.shape[1])
                yield Panels(columns, [pack(examples, part, panels, paired)], panels)
            else:
                in_place = part.reshape(len(part), count, part.shape[1] // count)
                yield Panels(columns, [], in_place.swapaxes(0, 1))

    def transposed_blocks(self, right: Numbers, paired: bool) -> Iterator[Panels]:
        """Cut the transpose of `right`."""
        depth = round_up(right.shape[1] // (1 + paired), self.lanes)
        for columns, count in self._cuts(depth, len(right), tall=True):
            panels = self._panels(count, depth, len(right[columns]))
            yield Panels(columns, [pack_transposed(right[columns], panels, paired)], panels)

    def _panels(self, count: int, depth: int, width: int) -> Numbers:
        if len(self.scratch) < depth * width:  # calls planned so far keep the space they have
            self.scratch = zeros(max(depth * width, 2 * len(self.scratch)), self.scratch.dtype)
        return self.scratch[: depth * width].reshape(count, depth, width // count)

    def _cuts(self, depth: int, width: int, tall: bool) -> Iterator[tuple[slice, int]]:
        """Runs of equal panels: their columns and their number. Widths differ by one vector at
        most, so that no panel is left too narrow to keep the multipliers busy."""
        vectors = width // self.lanes
        widest = max(TALL_TILES[host.vectors.registers]) if tall else WIDEST_ROW
        panels = -(-vectors // widest)
        narrow, wider = divmod(vectors, panels) if panels else (0, 0)
        start = 0
        for size, count in ((narrow + 1, wider), (narrow, panels - wider)):
            if count:
                runs = -(-count * size * host.vectors.size * depth // BLOCK_BYTES)
                for part in split(count, min(max(runs, 1), count)):
                    stop = start + (part.stop - part.start) * size * self.lanes
                    yield slice(start, stop), part.stop - part.start
                    start = stop


def split(total: int, parts: int, unit: int = 1) -> list[slice]:
    """Nearly equal parts of range(total), cut at multiples of `unit`."""
    units = -(-total // unit)
    cuts = [min(-(-units * part // parts) * unit, total) for part in range(parts + 1)]
    return [slice(cuts[part], cuts[part + 1]) for part in range(parts)]
