"""What a user says about a table's cells, to settle what the cells leave open."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal, get_args

from deltaprop.rules.rule import Interval, whole_number
from deltaprop.tabular.words import listing, quote

type Kind = Literal["number", "category", "date", "ignored"]
KINDS: tuple[Kind, ...] = get_args(Kind.__value__)
CHOICES = {
    "decimal": (".", ","),
    "date_order": ("dmy", "mdy", "ymd"),
    "durations": ("m:ss", "h:mm"),
}
OFFSET = Interval(-14, 14, "hours east of UTC, from -14 to 14")


@dataclass(frozen=True)
class Hints:
    kinds: Mapping[str, str] = field(default_factory=dict)
    missing: Sequence[object] | None = None
    decimal: str | None = None
    date_order: str | None = None
    first_year: int | None = None
    zones: Mapping[str, float] | None = None
    durations: str | None = None

    def __post_init__(self) -> None:
        for name, choices in CHOICES.items():
            if (given := getattr(self, name)) not in (None, *choices):
                raise ValueError(f"{name} must be {listing(choices)} or None, not {given!r}.")
        for name, kind in self.kinds.items():
            if kind not in KINDS:
                raise ValueError(
                    f"The column {quote(name)} can be {listing(KINDS)}, not {quote(kind)}."
                )
        if not isinstance(self.missing, list | tuple | None):
            raise TypeError(f"missing must be a list such as ['unknown'], not {self.missing!r}.")
        if self.first_year is not None:
            whole_number("first_year", self.first_year)
        for name, hours in dict(self.zones or {}).items():
            OFFSET.check(f"The zone {quote(name)}", hours)


def option(name: str, *values: object) -> str:
    """How to give a hint, for a message.

    >>> option("date_order", "dmy", "mdy")
    "date_order='dmy' or 'mdy' in Python, --date-order on the command line"
    """
    choices = " or ".join(map(repr, values or CHOICES[name]))
    return f"{name}={choices} in Python, --{name.replace('_', '-')} on the command line"
