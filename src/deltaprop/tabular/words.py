"""Users' names and cells: folded to be compared, and quoted in messages."""

import re
import unicodedata
from collections.abc import Iterable

LONGEST_QUOTE = 60  # characters of a cell or a name


def fold(text: str) -> str:
    """Text without the differences that people do not mean: case, padding, and forms of Unicode."""
    return " ".join(unicodedata.normalize("NFKC", text).replace("\0", "").casefold().split())


def words_in(name: str) -> str:
    """
    >>> words_in("OrderDate"), words_in("row_ID")
    ('order date', 'row id')
    """
    return fold(re.sub(r"(?<=[a-z])(?=[A-Z])|[_.-]", " ", name))


def quote(value: object) -> str:
    """A user's text for a message: in quotes, short, and with control characters spelled out."""
    text = str(value)
    return repr(text if len(text) <= LONGEST_QUOTE else text[: LONGEST_QUOTE - 1] + "…")


def listing(values: Iterable[object], most: int = 12) -> str:
    quoted = [quote(value) for value in values]
    more = f" and {len(quoted) - most:,} more" if len(quoted) > most else ""
    return ", ".join(quoted[:most]) + more
