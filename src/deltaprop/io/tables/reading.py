"""Opening a file of any kind, which its first bytes tell."""

import glob
import gzip
import io
import re
import sys
import zlib
from collections.abc import Iterator, Sequence
from contextlib import nullcontext
from functools import partial
from pathlib import Path
from typing import Any

import charset_normalizer
import numpy as np
import pyarrow as pa

from deltaprop.io.tables.delimited import read_delimited
from deltaprop.io.tables.header import Options, log, unnamed
from deltaprop.io.tables.totals import refuse_totals
from deltaprop.tabular.survey import Survey, survey
from deltaprop.tabular.table import Table, by_name
from deltaprop.tabular.text import as_text, matches

STANDARD_INPUT = Path("-")
HEAD_BYTES = 2**22
PARQUET_CELLS = 2**21  # at a time
# Among other code pages a guess is too often wrong, and a wrong one garbles text silently.
ENCODINGS = ["utf_8", "utf_16", "utf_32", "cp1252"]


def expand(pattern: Path) -> list[Path]:
    """The files that a name with wildcards stands for, with part2 before part10. Names that begin
    with an underscore, such as Spark's _SUCCESS, are passed over."""
    if pattern == STANDARD_INPUT or pattern.is_file():
        return [pattern]
    if pattern.is_dir():
        raise ValueError(f"{pattern} is a folder. For the files in it, give '{pattern / '*'}'.")
    found = map(Path, glob.glob(str(pattern), recursive=True))  # noqa: PTH207 (any root)
    tables = [path for path in found if path.is_file() and not path.name.startswith("_")]
    tables.sort(key=lambda path: re.sub(r"\d+", lambda digits: digits[0].zfill(20), str(path)))
    return tables or [pattern]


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
        yield from read_parts(paths[0], options)
        return
    try:
        for part in read_parts(paths[number], options):
            yield part.from_source(number, partial(_describe, paths))
    except ValueError as error:
        message = str(error).replace("with --skip", "of every file with --skip")
        raise ValueError(f"In {paths[number]}: {message}") from None


def _describe(paths: Sequence[Path], line: int, number: int) -> str:
    return f"line {line} of {paths[number]}"


def survey_files(paths: Sequence[Path], options: Options, target: str | None) -> Survey:
    found = survey(read_files(paths, options), target)
    if found.is_whole() and len(paths) == 1:
        refuse_totals(found.table)  # the last part alone could not show that they add up
    return found._replace(table=_without_spare_columns(found.table))


def _without_spare_columns(table: Table) -> Table:
    """Those with neither a name nor a value come from separators at the ends of lines."""
    nameless = [name for n, name in enumerate(table.columns) if name == unnamed(n) and table.named]
    spare = [name for name in nameless if not matches(as_text(table.cells(name)), r"\S").any()]
    return table.only(name for name in table.columns if name not in spare)


def read_parts(path: Path, options: Options) -> Iterator[Table]:
    """The rows in order, in parts of bounded size."""
    last = None
    try:
        with nullcontext(sys.stdin.buffer) if path == STANDARD_INPUT else path.open("rb") as file:
            for part in filter(len, _parts(file, options)):
                if last:
                    yield last
                last = part
    except UnicodeError as error:
        raise ValueError(
            f"{path} is not all in one encoding: {error}. Give it with --encoding."
        ) from None
    except (EOFError, zlib.error, gzip.BadGzipFile, pa.ArrowException) as error:
        raise ValueError(f"{path} is cut short or damaged: {error}") from None
    if last:
        refuse_totals(last)
        yield last


def _parts(file: Any, options: Options) -> Iterator[Table]:
    head = file.read(HEAD_BYTES)
    whole = io.BufferedReader(_Replay(head, file))
    if head.startswith(b"\x1f\x8b"):
        yield from _parts(gzip.GzipFile(fileobj=whole), options)
    elif head.startswith(b"PAR1\x15"):
        yield from _read_parquet(file if file.seekable() else io.BytesIO(whole.read()), options)
    elif head.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
        from deltaprop.io.tables.workbook import read_workbook

        yield read_workbook(io.BytesIO(whole.read()), options)
    else:
        text = io.TextIOWrapper(whole, options.encoding or _encoding(head))
        yield from read_delimited(text, options)


def _encoding(head: bytes) -> str:
    if len(head) == HEAD_BYTES:  # it may end in the middle of a character
        head = head.rstrip(bytes(range(128, 256)))
    fitting = charset_normalizer.from_bytes(
        head, cp_isolation=ENCODINGS, preemptive_behaviour=False, threshold=1
    )
    match = min(fitting, key=lambda match: ENCODINGS.index(match.encoding), default=None)
    if match is None or str(match)[:1000].count("\0") > 100:
        raise ValueError(
            "This is not text in UTF-8, UTF-16 or Windows-1252. If it is text, give its --encoding."
        )
    if match.encoding == "cp1252":
        log.info("The text is read as Windows-1252. If letters look wrong, give --encoding.")
    return match.encoding


def _read_parquet(file: Any, options: Options) -> Iterator[Table]:
    from pyarrow import parquet

    source = parquet.ParquetFile(file, buffer_size=2**20, pre_buffer=False)
    done = 0
    names = [name for name in source.schema_arrow.names if not name.startswith("__index_level_")]
    for batch in source.iter_batches(PARQUET_CELLS // max(len(names), 1), columns=names):
        columns = by_name(names, pa.table(batch).columns)
        table = Table(columns, np.arange(done + 1, done + 1 + len(batch)))
        yield table.excluding(options.skip)
        done += len(batch)


class _Replay(io.RawIOBase):
    """What was read from a stream, and then the rest of it. A pipe cannot be rewound."""

    def __init__(self, head: bytes, rest: Any) -> None:
        self._head, self._rest = io.BytesIO(head), rest

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        return self._head.readinto(buffer) or int(self._rest.readinto(buffer))
