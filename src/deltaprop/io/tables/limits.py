"""Limits that keep a small file from taking a great deal of memory."""

import re
import zipfile
from collections.abc import Iterator
from typing import Any

from deltaprop.tabular.survey import MOST_BYTES

PART_CELLS = 2**21  # at a time, from a format that can be read in parts
FREE_BYTES, MOST_GROWTH = 2**27, 1_000  # a workbook may take this, or so many times its file's size
CELL_BYTES = 40  # in its sheet, however empty
FAR_CELL = re.compile(rb""" r=["'][A-Z]([A-Z]|\d{6})""")  # beyond Z99999, which is within the limit
CELL = re.compile(rb""" r=["']([A-Z]+)(\d+)""")


def read_whole(file: Any) -> Any:
    content = file.read(MOST_BYTES + 1)
    if len(content) > MOST_BYTES:
        raise ValueError(
            f"This file is read whole, and holds over {MOST_BYTES >> 20} MB, which is the limit. "
            "Unpack it, or save it as CSV or Parquet."
        )
    return content


def check_workbook(archive: zipfile.ZipFile) -> None:
    """Its reader fills the whole rectangle around a sheet's cells, so measure that first."""
    most = max(FREE_BYTES, MOST_GROWTH * sum(each.compress_size for each in archive.infolist()))
    for size, what in _sizes(archive):
        if size > most:
            raise ValueError(
                f"The workbook {what}, and would take {size >> 20:,} MB. The limit for a file of "
                f"its size is {most >> 20:,} MB. Delete any stray cell, or save the table as CSV."
            )


def _sizes(archive: zipfile.ZipFile) -> Iterator[tuple[int, str]]:
    yield 4 * sum(each.file_size for each in archive.infolist()), "is tightly packed"
    names, lengths = archive.namelist(), []
    if "xl/sharedStrings.xml" in names:
        lengths = list(map(len, re.split(rb"<(?:\w+:)?si\b", archive.read("xl/sharedStrings.xml"))))
    for name in names:
        if re.fullmatch(r"xl/worksheets/[^/]*\.xml", name):
            yield _excel_size(archive.read(name), lengths[1:])
        elif name == "content.xml":
            yield from map(_open_document_size, re.split(rb"<table:table[ >]", archive.read(name)))


def _excel_size(sheet: bytes, lengths: list[int]) -> tuple[int, str]:
    """`lengths` are those of the texts that cells may share."""
    lines = sheet.split(b"row>") if FAR_CELL.search(sheet) else []
    rows = (row[: row.rfind(b"c>") + 1] for row in lines)  # to the last filled cell
    ends = (CELL.match(row, row.rfind(b" r=")) for row in rows)
    corners = [end.groups() for end in ends if end] or [(b"A", b"0")]
    last = max((len(column), column) for column, _ in corners)[1].decode()
    width = sum((ord(letter) - 64) * 26**power for power, letter in enumerate(last[::-1]))
    height = max(int(row) for _, row in corners)
    shared = re.findall(rb't="s"[^>]*>\s*<[\w:]+>(\d+)', sheet) if max([0, *lengths]) > 500 else ()
    text = sum(lengths[int(index) % len(lengths)] for index in shared)
    what = f"has cells as far as column {last}, row {height}" if lines else "repeats long texts"
    return CELL_BYTES * width * height + text, what


def _open_document_size(sheet: bytes) -> tuple[int, str]:
    row = column = repeats = height = width = text = 0
    for tag in re.split(rb"<table:(?:covered-)?table-(?=(?:row|cell)[ />])", sheet)[1:]:
        repeated = re.search(rb"""s-repeated=["'](\d+)""", tag)
        count = int(repeated[1]) if repeated else 1
        if tag.startswith(b"row"):
            row, column, repeats = row + count, 0, count
            continue
        column += count
        if b"office:" in tag.partition(b">")[0]:
            height, width, text = row, max(width, column), text + len(tag) * count * repeats
    return CELL_BYTES * width * height + text, f"has cells as far as column {width}, row {height}"
