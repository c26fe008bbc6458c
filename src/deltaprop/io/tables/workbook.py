"""A sheet of an Excel or OpenDocument workbook."""

import datetime
import re
import zipfile
from typing import Any, BinaryIO

import numpy as np
import pyarrow as pa
from python_calamine import CalamineError, CalamineWorkbook, SheetVisibleEnum

from deltaprop.io.tables.header import HEAD, Record, find_header, first_note
from deltaprop.io.tables.limits import check_workbook
from deltaprop.io.tables.options import Options, log
from deltaprop.tabular.table import Table, by_name
from deltaprop.tabular.words import listing, quote

LATE_IN_A_MONTH = re.compile(r"(\d\d?[-/.])?(1[3-9]|[23]\d)[-/.]\d")
NOTES_SHARE = 0.05  # of the largest sheet's cells; a sheet with no more than this holds notes


def read_workbook(file: BinaryIO, options: Options) -> Table:
    if zipfile.is_zipfile(file):
        check_workbook(zipfile.ZipFile(file))
    file.seek(0)
    try:
        first_line, cells = _cells(CalamineWorkbook.from_filelike(file), options)
    except CalamineError as error:
        raise ValueError(f"This is a damaged workbook, or another document: {error}.") from None
    rows = {
        line: row
        for line, row in enumerate(cells, start=first_line)
        if (type(row[0]) is float or any(str(cell).strip() for cell in row))
        and not (options.skip and options.skips(line))
    }

    def records(lines: list[int]) -> list[Record]:
        return [Record(line, list(map(_text, rows[line]))) for line in lines]

    head = list(rows)[: HEAD + (options.header or 0)]
    names, named, last_line = find_header(records(head), options)
    lines = [line for line in rows if line > last_line]
    end = first_note(records(lines[-HEAD:]), len(names), options) or np.inf
    lines = [line for line in lines if line < end]
    by_column = list(zip(*map(rows.__getitem__, lines), strict=True)) or [()] * len(names)
    columns = list(map(_column, names, by_column))
    return Table(by_name(names, columns), np.array(lines), named=named)


def _cells(workbook: Any, options: Options) -> tuple[int, list[list[Any]]]:
    names = workbook.sheet_names
    shown = [s.name for s in workbook.sheets_metadata if s.visible == SheetVisibleEnum.Visible]
    if options.sheet is not None:
        numbered = {str(position): name for position, name in enumerate(names, start=1)}
        known = numbered | {name.casefold(): name for name in names}
        chosen = known.get(options.sheet.casefold())
        if chosen is None:
            raise ValueError(f"There is no sheet {quote(options.sheet)}, only {listing(names)}.")
        shown = [chosen]
    opened = (workbook.get_sheet_by_name(name, load_merged_cells=False) for name in shown)
    sheets = [sheet for sheet in opened if sheet.start]
    if len(sheets) > 1:
        largest = max(sheet.height * sheet.width for sheet in sheets)
        sheets = [sheet for sheet in sheets if sheet.height * sheet.width > NOTES_SHARE * largest]
        if len(sheets) == 1:
            log.info(f"The table is on the sheet {quote(sheets[0].name)}. Otherwise, give --sheet.")
    if len(sheets) > 1:
        raise ValueError(
            f"Choose a sheet with --sheet: {listing(sheet.name for sheet in sheets)} all hold data."
        )
    return (sheets[0].start[0] + 1, sheets[0].to_python()) if sheets else (1, [])


def _text(cell: Any) -> str:
    return str(cell).removesuffix(".0") if isinstance(cell, float) else str(cell)


def _column(name: str, cells: tuple[Any, ...]) -> Any:
    filled = [None if cell == "" else cell for cell in cells] if "" in cells else cells
    if (types := set(map(type, filled)) - {type(None)}) <= {int, float}:
        return pa.chunked_array([np.array(filled, float)])
    if types == {str}:
        return pa.chunked_array([cells], pa.string())
    if _are_half_converted(cells):
        raise ValueError(
            f"In the column {quote(name)}, only days up to the 12th are dates, and the rest are "
            "text. So the spreadsheet has swapped their day and month. Use the original file."
        )
    return pa.chunked_array([list(map(_text, cells))], pa.string())


def _are_half_converted(cells: tuple[Any, ...]) -> bool:
    """As happens when 31/01/2024 and 01/02/2024 are opened where the month comes first."""
    days = {cell.day for cell in cells if isinstance(cell, datetime.date)}
    if len(days) < 2 or max(days) > 12:
        return False
    return sum(bool(LATE_IN_A_MONTH.match(str(cell))) for cell in cells) > len(days)
