"""Planned calls, ready to run: their script, their threads, and their progress."""

from collections.abc import Hashable, Sequence

import numpy as np

from deltaprop.cpu.codegen.context import TALLY_WIDTH
from deltaprop.cpu.codegen.kernel import Call
from deltaprop.cpu.runtime.pool import ThreadPool
from deltaprop.cpu.runtime.script import Script, Specialiser
from deltaprop.support.arrays import Numbers, address


class Runner:
    """It serves one caller at a time.

    The context holds only addresses. Whoever sets one keeps its array alive until the run is done.
    """

    def __init__(
        self,
        calls: Sequence[Sequence[Sequence[Call]]],
        pass_phases: int,
        micro_batch: int,
        shape: Hashable,
        cost: float,
        tallies: Numbers | None = None,
        threads: int = 1,
        follows_blas: bool = False,
    ) -> None:
        """`calls` are by partition, and then by phase. `cost` is a micro-batch's. With fewer
        `threads` than partitions, they claim them as they come free."""
        self._script = Script([run for phase in zip(*calls, strict=True) for run in phase])
        self._tallies = np.zeros(TALLY_WIDTH) if tallies is None else tallies
        self._expected = 0.0  # micro-batches
        self.specialiser = Specialiser(self._script, shape, micro_batch)
        self.pool = ThreadPool(len(calls), threads, cost, follows_blas)
        self.context = context = self.pool.context
        context.script = context.full_script = self._script.address
        context.partitions, context.micro_batch = len(calls), micro_batch
        context.phases, context.pass_phases = len(calls[0]), pass_phases
        context.tallies = address(self._tallies)
        context.mean_weight, context.target_error = 1.0, -np.inf

    def start(self, epochs: int) -> None:
        self._tallies.fill(0)
        context = self.context
        context.epoch, context.epochs, context.position = 0, epochs, 0

    def expect(self, epochs: float) -> None:
        """Say how much work is sure to come. It may repay compiling for this shape."""
        self._expected = epochs * self._micro_batches_in_an_epoch()

    def advance(self) -> bool:
        """Run a time slice, and say whether all epochs are done."""
        count, seconds = self.pool.advance()
        self.record(count, seconds)
        return bool(self.context.epoch == self.context.epochs)

    def record(self, micro_batches: int, seconds: float) -> None:
        self._expected -= micro_batches
        if self.specialiser.record(micro_batches, seconds, self._expected):
            self.context.full_script = self.specialiser.script.address

    def epochs_in_a_slice(self) -> int:
        return self.pool.tuner.micro_batches_in_a_slice() // self._micro_batches_in_an_epoch() or 1

    def _micro_batches_in_an_epoch(self) -> int:
        context = self.context
        return int(-(-context.examples // min(context.micro_batch, context.batch_size)))
