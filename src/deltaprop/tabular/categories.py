"""Categories: cells that are the same but for case, padding or a number's spelling are one."""

import re
from collections import Counter
from dataclasses import dataclass
from decimal import Context, Decimal

import numpy as np

from deltaprop.support.arrays import Numbers
from deltaprop.tabular.table import Cells
from deltaprop.tabular.text import MISSING, texts_of
from deltaprop.tabular.words import fold

MOST_CATEGORIES = 250_000  # in one column, not counting those that occur only once
FEW_CATEGORIES = 32  # up to so many, even one that occurs only once is learned
UNKNOWN = 0  # the code of every category that was unseen or rare in training

_WHOLE = re.compile(r"-?\d{1,40}(\.0*|(\.\d+)?e\+\d\d)?", re.ASCII)
_FRACTION = re.compile(r"-?\d+\.\d*[1-9]0+", re.ASCII)
_EXACT = Context(prec=200)
SYNONYMS = {"true": "1", "false": "0", "1": "true", "0": "false"}
YES_AND_NO = (("yes", "y", "true", "t", "1"), ("no", "n", "false", "f", "0"))


def key(text: str) -> str:
    """
    >>> key("  New  YORK."), key("007"), key("7.0"), key("1.10")
    ('new york', '7', '7', '1.10')
    """
    folded = fold(text)
    folded = folded.removesuffix(".") or folded
    return format(Decimal(folded).normalize(_EXACT), "f") if _WHOLE.fullmatch(folded) else folded


def _synonym(own: str) -> str:
    """What another reader might make of the same cell."""
    return own.rstrip("0") if _FRACTION.fullmatch(own) else SYNONYMS.get(own, own)


@dataclass(frozen=True)
class Vocabulary:
    codes: dict[str, int]
    """By each category's key, and by each spelling seen in training. An empty cell is ""."""

    @classmethod
    def learn(cls, cells: Cells) -> "Vocabulary":
        texts = texts_of(cells)
        keys = {text: key(text) for text in texts.distinct.to_pylist()}
        counts: Counter[str] = Counter()
        for own, count in zip(keys.values(), texts.counts().tolist(), strict=True):
            counts[own] += count
        kept = sorted(own for own in counts if counts[own] > 1 or len(counts) <= FEW_CATEGORIES)
        codes = {own: code for code, own in enumerate(kept, start=UNKNOWN + 1)}
        codes = {_synonym(own): code for own, code in codes.items()} | codes
        # "None" may be a category, or what one reader makes of a cell that another leaves empty.
        alike: list[tuple[str, ...]] = [MISSING]
        if all(set(words).intersection(kept) for words in YES_AND_NO):
            alike[:0] = YES_AND_NO
        for words in alike:  # those that are unseen stand for the commonest
            if found := [own for own in kept if own in words]:
                codes = dict.fromkeys(words, codes[max(found, key=counts.__getitem__)]) | codes
        return cls(codes | {text: codes[own] for text, own in sorted(keys.items()) if own in codes})

    def size(self) -> int:
        """The highest code."""
        return max(self.codes.values(), default=UNKNOWN)

    def spellings(self) -> dict[str, int]:
        """For a program that can only compare bytes: each category in its usual forms too."""
        changes = (str.upper, str.title, "{}.0".format)
        forms = (change(text) for text in self.codes for change in changes)
        found = {text: self.codes[key(text)] for text in forms if key(text) in self.codes}
        return found | self.codes

    def encode(self, cells: Cells) -> Numbers:
        texts, codes = texts_of(cells), self.codes
        found = [
            codes.get(text) or codes.get(key(text), UNKNOWN) for text in texts.distinct.to_pylist()
        ]
        by_row: Numbers = np.array(found, np.float64)[texts.codes]
        return by_row
