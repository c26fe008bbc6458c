"""A file's target column: whether it holds classes or numbers, and what its labels are."""

import re
from collections import defaultdict

import numpy as np
import pandas as pd

from deltaprop.cli.application import say
from deltaprop.support.arrays import Numbers
from deltaprop.tabular import targets
from deltaprop.tabular.categories import is_rare, key
from deltaprop.tabular.hints import Hints
from deltaprop.tabular.rows import Rows
from deltaprop.tabular.schema import Parser
from deltaprop.tabular.table import Table
from deltaprop.tabular.targets import MOST_CLASSES
from deltaprop.tabular.text import MISSING, SURELY_MISSING, matches, sample_of
from deltaprop.tabular.words import fold, listing, quote

FEW_CLASSES = 12  # whole numbers with more values than this are a quantity, unless named as classes
CLASSLIKE = re.compile(r"(class|label|category|digit|type|species)(.?id)?$")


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
    return rows._replace(y=_labels(rows.y, name, hints)) if classify else rows, classify, why


def _choose_task(table: Table, name: str, hints: Hints) -> tuple[bool, str]:
    kind = Parser(table, hints).kind_of(name)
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


def _labels(y: Numbers, name: str, hints: Hints) -> Numbers:
    """A file holds only text. So labels lose their padding, a marker of a missing value becomes
    one, and spellings that differ only in case become the commonest."""
    codes, distinct = pd.factorize(y)
    if len(distinct) > 10 * MOST_CLASSES or not all(isinstance(t, str) for t in distinct):
        return y
    counts = np.bincount(codes[codes >= 0], minlength=len(distinct))
    labels = np.array([*(text.strip() for text in distinct), None], object)
    declared = set(labels[:-1][targets.declared_missing(distinct, hints)])
    absent = declared | _absent(set(labels[:-1]) - declared, name, hints)
    groups = defaultdict(list)
    for position in np.argsort(-counts, kind="stable"):
        if labels[position] in absent:
            labels[position] = None
        else:
            groups[key(labels[position])].append(position)
    for usual, *others in groups.values():
        if len(labels[usual]) <= 2 and labels[usual].isalpha():  # a and A may be two classes
            others = [n for n in others if is_rare(counts[n], counts[usual])]
        if spellings := sorted({labels[n] for n in others} - {labels[usual]}):
            say(f"The label {quote(labels[usual])} also stands for {listing(spellings)}.")
        labels[others] = labels[usual]
    return np.asarray(labels[codes])


def _absent(labels: set[str], name: str, hints: Hints) -> set[str]:
    """The labels that say that there is none. None may be a class, and so may - beside +."""
    markers = {label for label in labels if label.lower() in MISSING}
    others = labels - markers
    if others and all(re.fullmatch(r"[-+]?\d+\.?\d*", label) for label in others):
        return markers
    if "NA" in markers and "" not in (hints.missing or ()):
        raise ValueError(
            f"In the target {quote(name)}, 'NA' could be a class or mean that there is none. Say "
            "which: --missing NA to leave those rows out, or --missing '' to keep it as a class."
        )
    among_words = len(others) > 1 and all(map(str.isalpha, others))
    dashes = {marker for marker in markers if among_words and not marker.strip("-.")}
    return dashes | {marker for marker in markers if marker.lower() in SURELY_MISSING}
