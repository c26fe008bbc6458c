"""Categories. Common spellings stay apart; a rare or unseen one joins its twin, if it has one."""

import re
import string
import unicodedata
from collections import Counter, defaultdict
from dataclasses import dataclass
from decimal import Context, Decimal

import numpy as np

from deltaprop.support.arrays import Numbers
from deltaprop.tabular.table import Cells, is_categorical
from deltaprop.tabular.text import MISSING, SURELY_MISSING, Texts, texts_of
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
    """What twins share: they differ only in case, a last full stop, or a number's spelling.

    >>> key("  New  YORK."), key("007"), key("7.0"), key("1.10")
    ('new york', '7', '7', '1.10')
    """
    folded = fold(text)
    folded = folded.removesuffix(".") or folded
    return format(Decimal(folded).normalize(_EXACT), "f") if _WHOLE.fullmatch(folded) else folded


def unpadded(text: str) -> str:
    return " ".join(unicodedata.normalize("NFC", text).replace("\0", "").split())


def is_rare(count: int, twins_count: int) -> bool:
    """Whether a spelling is a slip for its commonest twin. With ten rows it can be learned."""
    return count < 10 and 5 * count <= twins_count


@dataclass(frozen=True)
class Vocabulary:
    codes: dict[str, int]
    """By each spelling seen in training. An empty cell is ""."""
    twins: dict[str, int]
    """By `key`, for any other spelling."""

    @classmethod
    def learn(cls, cells: Cells) -> "Vocabulary":
        return cls.of(texts_of(cells), is_categorical(cells))

    @classmethod
    def of(cls, texts: Texts, declared: bool) -> "Vocabulary":
        seen = texts.distinct.to_pylist()
        spellings: defaultdict[str, Counter[str]] = defaultdict(Counter)
        for text, count in zip(seen, texts.counts().tolist(), strict=True):
            spellings[key(text)][text if declared else unpadded(text)] += count
        counts: dict[tuple[str, str], int] = {}  # by key and spelling
        for own, twins in sorted(spellings.items()):
            most = max(twins.values())
            common = sorted(text for text in twins if declared or not is_rare(twins[text], most))
            if len(common) == 1:
                counts[own, common[0]] = twins.total()
            else:
                counts |= {(own, text): twins[text] for text in sorted(twins)}
        kept = [each for each in counts if counts[each] > 1 or len(counts) <= FEW_CATEGORIES]
        codes = {text: code for code, (_, text) in enumerate(kept, start=UNKNOWN + 1)}
        sharing = Counter(own for own, _ in kept)
        by_key = {own: codes[text] if sharing[own] == 1 else UNKNOWN for own, text in kept}
        commonest_last = [(own, codes[text]) for own, text in sorted(kept, key=counts.__getitem__)]
        found = cls(codes, _synonyms(commonest_last) | by_key)
        others = (text for text in sorted(seen) if text not in codes)
        return cls(codes | {text: c for text in others if (c := found.code(text))}, found.twins)

    def size(self) -> int:
        """The highest code."""
        return max(self.codes.values(), default=UNKNOWN)

    def code(self, text: str) -> int:
        exact = self.codes.get(text) or self.codes.get(unpadded(text))
        return exact or self.twins.get(key(text), UNKNOWN)

    def encode(self, cells: Cells) -> Numbers:
        texts = texts_of(cells)
        codes = np.array(list(map(self.code, texts.distinct.to_pylist())), np.float64)
        return np.asarray(codes[texts.codes])

    def spellings(self) -> dict[str, int]:
        """For a program that can only compare bytes: each category in its usual forms too."""
        known = [*self.codes, *self.twins]
        bare = dict.fromkeys([*known, *map(str.strip, known), *map(unpadded, known)])
        changes = (str, str.lower, str.upper, str.title, string.capwords, "{}.0".format)
        forms = dict.fromkeys(change(text) for change in changes for text in bare)
        return {text: code for text in forms if (code := self.code(text))}


def _synonyms(categories: list[tuple[str, int]]) -> dict[str, int]:
    """What another program might make of the same cells, given their keys and codes."""
    keys = {own for own, _ in categories}
    answers = YES_AND_NO if all(keys.intersection(words) for words in YES_AND_NO) else ()
    synonyms: dict[str, int] = {}
    for own, code in categories:
        alike = [word for words in answers if own in words for word in words]
        alike += MISSING if own in SURELY_MISSING else ()  # but Na is sodium, and None a plan
        alike.append(own.rstrip("0") if _FRACTION.fullmatch(own) else SYNONYMS.get(own, own))
        synonyms |= dict.fromkeys(alike, code)
    return synonyms
