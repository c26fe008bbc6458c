"""FANN's activation functions, in terms of this package's."""

from typing import NamedTuple

from deltaprop.rules import activations as rules

LARGEST_SUM = 150  # FANN clips steepness × sum to within this over the steepness


class Function(NamedTuple):
    """FANN's f(z) is `rule`'s f(z), or 2·f(z) − 1 if it is `doubled`."""

    name: str
    rule: rules.Activation | None = None
    doubled: bool = False


FUNCTIONS = (  # in the order of their numbers
    Function("FANN_LINEAR", rules.Linear()),
    Function("FANN_THRESHOLD", rules.Threshold()),
    Function("FANN_THRESHOLD_SYMMETRIC", rules.Threshold(), doubled=True),
    Function("FANN_SIGMOID", rules.Sigmoid(gamma=2)),
    Function("FANN_SIGMOID_STEPWISE", rules.Stepwise()),
    Function("FANN_SIGMOID_SYMMETRIC", rules.Tanh()),
    Function("FANN_SIGMOID_SYMMETRIC_STEPWISE", rules.Stepwise(low=-1)),
    Function("FANN_GAUSSIAN", rules.Gaussian()),
    Function("FANN_GAUSSIAN_SYMMETRIC", rules.Gaussian(), doubled=True),
    Function("FANN_GAUSSIAN_STEPWISE"),
    Function("FANN_ELLIOT", rules.Elliott()),
    Function("FANN_ELLIOT_SYMMETRIC", rules.Elliott(low=-1)),
    Function("FANN_LINEAR_PIECE", rules.Ramp()),
    Function("FANN_LINEAR_PIECE_SYMMETRIC", rules.Ramp(low=-1)),
    Function("FANN_SIN_SYMMETRIC"),
    Function("FANN_COS_SYMMETRIC"),
    Function("FANN_SIN"),
    Function("FANN_COS"),
)
