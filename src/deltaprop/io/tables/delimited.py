"""Delimited text, a block of lines at a time.

The standard library's reader says what the cells are, and on which line. A block with nothing
unusual in it goes to Arrow's, which gives the same cells ten times sooner.
"""

import csv
import io
import re
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from itertools import chain, islice, tee
from typing import Any, TextIO

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv as arrow_csv

from deltaprop.io.tables.header import (
    HEAD,
    Record,
    find_header,
    first_note,
    may_be_note,
    usual_width,
)
from deltaprop.io.tables.options import Options, log
from deltaprop.support.arrays import Numbers
from deltaprop.tabular.table import Table, by_name
from deltaprop.tabular.text import flags
from deltaprop.tabular.words import quote

BLOCK = 2**23  # characters; no line may be longer
WIDE = 5  # columns
SEPARATORS = "\t;|,"
NOT_DECIMAL_COMMA = re.compile(r"(?<!\d),|,(?!\d)")
SPACED_NUMBERS = re.compile(r"\d[ \t]+[-+]?\.?\d[\d.]*(\s|$)")
COMMENTS = re.compile(r"([ \t]*([#%].*)?\n)*+")
SPELLED_OUT = {"tab": "\t", r"\t": "\t", "space": " "}


def read_delimited(text: TextIO, options: Options) -> Iterator[Table]:
    csv.field_size_limit(BLOCK)
    block = next_block(text)
    is_last = len(block) < BLOCK
    lines = _first_lines(block := block.removeprefix("\ufeff"), options)
    separator, head = _head(lines, options)
    from_r = separator.isspace() or block.startswith('"')
    names, named, done = find_header(head, options, row_names=from_r)
    block = block[sum(map(len, lines[:done])) :]
    with ThreadPoolExecutor(1) as helper:
        while block := block or next_block(text):
            cutter = _Cutter(separator, len(names), options, done)
            block = cutter.above_notes(block) if is_last else block
            attempt = helper.submit(cutter.quickly, block)
            following = next_block(text)
            is_last = len(following) < BLOCK
            if not (cut := attempt.result()):
                rest = io.StringIO(following)
                cut = cutter.carefully(block, chain(rest, text))
                following = rest.read()
            columns, row_ids, done = cut
            block = following
            table = Table(by_name(names, columns), row_ids, "line {}".format, named)
            yield _without_blank_rows(table)


def next_block(text: TextIO) -> str:
    block, rest = text.read(BLOCK), text.readline(BLOCK)
    if len(rest) == BLOCK:
        raise ValueError(f"A line is over {BLOCK:,} characters long. Is this a table?")
    return block + rest


def _first_lines(block: str, options: Options) -> list[str]:
    """Enough to get past any comments, and lines that are skipped or above the header."""
    count = max(COMMENTS.match(block)[0].count("\n"), options.header or 0)  # type: ignore[index]
    for lines in sorted(options.skip, key=lambda lines: lines.start):
        count = max(count, min(lines.stop, BLOCK)) if lines.start <= count + HEAD else count
    return list(islice(io.StringIO(block), count + HEAD))


def _head(lines: list[str], options: Options) -> tuple[str, list[Record]]:
    """The separator, and the first records. A comment is one only if it fits the table."""
    comments = next((n for n, line in enumerate(lines) if not COMMENTS.fullmatch(line)), 0)
    above = options.header - 1 if options.header else comments
    body = ["\n" if n <= above or options.skips(n) else line for n, line in enumerate(lines, 1)]
    given = options.separator or ""
    separator = SPELLED_OUT.get(given, given) or _sniff(body)
    if len(separator) != 1 or not separator.isascii() or separator in '"\n\r':
        raise ValueError(
            f"The separator must be one character, 'tab' or 'space', not {quote(separator)}."
        )
    records = _records(body, separator)
    if records and comments and not options.header:
        width = usual_width(records)
        remarks = [r for n in range(comments) for r in _records([lines[n]], separator, n + 1)]
        fitting = [r for r in remarks if len(r.cells) == width > 1 and not options.skips(r.line)]
        records[:0] = fitting = [r for r in fitting if separator != " " or len(r.cells[0]) > 1]
        if len(fitting) < len(remarks):
            log.info(f"The comments above line {records[0].line} are passed over.")
    return separator, records


def _reader(lines: Iterable[str], separator: str, strict: bool = False) -> Any:
    if separator == " ":  # columns that are lined up, by any mix of spaces and tabs
        lines = (line.replace("\t", " ").strip(" \n") + "\n" for line in lines)
    return csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=strict)


def _records(lines: list[str], separator: str, first_line: int = 1) -> list[Record]:
    """Those that are not blank."""
    reader, records, done = _reader(lines, separator), [], 0
    with suppress(csv.Error):  # it will be met again, among the rows
        for cells in reader:
            records.append(Record(first_line + done, cells, reader.line_num - done))
            done = reader.line_num
    return list(filter(Record.filled, records))


def _sniff(lines: list[str]) -> str:
    def fit(separator: str) -> tuple[float, int]:
        """The share of lines that have the usual number of cells, and that number."""
        records = _records(lines, separator)
        width = usual_width(records) if records else 1
        fits = [len(r.fitted(width).cells) == width for r in records]
        if width == 1 or (separator == " " and width == 2 and not fits[0] and not numeric):
            return 0, 1  # such as full names
        return float(np.mean(fits)), width

    numeric = 2 * sum(bool(SPACED_NUMBERS.search(line)) for line in lines) > len(lines)
    scores = {separator: fit(separator) for separator in SEPARATORS}
    if not any(NOT_DECIMAL_COMMA.search(line) for line in lines):
        names = next(filter(str.strip, lines), ",")
        only_name = "," not in names and scores[","][1] == 2
        scores[","] = (0 if only_name else scores[","][0], 1)  # it loses any tie
    best = max(scores, key=scores.__getitem__)
    if scores[best][0] < 0.2 and fit(" ")[0] > (0.5 if numeric else 0.9):
        return " "
    return best if scores[best][0] else ";"  # one column, which may have decimal commas


class _Cutter:
    """Each way gives the columns, each row's line, and the last line that was read."""

    def __init__(self, separator: str, width: int, options: Options, done: int) -> None:
        self.separator, self.width, self.options, self.done = separator, width, options, done

    def above_notes(self, block: str) -> str:
        """The last block, without any notes below the table."""
        start = len(block)
        for _ in range(HEAD):
            start = block.rfind("\n", 0, max(start - 1, 0)) + 1
        lines = io.StringIO(block[start:]).readlines()
        if block.count('"', start) % 2:  # they begin within a cell
            return block
        # Counting the lines above takes a while, and most tables end in a row.
        records = _records(lines, self.separator)
        if not records or not may_be_note(records[-1], self.width):
            return block
        first = self.done + block.count("\n", 0, start) + 1
        records = _records(lines, self.separator, first)
        kept = [record for record in records if not self.options.skips(record.line)]
        note = first_note(kept, self.width, self.options)
        return block if note is None else block[:start] + "".join(lines[: note - first])

    def quickly(self, block: str) -> tuple[list[Any], Numbers, int] | None:
        data = block.encode()
        count = np.count_nonzero(np.frombuffer(data, np.uint8) == 10) + (data[-1] != 10)
        lines = np.arange(self.done + 1, self.done + 1 + count)
        if self.separator == " " or self.options.skipped(lines).any():
            return None
        if '"' in block and (block.count('"') % 2 or f'{self.separator} "' in block):
            return None
        names = [str(position) for position in range(self.width)]
        with suppress(pa.ArrowInvalid):
            cells = arrow_csv.read_csv(
                pa.BufferReader(data),
                arrow_csv.ReadOptions(column_names=names, block_size=BLOCK // 4),
                arrow_csv.ParseOptions(delimiter=self.separator, ignore_empty_lines=False),
                arrow_csv.ConvertOptions(
                    check_utf8=False, column_types=dict.fromkeys(names, pa.string())
                ),
            )
            if len(cells) == count:  # so no cell spans lines
                return cells.columns, lines, int(lines[-1])
        return None

    def carefully(self, block: str, rest: Iterable[str]) -> tuple[list[Any], Numbers, int]:
        """A quoted cell may run on past the block's end."""
        lines = io.StringIO(block).readlines()
        ahead, behind = tee(chain(lines, rest))
        reader = _reader(ahead, self.separator)
        records = []
        line = self.done + 1
        try:
            while reader.line_num < len(lines):
                record = Record(line, next(reader)).fitted(self.width)
                line = self.done + reader.line_num + 1
                if len(own := list(islice(behind, line - record.line))) > 1:
                    self._check_quotes(record, own)
                if self.options.skips(record.line):
                    continue
                if len(record.cells) == self.width:
                    records.append(record)
                elif record.filled():
                    raise self._misfit(record)
        except csv.Error:
            raise _unclosed(line) from None
        by_column = list(zip(*(record.cells for record in records), strict=True))
        columns = [pa.chunked_array([c], pa.string()) for c in by_column or [()] * self.width]
        return columns, np.array([record.line for record in records], np.int64), line - 1

    def _check_quotes(self, record: Record, lines: list[str]) -> None:
        """A stray quote would swallow the rows below it as one cell."""
        try:
            next(_reader(lines, self.separator, strict=True))
        except csv.Error:
            raise _unclosed(record.line) from None
        if any(line.count(self.separator) != self.width - 1 for line in lines):
            return
        # Each line is a whole row by itself. In a narrow table, real text now and then is so too.
        found = f"A cell in quotes spans lines {record.line} to {record.line + len(lines) - 1}"
        is_ditto = '"' in lines[0].rstrip("\n").split(self.separator) and self.width > 2
        if is_ditto or self.width >= WIDE:
            raise ValueError(f'{found}, which look like rows of their own. Mend the quotes (").')
        log.info(f"{found}, so they are one row. If not, mend the quotes.", extra={"once": "spans"})

    def _misfit(self, record: Record) -> ValueError:
        return ValueError(
            f"Line {record.line} has {len(record.cells)} cell(s), but the table has {self.width} "
            f"columns: {quote(self.separator.join(record.cells))}. Mend it, or leave it out with "
            f"--skip {record.line}."
        )


def _unclosed(line: int) -> ValueError:
    return ValueError(f'A quote (") on line {line} is not closed, so it takes in the rows below.')


def _without_blank_rows(table: Table) -> Table:
    blank = np.ones(len(table), bool)
    for cells in table.columns.values():
        blank &= flags(pc.equal(pc.utf8_trim_whitespace(cells), ""))
        if not blank.any():
            return table
    for row in np.flatnonzero(blank[:-1] & ~blank[1:])[:1]:
        log.info(f"Blank rows, such as {table.where(row)}, are left out.", extra={"once": "blank"})
    return table.without_rows(blank)
