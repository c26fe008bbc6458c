"""What a file's target column calls for: classes or numbers."""

import re
from collections import defaultdict

import numpy as np
import pandas as pd

from deltaprop.cli.plumbing import say
from deltaprop.engine.layout import Numbers
from deltaprop.tables import targets
from deltaprop.tables.categories import key
from deltaprop.tables.columns import Hints, Interpreter
from deltaprop.tables.rows import Rows
from deltaprop.tables.table import Table, fold, listing, quote

FEW_CLASSES = 12  # whole numbers with more values than this are a quantity, unless named as classes
CLASSLIKE = re.compile(r"(class|label|category|digit|type|species)(.?id)?$")
RARE_SPELLING = 0.2


def choose_task(table: Table, name: str, hints: Hints) -> tuple[bool, str]:
    """Whether to classify, and why."""
    kind, rows = Interpreter(table, hints).guess(name), Rows.within(table, name)
    if kind == "category":
        return True, "it holds categories"
    if kind != "number":
        raise ValueError(f"The target {quote(name)} holds neither numbers nor categories.")
    values = targets.read_values(rows.y, name, rows.table, hints)
    distinct = np.unique(values[~np.isnan(values)])
    most = targets.MOST_CLASSES if CLASSLIKE.search(fold(name)) else FEW_CLASSES
    if len(distinct) <= min(most, max(len(values) / 3, 2)) and not (distinct % 1).any():
        return True, f"it holds only {len(distinct)} different whole numbers"
    return False, "it holds numbers"


def one_spelling_each(y: Numbers) -> Numbers:
    """Labels without padding, and in the commonest of the spellings that differ only in case."""
    codes, distinct = pd.factorize(y)
    if len(distinct) > 10 * targets.MOST_CLASSES or not all(isinstance(t, str) for t in distinct):
        return y
    counts, groups = np.bincount(codes[codes >= 0]), defaultdict(list)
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
