"""A file's target column: whether it holds classes or numbers, and which rows to score on."""

import re
from collections import defaultdict

import numpy as np
import pandas as pd

from deltaprop.cli.plumbing import say
from deltaprop.support.arrays import Numbers
from deltaprop.tabular import targets
from deltaprop.tabular.categories import key
from deltaprop.tabular.rows import MOST_CLASSES, Rows
from deltaprop.tabular.schema import Hints, Interpreter
from deltaprop.tabular.table import Table
from deltaprop.tabular.text import matches, sample_of
from deltaprop.tabular.words import fold, listing, quote

FEW_CLASSES = 12  # whole numbers with more values than this are a quantity, unless named as classes
CLASSLIKE = re.compile(r"(class|label|category|digit|type|species)(.?id)?$")
RARE_SPELLING = 0.2
MOST_HELD_OUT, FEWEST_TO_SPLIT = 50_000, 20  # rows


def read_target(
    table: Table, target: str, hints: Hints, task: str | None = None
) -> tuple[Rows, bool, str]:
    """The rows with their target set apart, whether to classify, and why."""
    rows = Rows.within(table, target)
    name = table.find(target)
    if name in map(table.find, hints.kinds):
        raise ValueError("--as is for the inputs. For the target, give --task.")
    classify, why = task == "classification", "as asked"
    if task is None:
        classify, why = _choose_task(table, name, hints)
    return rows._replace(y=_one_spelling_each(rows.y)) if classify else rows, classify, why


def hold_out(y: Numbers, classify: bool, share: float, seed: int) -> Numbers:
    """Marks rows evenly from each class, but never its first, nor a row without a target."""
    held = np.zeros(len(y), bool)
    if len(y) < FEWEST_TO_SPLIT:
        return held
    codes, distinct = pd.factorize(y)
    order = np.random.default_rng(seed).permutation(len(y))
    order = order[~np.isin(codes[order], [-1, *targets.absent_among(distinct)])]
    if classify:
        order = order[np.argsort(codes[order], kind="stable")]
        order = order[1:][codes[order[1:]] == codes[order[:-1]]]
    count = min(round(share * len(order)), MOST_HELD_OUT)
    held[order[np.linspace(0, len(order), count, endpoint=False).astype(int)]] = True
    return held


def _choose_task(table: Table, name: str, hints: Hints) -> tuple[bool, str]:
    kind = Interpreter(table, hints).guess(name)
    if kind == "category":
        return True, "it holds categories"
    if kind == "date" and matches(sample_of(table.cells(name)).distinct, r"^\d+:\d").any():
        return False, "it holds durations"
    if kind != "number":
        raise ValueError(f"The target {quote(name)} holds neither numbers nor categories.")
    values, labelled = targets.read_truth(Rows.within(table, name), None, hints)
    distinct = np.unique(values[labelled])
    most = MOST_CLASSES if CLASSLIKE.search(fold(name)) else FEW_CLASSES
    if len(distinct) <= min(most, max(len(values) / 3, 2)) and not (distinct % 1).any():
        return True, f"it holds only {len(distinct)} different whole numbers"
    return False, "it holds numbers"


def _one_spelling_each(y: Numbers) -> Numbers:
    """Labels without padding, and in the commonest of the spellings that differ only in case."""
    codes, distinct = pd.factorize(y)
    if len(distinct) > 10 * MOST_CLASSES or not all(isinstance(t, str) for t in distinct):
        return y
    counts = np.bincount(codes[codes >= 0])
    groups = defaultdict(list)
    for place in np.argsort(-counts, kind="stable"):
        groups[key(distinct[place])].append(place)
    labels = np.array([*(text.strip() for text in distinct), None], object)
    for usual, *others in groups.values():
        short = len(labels[usual]) <= 2 and labels[usual].isalpha()  # a and A may be two classes
        others = [n for n in others if not (short and counts[n] > RARE_SPELLING * counts[usual])]
        if spellings := sorted({labels[n] for n in others} - {labels[usual]}):
            say(f"The label {quote(labels[usual])} also stands for {listing(spellings)}.")
        labels[others] = labels[usual]
    by_row: Numbers = labels[codes]
    return by_row
