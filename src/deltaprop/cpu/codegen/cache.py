"""Machine code on disk, in a folder for each version of all that it depends on.

Any trouble here costs only a compile.
"""

import hashlib
import os
import shutil
import sys
import time
from contextlib import suppress
from functools import cache
from pathlib import Path

from platformdirs import user_cache_path

from deltaprop.cpu.codegen import machine
from deltaprop.support import fingerprint
from deltaprop.support.arrays import ARRAY_HEADER
from deltaprop.support.writing import replacing

SHAPE = "shape"  # begins the name of a function that is compiled for one shape
MOST_VERSIONS, MOST_SHAPES = 8, 500
LONGEST_UNUSED = 30 * 86_400  # seconds
VERSION_FOLDERS = "[0-9a-f]" * 16


def read(name: str) -> bytes | None:
    if folder := _folder():
        with suppress(OSError):
            saved = (folder / name).read_bytes()
            if hashlib.sha256(saved[32:]).digest() == saved[:32]:
                return saved[32:]
    return None


def write(name: str, code: bytes) -> None:
    if (folder := _folder()) and _source_is_as_imported():
        with suppress(OSError):
            if not folder.exists():
                folder.mkdir(parents=True)
                _prune(folder.parent)
            if name.startswith(SHAPE):
                _make_room_for_a_shape(folder)
            with replacing(folder / name, durable=False) as file:
                file.write(hashlib.sha256(code).digest() + code)


@cache
def _folder() -> Path | None:
    chosen = os.environ.get("NUMBA_CACHE_DIR")
    try:
        root = Path(chosen, "deltaprop").absolute() if chosen else user_cache_path("deltaprop")
    except (LookupError, OSError, RuntimeError):  # the user has no home folder
        return None
    if not (root.is_absolute() and _source_is_as_imported()):
        return None
    python = sys.implementation.cache_tag, ARRAY_HEADER  # free threading has longer headers
    version = f"{fingerprint.AT_IMPORT} {python} {machine.identity()}"
    folder = root / hashlib.sha256(version.encode()).hexdigest()[:16]
    with suppress(OSError):
        os.utime(folder)  # marks it as in use
    return folder


def _source_is_as_imported() -> bool:
    """If not, the modules of this process may be of two versions, and no key describes them."""
    return fingerprint.AT_IMPORT is not None and fingerprint.of_sources() == fingerprint.AT_IMPORT


def _make_room_for_a_shape(folder: Path) -> None:
    shapes = sorted(folder.glob(f"{SHAPE}*"), key=lambda path: -path.stat().st_mtime)
    for path in shapes[MOST_SHAPES - 1 :]:
        path.unlink()


def _prune(root: Path) -> None:
    last_used = {folder: folder.stat().st_mtime for folder in root.glob(VERSION_FOLDERS)}
    for rank, folder in enumerate(sorted(last_used, key=last_used.__getitem__, reverse=True)):
        if rank >= MOST_VERSIONS or last_used[folder] < time.time() - LONGEST_UNUSED:
            shutil.rmtree(folder, ignore_errors=True)
