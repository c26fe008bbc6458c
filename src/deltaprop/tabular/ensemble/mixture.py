"""No one kind of network suits all tables. So a small table also gets two simpler kinds, and the
held-back rows say how much each kind counts."""

from collections.abc import Sequence
from itertools import cycle, product

import numpy as np

from deltaprop.cpu import Examples
from deltaprop.graph.model import Model
from deltaprop.network import Network
from deltaprop.rules.losses import Loss
from deltaprop.support.arrays import Numbers
from deltaprop.tabular.ensemble.member import Member
from deltaprop.tabular.ensemble.model import TableModel, inputs_of
from deltaprop.tabular.ensemble.parts import InMemory, Part
from deltaprop.tabular.ensemble.recipe import Recipe
from deltaprop.tabular.ensemble.run import Run, held_back_error
from deltaprop.tabular.ensemble.whitening import Whitened

TENTHS = 10  # the steps that a share comes in
LEAST_GAIN = 0.85
EVENNESS = 3  # rows' worth of error, for giving all to one kind


def train_beside(
    main: Run, recipe: Recipe, whole: Part, earlier: Sequence[Network]
) -> list[Network]:
    """Members of another kind, with the folds of those of the `main` run."""
    members = [Member(recipe, each.seed, each.fold) for each in main.members]
    count = members[0].best.inputs()
    examples, *folds = (
        each._replace(inputs=np.ascontiguousarray(each.inputs[:, :count]))
        for each in (whole.examples, *main.folds)
    )
    whole = whole._replace(examples=examples)
    start_from(earlier, members)
    if not recipe.whitened:
        run = Run(recipe, InMemory(whole, 0, cut=False), members, folds, main.baseline)
        return list(map(Network.from_model, run.train((), False)))
    parts = Whitened(whole, members)
    for whitening, member in zip(parts.whitenings, members, strict=True):
        if member.warm:
            whitening.take_out_of(member.trainer.model)
    folds = [whitening(fold) for whitening, fold in zip(parts.whitenings, folds, strict=True)]
    models = Run(recipe, parts, members, folds, main.baseline).train((), False)
    for whitening, model in zip(parts.whitenings, models, strict=True):
        whitening.build_into(model)
    return list(map(Network.from_model, models))


def of_kind(networks: Sequence[Network], recipe: Recipe) -> list[Model]:
    shape = recipe.sizes, recipe.loss.links
    return [each.model for each in networks if (each.sizes, each.loss.links) == shape]


def start_from(earlier: Sequence[Network], members: list[Member]) -> None:
    """A kind that had no share in the earlier model starts afresh. One from a larger table may have
    had fewer members."""
    for member, model in zip(members, cycle(of_kind(earlier, members[0].recipe)), strict=False):
        member.start_from(model)


def held_back_outputs(networks: Sequence[Network], folds: Sequence[Examples]) -> Numbers:
    pairs = zip(networks, folds, strict=False)
    return np.concatenate([each.predict(inputs_of(each, fold.inputs)) for each, fold in pairs])


def choose_shares(outputs: Sequence[Numbers], held: Examples, loss: Loss) -> Numbers:
    """Of each kind, given its outputs for the held-back rows."""
    every = np.array(list(product(range(TENTHS + 1), repeat=len(outputs))))
    choices, stacked = every[every.sum(axis=1) == TENTHS] / TENTHS, np.stack(outputs, axis=-1)
    errors = np.array([held_back_error(loss, held, stacked @ shares) for shares in choices])
    penalties = EVENNESS / held.size() * errors.min() * np.square(choices).sum(axis=1)
    return np.asarray(choices[np.argmin(errors + penalties)])


def ensemble_gain(model: TableModel, members: int, first_fold: Numbers, misses: Numbers) -> float:
    """The ensemble's usual miss as a share of one member's, which are the held-back `misses`.

    A member's mean squared miss is the ensemble's, plus the variance among the members. That is
    measured on rows that they have learned from, where it is smaller, so the share is high.
    """
    if members < 4 or not misses.any():
        return 1.0
    outputs = [each.predict(inputs_of(each, first_fold)) for each in model.networks]
    weighted = np.hstack(outputs) * np.array(model.shares()) * members
    answers = model.restore(weighted.reshape(len(weighted), -1, members).sum(axis=1)[:, 1:])
    variance = answers.var(axis=1, ddof=1).mean() * (1 - 1 / members)
    return float(np.sqrt(max(1 - variance / np.mean(misses**2), LEAST_GAIN**2)))
