"""Telling a file's format by its first bytes, and handing it to that format's reader."""

import bz2
import gzip
import io
import json
import lzma
import re
import zipfile
from collections.abc import Iterator
from pathlib import Path, PurePosixPath
from typing import Any

from deltaprop.io.tables import structured
from deltaprop.io.tables.delimited import read_delimited
from deltaprop.io.tables.limits import read_whole
from deltaprop.io.tables.options import Options
from deltaprop.io.tables.parquet import read_parquet
from deltaprop.io.tables.paths import may_be_table
from deltaprop.io.tables.workbook import read_workbook
from deltaprop.tabular.table import Table
from deltaprop.tabular.words import listing

HEAD_BYTES = 2**17
DEEPEST = 3  # archives, one in another
DECOMPRESSORS: dict[bytes, Any] = {rb"\x1f\x8b": gzip, rb"BZh\d1AY": bz2, rb"\xfd7zXZ": lzma}
NOT_READ = {
    "an SQLite database": rb"SQLite format",
    "an HDF5 file": rb"\x89HDF",
    "a Feather (Arrow) file": rb"ARROW1|FEA1|\xff\xff\xff\xff",
    "an ORC file": rb"ORC[\x00-\x1f]",
    "an Avro file": rb"Obj\x01",
    "a NumPy file": rb"\x93NUMPY",
    "a Python pickle": rb"\x80[\x02-\x05]",
    "a MATLAB file": rb"MATLAB \d\.\d MAT",
    "an R data file": rb"RD[AX][23]\n|X\n\x00",
    "an SPSS file": rb"\$FL[23]",
    "a SAS file": rb"\x00{12}\xc2\xea|HEADER RECORD\*",
    "a Stata file": rb"<stata_dta>|[\x71-\x73][\x01\x02]\x01\x00",
    "a PDF document": rb"%PDF",
    "a picture": rb"\x89PNG|\xff\xd8\xff|GIF8[79]a",
    "an HTML page": rb"(?i)(\xef\xbb\xbf)?\s*<(!doctype html|html|table)\b",
    "an XML document": rb"(\xef\xbb\xbf)?\s*<\?xml",
    "a tar archive": rb"(?s).{257}ustar[ \x00]",
    "a 7z archive": rb"7z\xbc\xaf",
    "a RAR archive": rb"Rar!\x1a",
    "a Zstandard archive": rb"\x28\xb5\x2f\xfd",
    "a model (safetensors)": rb'(?s).{4}\x00{4}\{"',
}


def read_any(file: Any, path: Path, options: Options, depth: int = 0) -> Iterator[Table]:
    if depth > DEEPEST:
        raise ValueError(f"{path} holds archives over {DEEPEST} deep, which is the limit.")
    head = file.read(HEAD_BYTES)
    whole = io.BufferedReader(_Replay(head, file))

    def seekable() -> Any:
        return file if not depth and file.seekable() else io.BytesIO(read_whole(whole))

    if codec := next((c for sign, c in DECOMPRESSORS.items() if re.match(sign, head)), None):
        yield from read_any(codec.open(whole), path, options, depth + 1)
    elif name := next((name for name, sign in NOT_READ.items() if re.match(sign, head)), None):
        raise ValueError(f"{path} is {name}, which is not read. Give its table as CSV or Parquet.")
    elif head.startswith(b"PAR1\x15"):
        yield from read_parquet(seekable(), path)
    elif head.startswith(b"\xd0\xcf\x11\xe0"):
        yield read_workbook(seekable(), options)
    elif head.startswith(b"PK\x03\x04"):
        yield from _read_zip(seekable(), path, options, depth)
    else:
        text = io.TextIOWrapper(whole, options.encoding or json.detect_encoding(head))
        start = head.decode(text.encoding, "ignore").removeprefix("\ufeff")
        if start[:1000].count("\0") > 100:
            raise ValueError(f"{path} is in no known format. If it is text, give its --encoding.")
        reader = None if options.separator else structured.reader_for(start)
        yield from (reader or read_delimited)(text, options)


def _read_zip(file: Any, path: Path, options: Options, depth: int) -> Iterator[Table]:
    with zipfile.ZipFile(file) as archive:
        names = [name for name in archive.namelist() if not name.endswith("/")]
        if {"xl/workbook.xml", "xl/workbook.bin", "content.xml"}.intersection(names):
            yield read_workbook(file, options)
            return
        tables = [name for name in names if may_be_table(PurePosixPath(name))]
        if len(tables) != 1:
            raise ValueError(f"{path} is a zip of {listing(names)}. Unzip it, and give the table.")
        try:
            member = archive.open(tables[0])
        except RuntimeError as error:  # a password, or a rare kind of compression
            raise ValueError(f"{path} must be unzipped first: {error}") from None
        yield from read_any(member, path, options, depth + 1)


class _Replay(io.RawIOBase):
    """What was read from a stream, and then the rest of it. A pipe cannot be rewound."""

    def __init__(self, head: bytes, rest: Any) -> None:
        self._head, self._rest = io.BytesIO(head), rest

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        return self._head.readinto(buffer) or int(self._rest.readinto(buffer))
