"""What an exported table model's inputs mean, in the words that both formats carry."""

from deltaprop.tabular.durations import COUNTED_IN
from deltaprop.tabular.schema import Column

MEANINGS = {
    "number": "a number; NaN if missing",
    "date": "a date, as seconds since 1970 (in UTC, if it has a zone); NaN if missing",
    "category": "a category in UTF-8, spelled as in training, with no padding; empty if missing",
}


def meaning(column: Column) -> str:
    unit = getattr(column.format, "unit", None) or ""
    unit = COUNTED_IN.get(unit, unit)
    return MEANINGS[column.kind].replace(";", f", in {unit!a};" if unit else ";")
