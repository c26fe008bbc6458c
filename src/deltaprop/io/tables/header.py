"""Where a table begins and ends among a file's lines, and what its columns are called."""

import re
from collections import Counter
from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from deltaprop.io.tables.options import Options, log
from deltaprop.tabular import dates, numbers
from deltaprop.tabular.table import check_width
from deltaprop.tabular.text import matches, texts_of
from deltaprop.tabular.words import fold, quote

HEAD = 100  # lines that are looked at
JUDGED_COLUMNS = 200
NOTE = re.compile(r"\s*(# |#$|[*`=_©(]|--|[^\W\d][\w ]*:( |$))")  # such as Source: an office


class Record(NamedTuple):
    line: int
    cells: list[str]
    height: int = 1  # in lines

    def filled(self) -> int:
        return sum(bool(cell.strip()) for cell in self.cells)

    def fitted(self, width: int) -> "Record":
        """Without empty cells beyond the table's edge."""
        spare = any(cell.strip() for cell in self.cells[width:])
        return self if spare else self._replace(cells=self.cells[:width])


class Header(NamedTuple):
    names: list[str]
    named: bool
    last_line: int  # the rows come after it


def usual_width(records: list[Record]) -> int:
    counts = Counter(len(record.cells) for record in records)
    return max(counts, key=lambda width: width * counts[width])


def unnamed(position: int) -> str:
    return f"column {position + 1}"


def find_header(records: list[Record], options: Options, row_names: bool = False) -> Header:
    """`records` are the first that are not blank. With `row_names`, the header may be R's, which
    has no name for the first column."""
    records = [record for record in records if record.line >= (options.header or 0)]
    if not records:
        raise ValueError(
            f"There is no line {options.header}." if options.header else "The file is empty."
        )
    width = usual_width(records)
    check_width(width)
    records = [record.fitted(width) for record in records]
    if options.header and records[0].line != options.header:
        raise ValueError(f"Line {options.header} is blank, so it cannot be the header.")
    if options.header is not None:
        start, named = 0, options.header > 0
    elif (found := _position_of(options.expected, records, width)) is not None:
        start, named = found, True
    else:
        start, named = _start(records, width, options.headless)
    if start:
        title = quote(" ".join(filter(None, records[0].cells)))
        log.info(f"The table begins on line {records[start].line}, below {title}.")
    line, _, height = records[start]
    if not named:
        log.info(
            f"Line {line} is data, not a header: the columns are {quote(unnamed(0))} and so on."
        )
        return Header([unnamed(position) for position in range(width)], False, line - 1)
    rows = [record.cells for record in records[start + 1 :] if len(record.cells) == width]
    if options.header is None:
        _refuse_second_header(records, start, width)
    return Header(_names(records[start], rows, width, row_names), True, line + height - 1)


def may_be_note(record: Record, width: int) -> bool:
    """No note is a whole row."""
    cells = record.fitted(width).cells
    alone = record.filled() == 1 and bool(cells[0].strip())
    return width > 1 and (len(cells) != width or alone or cells[0] == "#")


def first_note(records: list[Record], width: int, options: Options) -> int | None:
    """The line on which notes below the table begin, given its last records that are not blank.

    The first is set apart: by a blank line, or by its wording.
    """
    first = None
    for above, record in reversed(list(pairwise(records))):
        if not may_be_note(record, width):
            break
        line, (text, *others), _ = record
        below_blank = line > above.line + above.height and not options.skips(line - 1)
        is_prose = not others and len(text.split()) > 2
        if NOTE.match(text) or ((below_blank or is_prose) and re.search(r"[^\W\d]{3}", text)):
            first = record
    if first:
        log.info(f"The notes from line {first.line} on, {quote(first.cells[0])}, are passed over.")
    return first and first.line


def _refuse_second_header(records: list[Record], start: int, width: int) -> None:
    """A header whose names recur or have gaps is only half of one, if words lie above or below."""
    names = [cell.strip() for cell in records[start].cells]
    given = list(filter(None, names))
    if len(set(given)) == len(given) and all(names[1 : len(given)]):
        return
    values, words = _count_kinds(records, width)
    for other in (n for n in (start - 1, start + 1) if 0 <= n < len(records)):
        if records[other].filled() > 1 and words[other] > values[other]:
            upper, lower = sorted(records[n].line for n in (start, other))
            raise ValueError(
                f"Lines {upper} and {lower} are both headers. Say which names the columns: "
                f"--header {upper} --skip {lower}, or --header {lower}."
            )


def _position_of(names: Sequence[str], records: list[Record], width: int) -> int | None:
    """The first record that has all these names, and is full enough to be a header."""
    wanted = set(map(fold, names))
    for position, record in enumerate(records if wanted else ()):
        if wanted <= set(map(fold, record.cells)) and 2 * record.filled() > width:
            return position
    return None


def _names(header: Record, rows: list[list[str]], width: int, row_names: bool) -> list[str]:
    line, cells, _ = header
    if len(cells) == width - 1 and not any(row[-1].strip() for row in rows):
        cells = [*cells, ""]
    elif len(cells) == width - 1 and row_names and len({row[0] for row in rows}) == len(rows):
        log.info("The header is one name short, as R writes it: the first column names the rows.")
        cells = ["row name", *cells]
    elif len(cells) != width:
        raise ValueError(
            f"The header on line {line} has {len(cells)} names, but the rows have {width} cells. "
            "Check the separator (--separator), and that cells which contain it are in quotes. "
            "If the header is on another line, give that with --header."
        )
    return [" ".join(cell.split()) or unnamed(position) for position, cell in enumerate(cells)]


def _start(records: list[Record], width: int, headless: bool) -> tuple[int, bool]:
    """The first record that belongs to the table, and whether it is a header."""
    values, words = _count_kinds(records, width)
    filled = [record.filled() for record in records]
    full = [n for n, record in enumerate(records) if len(record.cells) == width]
    usual = np.median([filled[n] for n in full[len(full) // 2 :]])
    start = first = full[0] if words[full[0]] > values[full[0]] else 0  # above names are only notes
    for start, (_, cells, _) in enumerate(records[first:], first):
        following = min(start + 1, len(records) - 1)
        outdone = words[following] > values[following] and filled[following] > filled[start]
        lacks_only_first = filled[start] == len(cells) - 1 and not cells[0].strip()
        if (2 * filled[start] > usual or lacks_only_first) and not outdone:
            break
    line, cells, _ = records[start]
    rows = [records[n].cells for n in full if n > start]
    if len(cells) != width:
        return start, bool(values[start] <= words[start])
    if (count := _first_numeral(cells)) is not None and (count == 0 or 1800 < count < 2200):
        return start, True
    only_it_counts = count is not None and rows and _first_numeral(rows[0]) is None
    if (only_it_counts and start == full[0] and not headless) or values[start] > words[start] > 0:
        raise ValueError(
            f"Line {line} could be a header or a row. Say which: --header {line}, or --header 0."
        )
    if values.any():
        named = bool(words[start])
    else:  # all is text, and a header's cells do not recur below it
        columns = zip(cells, zip(*rows, strict=True), strict=False)
        recurring = sum(cell in column for cell, column in columns if cell.strip())
        named = 2 * recurring <= filled[start] and not headless
    return (start, True) if named else (min(start, full[0]), False)  # a sparse row is no title


def _count_kinds(records: list[Record], width: int) -> tuple[np.ndarray, np.ndarray]:
    """For each record: in the columns of numbers or dates, how many it has, and how many words."""
    width = min(width, JUDGED_COLUMNS)
    cells = [cell for record in records for cell in (record.cells + [""] * width)[:width]]
    texts = texts_of(pa.array(cells, pa.string())).tidied()
    looks = matches(pc.utf8_lower(texts.distinct), rf"{numbers.PARTS}|{dates.PARTS}")
    present = texts.present()[texts.codes].reshape(-1, width)
    values = looks[texts.codes].reshape(-1, width) & present
    body = slice(len(records) // 2, None)
    numeric = 2 * values[body].sum(axis=0) > present[body].sum(axis=0)
    return values[:, numeric].sum(axis=1), (present & ~values)[:, numeric].sum(axis=1)


def _first_numeral(cells: list[str]) -> int | None:
    """If the cells count up evenly, as 0, 1, 2 or years do, the first of them."""
    counted = [int(cell) for cell in cells if cell.strip().isdecimal() and len(cell) < 9]
    steps = set(np.diff(counted))
    even = len(counted) >= max(3, len(cells) - 2) and len(steps) == 1 and min(steps) > 0
    return counted[0] if even else None
