"""What a program is to do."""

from typing import Literal, NamedTuple

from deltaprop.graph import passes
from deltaprop.graph.model import Model
from deltaprop.graph.operations import Operation
from deltaprop.rules.optimizers import Optimizer
from deltaprop.support.arrays import DType

type Goal = Literal[
    "scan", "predict", "hidden", "evaluate", "jacobian", "sensitivities", "gradients", "train"
]


class InputFormat(NamedTuple):
    dtype: DType
    index_dtype: DType | None = None  # of a CSR matrix
    nonzeros: int = 0  # if zeros are to be skipped, a bound on the other numbers in a row
    strided: bool = False  # whether a dense row's numbers lie apart, as in most data frames


class Task(NamedTuple):
    goal: Goal
    inputs: InputFormat
    batch: int
    threads: int | None = None  # at most; None for all the cores
    labelled: bool = False
    layer: int = 0  # whose outputs are predicted
    optimizer: Optimizer | None = None
    dropout: tuple[float, ...] = ()
    l2: bool = False
    clip: float | None = None
    bfloat16: bool = False

    def operations(self, model: Model) -> list[Operation]:
        if self.optimizer:
            return [*passes.training_step(model, self.optimizer, self.dropout, self.l2, self.clip)]
        match self.goal:
            case "scan":  # of the inputs, for a number that is not finite
                return [*passes.forward(model, 0)]
            case "predict":
                return [*passes.prediction(model, self.layer)]
            case "hidden":
                return [*passes.hidden_outputs(model)]
            case "sensitivities":
                return [*passes.sensitivities(model)]
            case "evaluate":
                return [*passes.evaluation(model)]
            case "jacobian":
                return [*passes.jacobian(model)]
        return [*passes.gradients(model)]

    def shape(self, model: Model) -> tuple[object, ...]:
        """What tasks that compile to the same fused calls have in common."""
        rules = tuple(map(type, (*model.activations, model.loss, self.optimizer)))
        return model.sizes, model.dtype, rules, self._replace(optimizer=None)

    def depth(self, model: Model) -> int:
        """The last layer that the forward pass must reach."""
        return self.layer if self.scans() else len(model.sizes) - 1

    def steps_by_example(self) -> bool:
        return self.goal == "train" and self.batch == 1 and not self.clip

    def scans(self) -> bool:
        """Whether it only goes forward, and so checks its own inputs."""
        return self.goal in ("scan", "predict", "hidden")

    def goes_backward(self) -> bool:
        return self.goal in ("gradients", "train") or self.goes_backward_for_each_output()

    def goes_backward_for_each_output(self) -> bool:
        return self.goal in ("jacobian", "sensitivities")
