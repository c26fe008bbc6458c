"""The record of a run of training."""

from dataclasses import dataclass, field
from typing import Literal


@dataclass
class History:
    """What happened in one call of `train`."""

    errors: list[float] = field(default_factory=list)
    """For each epoch, the mean error of its examples, each measured as its step began."""
    penalties: list[float] = field(default_factory=list)
    """Likewise the L2 penalty, which `errors` leaves out."""
    validation_errors: list[float] = field(default_factory=list)
    best_epoch: int | None = None
    """The index of the lowest validation error."""
    stopped_by: Literal[
        "epochs", "target_error", "validation", "callback", "divergence", "minimum"
    ] = "epochs"
    """Levenberg–Marquardt is at a "minimum" when no step, however damped, lowers the error."""
    effective_parameters: float | None = None
    """With `LevenbergMarquardt(bayesian=True)`, how many weights the data determine."""

    @property
    def converged(self) -> bool:
        """Whether the final weights have an error below `target_error`."""
        return self.stopped_by == "target_error"

    def __repr__(self) -> str:
        last = f", last error {self.errors[-1]:.4g}" if self.errors else ""
        return f"<History of {len(self.errors)} epochs{last}, stopped by {self.stopped_by}>"
