"""The validation rows of an MLP estimator, and their loss and score after each epoch."""

import math
from typing import Any

import numpy as np
from sklearn.base import is_classifier
from sklearn.metrics import get_scorer
from sklearn.model_selection import train_test_split

from deltaprop.cpu import Examples
from deltaprop.estimators.mlp.inputs import Data
from deltaprop.support.arrays import Numbers


def require_enough(rows: int) -> None:
    if rows < 2:
        raise ValueError(
            "The validation set is too small. Increase 'validation_fraction' or the size of your "
            "dataset."
        )


def hold_out(
    mlp: Any, examples: Examples, data: Data, frame: Any, random: Any
) -> tuple[Numbers, "Validator"]:
    """Split the rows as scikit-learn does. `frame` is X as given, for a scorer that wants names."""
    rows = np.arange(examples.size())
    targets = examples.targets
    binary = is_classifier(mlp) and mlp.n_outputs_ == 1
    strata = targets[:, 0] if binary and targets is not None else None
    scored = mlp.scoring not in (None, "loss")
    named = [frame] if scored and hasattr(mlp, "feature_names_in_") else []
    kept, held, *frames = train_test_split(
        rows, *named, random_state=random, test_size=mlp.validation_fraction, stratify=strata
    )
    require_enough(len(held))
    examples = Examples(*(part if part is None else part[held] for part in examples))
    weights = None if data.sample_weight is None else data.sample_weight[held]
    X = frames[1] if frames else examples.inputs
    return kept, Validator(mlp, examples, Data(X, data.y[held], weights))


class Validator:
    """The loss and the default score weigh rows as training does. A scorer gets the user's data."""

    def __init__(self, mlp: Any, examples: Examples, data: Data) -> None:
        self.mlp, self.examples, self.data = mlp, examples, data
        self.scorer = None if mlp.scoring in (None, "loss") else get_scorer(mlp.scoring)

    def measure(self) -> tuple[float, float]:
        mlp = self.mlp
        network = self.mlp.network_
        X, y, weights = self.data
        loss = network.predictor.error(self.examples, mlp._threads()) / mlp._loss_divisor()
        if not math.isfinite(loss):
            return loss, math.nan
        if self.scorer is not None:
            options = {} if weights is None else {"sample_weight": weights}
            return loss, self.scorer(mlp, X, y, **options)
        if mlp.scoring == "loss":
            return loss, -loss
        outputs = mlp._outputs(network.predictor, self.examples.inputs, len(network.activations))
        return loss, mlp._default_score(outputs, self.examples)
