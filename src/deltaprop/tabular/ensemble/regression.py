"""A target that is a number: its loss, and the units that the networks learn it in."""

import logging
from typing import Any, NamedTuple

import numpy as np

from deltaprop.cpu import Examples
from deltaprop.rules.activations import Exponential, Linear
from deltaprop.rules.losses import NAMES, Loss, Poisson, SquaredError, Tweedie, Unit
from deltaprop.rules.rule import Real, resolve
from deltaprop.support.arrays import Numbers
from deltaprop.support.warning import warn
from deltaprop.tabular.rows import Rows

log = logging.getLogger(__name__)

LOSSES = {name: loss for name, loss in NAMES.items() if name != "cross_entropy"}
OF_THE_MEAN = SquaredError, Poisson, Tweedie  # the losses that are least at the mean
MANY_ZEROS = 0.25
FARTHEST = 10  # times the span of all but the two outermost targets on each side


class Scale(NamedTuple):
    """A target is `mean` + `spread` × the networks' output, and at least 0 unless it is signed."""

    mean: float
    spread: float
    signed: bool

    @classmethod
    def learn(cls, rows: Rows, loss: Loss) -> "Scale":
        mean, spread = _moments(rows.y, rows.weights)
        if loss.links:  # the output is e^z, which is to start near the mean
            return cls(0.0, mean or 1.0, False)
        if not isinstance(loss, OF_THE_MEAN):  # far targets sway neither it, nor its units
            low, mean, high = np.quantile(rows.y, [0.16, 0.5, 0.84]).tolist()
            spread = (high - low) / 2 or spread
        return cls(mean, spread, bool(rows.y.min() < 0))

    def standardise(self, values: Numbers) -> Numbers:
        return (values - self.mean) / (self.spread or 1)

    def restore(self, standard: Real) -> Real:
        values = self.mean + self.spread * standard
        return values if self.signed else np.maximum(values, 0.0)

    def levelled(self, answered: float, standard: float) -> "Scale":
        """One by which the mean answer, now `answered`, is the mean of the `standard` targets.

        Adam damps a rare large gradient, early stopping leaves a tail half learned, and the floor
        at 0 only ever adds. So the networks' own mean is off, most of all where the tail is long.
        """
        wanted = self.mean + self.spread * standard
        if self.signed or not answered:
            return self._replace(mean=self.mean + wanted - answered)
        factor = wanted / answered
        return self._replace(mean=factor * self.mean, spread=factor * self.spread)


def as_regression_loss(choice: Any) -> Loss:
    loss: Loss = resolve("loss", choice, LOSSES, tuple(LOSSES.values()))
    return loss


def usual_loss(rows: Rows) -> Loss:
    """Under the squared error a long tail drowns the small rows. The others are least at the mean
    too, but weigh each miss against its row's size: Poisson's less so, which suits many zeros."""
    mean, spread = _moments(rows.y, rows.weights)
    if rows.y.min() < 0 or spread <= mean:
        return SquaredError()
    zeros = np.average(rows.y == 0, weights=rows.weights)
    loss = Poisson() if zeros > MANY_ZEROS else Tweedie(1.5 if zeros else 1.8)
    log.info(
        "The target has a long tail, so its mean is learned through a log link, with the "
        f"{type(loss).__name__} loss. (Otherwise: --loss squared_error)"
    )
    return loss


def mean_loss(loss: Loss, examples: Examples, outputs: Numbers) -> float:
    y = np.maximum(outputs, 1e-30, dtype=float) if loss.links else outputs.astype(float)
    unit = Unit(Exponential(), np.log(y), y, y) if loss.links else Unit(Linear(), y, y, 1.0)
    return float(np.average(loss.error(examples.targets, unit)[:, 0], weights=examples.weights))


def baseline(loss: Loss, examples: Examples) -> float:
    """The loss of always answering the centre of the scale, or 1 if that is none."""
    return mean_loss(loss, examples, np.full((1, 1), float(bool(loss.links)))) or 1.0


def check_targets(rows: Rows, loss: Loss) -> None:
    if loss.links and (negative := rows.y < 0).any():
        raise ValueError(
            f"The {type(loss).__name__} loss needs targets of at least 0, but that of "
            f"{rows.table.where(int(negative.argmax()))} is {rows.y[negative.argmax()]:g}."
        )


def warn_of_far_target(rows: Rows, loss: Loss) -> None:
    if not isinstance(loss, OF_THE_MEAN) or len(np.unique(rows.y[:10_000])) < 20:
        return
    low, high = np.partition(rows.y, [2, -3])[[2, -3]]
    beyond = np.maximum(rows.y - high, low - rows.y)
    if beyond[row := int(beyond.argmax())] / FARTHEST > high - low:
        warn(
            f"The target of {rows.table.where(row)}, {rows.y[row]:g}, is far from the rest, which "
            f"lie from {low:g} to {high:g}, and it sways the mean. If it is a mistake, correct it, "
            "declare it missing, or choose the loss 'huber'."
        )


def _moments(values: Numbers, weights: Numbers | None) -> tuple[float, float]:
    """The mean and the standard deviation."""
    low = float(values.min())
    unit = float(values.max()) - low or 1.0  # keeps the squares finite
    shares = (values - low) / unit
    mean = float(np.average(shares, weights=weights))
    spread = float(np.average(np.square(shares - mean), weights=weights)) ** 0.5
    return low + mean * unit, spread * unit
