"""Reading one file or several, as parts of one table."""

import lzma
import sys
import zipfile
import zlib
from collections.abc import Iterator, Sequence
from contextlib import nullcontext
from functools import partial
from pathlib import Path

import numpy as np
import pyarrow as pa

from deltaprop.io.tables.formats import read_any
from deltaprop.io.tables.header import unnamed
from deltaprop.io.tables.options import Options
from deltaprop.io.tables.paths import STANDARD_INPUT
from deltaprop.io.tables.totals import refuse_totals
from deltaprop.tabular.survey import Survey, survey
from deltaprop.tabular.table import Table, as_text
from deltaprop.tabular.text import matches

DAMAGE = EOFError, OSError, zlib.error, lzma.LZMAError, zipfile.BadZipFile, pa.ArrowException


def survey_files(paths: Sequence[Path], options: Options, target: str | None) -> Survey:
    found = survey(read_files(paths, options), target)
    table = found.table
    if found.is_whole() and len(paths) == 1:
        refuse_totals(table)  # the last part alone could not show that they add up
    # Columns with neither a name nor a value come from separators at the ends of lines.
    nameless = [name for n, name in enumerate(table.columns) if name == unnamed(n) and table.named]
    spare = [name for name in nameless if not matches(as_text(table.cells(name)), r"\S").any()]
    return found._replace(table=table.only(name for name in table.columns if name not in spare))


def read_files(paths: Sequence[Path], options: Options) -> Iterator[Table]:
    """The parts of several files, which must have the same columns."""
    names: list[str] = []
    for number in range(len(paths)):
        for part in read_one_of(paths, number, options):
            names = names or list(part.columns)
            yield part.like(names, str(paths[number]))
    if not names:
        raise ValueError(f"{paths[0]} has no rows below its header.")


def read_one_of(paths: Sequence[Path], number: int, options: Options) -> Iterator[Table]:
    if len(paths) == 1:
        yield from _read_file(paths[0], options)
        return
    try:
        for part in _read_file(paths[number], options):
            yield part.in_fragment(number, partial(_describe, paths))
    except ValueError as error:
        message = str(error).replace("with --skip", "of every file with --skip")
        raise ValueError(f"In {paths[number]}: {message}") from None


def _describe(paths: Sequence[Path], line: int, number: int) -> str:
    return f"line {line} of {paths[number]}"


def _read_file(path: Path, options: Options) -> Iterator[Table]:
    """The rows in order, in parts of bounded size."""
    last = None
    with nullcontext(sys.stdin.buffer) if path == STANDARD_INPUT else path.open("rb") as file:
        try:
            for whole in read_any(file, path, options):
                if len(part := whole.without_rows(options.skipped(np.asarray(whole.row_ids)))):
                    yield from [last] if last else []
                    last = part
        except UnicodeDecodeError as error:
            context = error.object[max(error.start - 12, 0) : error.end + 12]
            raise ValueError(
                f"{path} is not all {error.encoding.upper()} text: see {context!r}. Mend that, or "
                "give the file's code page, such as --encoding cp1252 for Western Windows."
            ) from None
        except DAMAGE as error:
            raise ValueError(f"{path} is cut short or damaged: {error}") from None
    if last:
        refuse_totals(last)
        yield last
