"""A decision threshold between two classes."""

from typing import Any, NamedTuple

import numpy as np

from deltaprop.rules.rule import PROPER_FRACTION
from deltaprop.support.arrays import Numbers
from deltaprop.tabular.words import listing


class Threshold(NamedTuple):
    """The class with the index `of` is chosen if its probability is at `least` this."""

    of: int
    least: float


def as_threshold(choice: Any, classes: Numbers | None) -> Threshold | None:
    """A number is for the second class, and a dict of one entry names the class."""
    if choice is None:
        return None
    if classes is None or len(classes) != 2:
        found = "is a number" if classes is None else f"has {len(classes):,}"
        raise ValueError(f"A threshold is for a target with two classes, but this one {found}.")
    labels = list(map(str, classes))
    (label, least), *others = (
        (choice or {None: 0}).items() if isinstance(choice, dict) else [(labels[1], choice)]
    )
    if others or str(label) not in labels:
        raise ValueError(f"threshold must name one of the classes {listing(labels)}: {choice}.")
    return Threshold(labels.index(str(label)), PROPER_FRACTION.check("threshold", least))


def decide(probabilities: Numbers, threshold: Threshold | None) -> Numbers:
    """Each row's class, by its index."""
    if threshold is None:
        return np.asarray(probabilities.argmax(axis=1))
    return np.where(
        probabilities[:, threshold.of] >= threshold.least, threshold.of, 1 - threshold.of
    )
