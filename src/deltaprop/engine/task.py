"""What a program is to do."""

from typing import Literal, NamedTuple, TypeAlias

from deltaprop.engine.layout import DType, Model
from deltaprop.rules.optimizers import Optimizer

Goal: TypeAlias = Literal["predict", "evaluate", "differentiate", "learn"]  # each goes further


class Source(NamedTuple):
    """The form of the inputs."""

    dtype: DType
    index_dtype: DType | None = None  # of a CSR matrix
    nonzeros: int = 0  # if zeros are to be skipped, a bound on the other numbers in a row
    strided: bool = False  # whether a dense row's numbers lie apart, as in most data frames


class Task(NamedTuple):
    goal: Goal
    source: Source
    batch: int
    threads: int | None = None  # at most; None for all the cores
    labelled: bool = False
    readout: int | None = None  # the layer whose outputs, or whose δ, become the results
    optimizer: Optimizer | None = None
    dropout: tuple[float, ...] = ()
    l2: bool = False
    clip: float | None = None

    def depth(self, model: Model) -> int:
        """The last layer that the forward pass must reach."""
        return (self.readout or 0) if self.goal == "predict" else len(model.sizes) - 1

    def steps_by_example(self) -> bool:
        return self.goal == "learn" and self.batch == 1 and not self.clip

    def goes_backward(self) -> bool:
        return self.goal in ("differentiate", "learn")
